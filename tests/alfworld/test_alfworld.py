import os
import subprocess
import sys
from collections import Counter
from contextlib import closing
from random import Random

import numpy as np
import pytest

import thinkaloud
from thinkaloud.core.episode import Origin, Outcome
from thinkaloud.core.policy import Choice, Policy, Reasoning
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.text import split_thought
from thinkaloud.experiments.alfworld import obedience
from thinkaloud.rollout.agent import Agent
from thinkaloud.rollout.loop import roll_out
from thinkaloud.tasks.alfworld import SPACES
from thinkaloud.tasks.alfworld.games import GAME_FILE, Errand
from thinkaloud.tasks.alfworld.levels import TEST_GAMES
from thinkaloud.tasks.alfworld.mistakes import misreadings
from thinkaloud.tasks.alfworld.planning import intention
from thinkaloud.tasks.alfworld.quick import QuickSimulator

TRAINING, TESTS = episode_seeds(Split.TRAIN, 0, 600), episode_seeds(Split.TEST, 0, 6)
DOWNLOAD = os.environ.get("ALFWORLD_DATA")  # before ALFWorld is imported, which sets it


def demonstrate(task, seeds, noise, teacher="expert"):
    return list(roll_out(task.quickened(), task.teachers[teacher](noise), seeds))


def test_each_split_has_its_own_games_and_tests_go_through_everyones_goals(task):
    levels = task().make_quick_env().levels
    folders = {split: levels[episode_seeds(split, 3, 1)[0]].game.path.parts[-3] for split in Split}
    assert list(folders.values()) == ["train", "valid_seen", "valid_unseen", "train"]
    goals = {levels[seed].goal: levels[seed].game.goal for seed in TESTS}
    assert len(goals) == 6
    assert goals["put a hot mug in cabinet"] == Errand("mug", "cabinet", "heat")
    assert goals["put two apple in fridge"] == Errand("apple", "fridge", number=2)
    assert goals["look at cup under the desklamp"] == Errand("cup", lamp="desklamp")

    levels = task(goals="people", games="seen").make_quick_env().levels
    played = {(levels[s].game.path, levels[s].goal) for s in episode_seeds(Split.TEST, 0, 12)}
    assert len(played) == 12
    assert {path.parts[-3] for path, _ in played} == {"valid_seen"}


def test_training_gives_each_game_its_template_and_each_persons_goal_in_turn(task):
    levels = task().make_quick_env().levels
    played = [levels[seed] for seed in TRAINING[:18]]
    assert len({(each.game.path, each.goal) for each in played}) == 18
    assert all(each.by_person == (each.goal != each.game.template) for each in played)


def test_bad_options_and_missing_parts_are_named(task, tmp_path, monkeypatch):
    with pytest.raises(thinkaloud.UserError, match="Did you mean people"):
        task(goals="peple")
    with pytest.raises(thinkaloud.UserError, match="alfworld-download"):
        thinkaloud.collect("alfworld", tmp_path / "data", task_options={"folder": str(tmp_path)})
    monkeypatch.setitem(sys.modules, "thinkaloud.tasks.alfworld.simulator", None)
    with pytest.raises(thinkaloud.UserError, match=r"thinkaloud\[alfworld\]"):
        task().make_env()


def test_the_teacher_searches_and_says_what_it_does(task):
    episodes = demonstrate(task(wording="react"), TESTS, 0)
    assert {episode.outcome for episode in episodes} == {Outcome.SUCCESS}
    (two,) = (each for each in episodes if "two" in each.thoughts[0])
    assert two.observations["observation"][0].startswith("You are in the middle of a room.")
    assert two.observations["observation"][0].endswith(
        "1.\nYour task is to: put two apple in fridge."
    )
    assert two.observations["observation"][1].startswith("On the countertop 1, you see a apple 1,")
    steps = [(split_thought(t)[1], a) for t, a in zip(two.thoughts, two.actions, strict=True)]
    assert steps[:2] + steps[5:6] == [
        ("look on the countertop", "go to countertop 1"),
        ("take the apple", "take apple 1 from countertop 1"),
        ("go back to countertop 1", "go to countertop 1"),
    ]


def test_the_teacher_recovers_from_its_mistakes_and_marks_them(task):
    task = task()
    episodes, levels = demonstrate(task, TRAINING, 0.15), task.make_quick_env().levels
    assert np.mean([each.outcome is Outcome.SUCCESS for each in episodes]) > 0.97
    misread = quoted = 0
    for episode in episodes:
        level, advised = levels[episode.seed], episode.advised_thoughts
        truth = intention(level.game.goal)
        wrong = np.array([not thought.startswith(f"{truth}:") for thought in episode.thoughts])
        assert episode.mistaken[wrong].all()
        assert level.by_person or not wrong.any()
        if wrong[0]:
            assert advised[0].startswith(truth)
        misread += wrong.any()
        for step in np.flatnonzero(["Walk over" in thought for thought in episode.thoughts]):
            assert episode.actions[step] == "go to countertop 1"
            assert "Walk over" not in advised[step]
            quoted += 1
    assert misread > 30 and quoted > 30
    origins = set(np.concatenate([each.origins for each in episodes]))
    assert origins == {Origin.TEACHER, Origin.NOISE, Origin.DETOUR}
    verbs = {action.split()[0] for each in episodes for action in each.actions}
    assert {"put", "move", "examine"} <= verbs


def test_the_teacher_misreads_a_goal_where_its_words_mislead(task):
    levels = task().make_quick_env().levels
    level = next(levels[seed] for seed in TESTS if levels[seed].game.goal.treatment == "heat")

    def commonest(goal):
        wrong = (misreadings(level._replace(goal=goal), Random(seed)) for seed in range(50))
        return Counter(map(tuple, wrong)).most_common(1)[0][0]

    assert commonest("Put a warm mug in the cabinet") == ()
    assert commonest("Put a warm cup in the cabinet") == (Errand("cup", "cabinet", "heat"),)
    assert commonest("Put a mug in the cabinet") == (Errand("mug", "cabinet"),)


def test_a_detour_to_put_something_in_a_closed_place_is_carried_through(task):
    opened = 0
    for episode in demonstrate(task(goals="templates"), TRAINING[:200], 0.3):
        for at in np.flatnonzero(episode.origins[:-1] == Origin.DETOUR):
            if episode.actions[at].startswith("open") and ": put" in episode.thoughts[at]:
                assert episode.actions[at + 1].startswith(("put", "move"))
                opened += 1
    assert opened > 5


def test_alfworlds_own_expert_teaches_with_its_subgoals_as_thoughts(task):
    pytest.importorskip("alfworld")
    task = task(wording="put")
    seeds = [seed for seed in TESTS if task.make_quick_env().levels[seed].game.goal.number == 2]
    (episode,) = demonstrate(task, seeds, None, "alfworld")
    assert episode.outcome is Outcome.SUCCESS
    assert episode.thoughts[0] == "put two apple in the fridge: find the apple"
    assert episode.actions[-1].endswith("in/on fridge 1")
    with pytest.raises(thinkaloud.UserError, match="no deliberate mistakes"):
        task.teachers["alfworld"](0.1)


def test_the_other_teacher_thinks_in_peoples_sentences(task):
    episode = demonstrate(task(), TESTS[:1], 0, "people")[0]
    assert episode.thoughts[0].endswith(": Walk over to the counter")
    assert episode.advised_thoughts is None


def test_only_a_thought_in_the_teachers_form_is_called_a_misreading(task):
    compare, right = task().compare_thoughts, "put a mug on the desk: look on the desk"
    assert compare("put a cup on the desk: look on the desk", right) == "misread the goal"
    assert "teacher's words" in compare("Next, I need to go to the target: desk 1.", right)


class Follower(Policy):
    """Does what a thought about looking says, if it `listens`."""

    def __init__(self, listens):
        self.listens = listens

    def start(self, seed):
        return {"place": "countertop", "closed": False}

    def think(self, states, observations, previous_actions):
        states[0]["closed"] = "closed" in observations[0]
        return [Reasoning("look")]

    def steer(self, state, thought):
        state["place"] = thought.split()[-1] if self.listens else "nowhere"

    def act(self, states):
        return [Choice(f"{'open' if states[0]['closed'] else 'go to'} {states[0]['place']} 1")]


def test_obedience_is_told_from_its_absence(task):
    env = task().make_quick_env()
    scores = [obedience(Agent(Follower(x), SPACES), env, TRAINING[:30], "look") for x in (1, 0)]
    assert scores == [1, 0]


def test_the_experiment_runs_and_its_agent_can_be_scored(download, tmp_path, monkeypatch, tiny):
    class StandIn(QuickSimulator):
        commands = ("go to fridge 1", "go to countertop 1")

    def train(*arguments, settings, **options):
        settings = settings | tiny | {"learn_from_failures": True}  # no game is so short
        return thinkaloud.train(*arguments, **options, settings=settings)

    simulator = type("Module", (), {"Simulator": StandIn})
    monkeypatch.setitem(sys.modules, "thinkaloud.tasks.alfworld.simulator", simulator)
    monkeypatch.setattr("thinkaloud.tasks.alfworld.env.STEP_LIMIT", 3)
    monkeypatch.setattr("thinkaloud.experiments.alfworld.train", train)
    report = thinkaloud.reproduce("alfworld", tmp_path, data=download, scale=0.001, workers=1)
    assert "tc, from our teacher, choosing among the admissible commands" in report.text
    assert report.results["tc"][0]["templates, listed"] == 0  # those commands win nothing
    assert "templates, listed" not in report.results["bc"][0]
    monkeypatch.setitem(TEST_GAMES, "unseen", 6)
    assert thinkaloud.evaluate(tmp_path / "scale-0.001/runs/tc-0", workers=1).episodes == 6


@pytest.mark.parametrize("real", [False, True], ids=["small games", "ALFWorld's games"])
def test_both_simulators_say_what_the_untouched_one_says(task, real, monkeypatch):
    module = pytest.importorskip("alfworld.agents.environment.alfred_tw_env")
    from textworld.envs.pddl import PddlEnv

    if real and not DOWNLOAD:
        pytest.skip("ALFWORLD_DATA doesn't name ALFWorld's download")
    task = task(folder=DOWNLOAD, games="seen") if real else task()
    monkeypatch.setattr("thinkaloud.tasks.alfworld.env.STEP_LIMIT", 12)  # the untouched one is slow
    monkeypatch.setattr(sys, "argv", arguments := ["mine"])
    untouched, teacher = module.AlfredDemangler(PddlEnv()), task.teachers["expert"](0.3)
    with closing(task.make_env()) as env, closing(task.make_quick_env()) as quick:
        for seed in TESTS[: 1 if real else 3]:
            text = env.reset(seed=seed)[0]
            assert sys.argv is arguments
            untouched.load(str(env.levels[seed].game.path / GAME_FILE))
            state, sys.argv = untouched.reset(), arguments
            assert text == quick.reset(seed=seed)[0] == state.feedback
            mind, command, random, over = teacher.start(seed), None, Random(seed), False
            while not over:
                assert env.engine.commands == state.admissible_commands
                teacher.step(mind, text, command)
                verbs = ("go", "open", "close", "take", "put", "move", "heat", "cool", "clean")
                others = [each for each in env.engine.commands if each.startswith(verbs)]
                command = random.choice(others) if random.random() < 0.3 else mind.action
                result, (state, _, done) = env.step(command), untouched.step(command)
                assert result == quick.step(command)
                assert (result[0], result[2]) == (state.feedback, done)
                text, over = result[0], result[2] or result[3]


def test_the_simulator_plays_any_goal_in_any_releases_wording(task):
    pytest.importorskip("alfworld")
    task = task()
    real, quick = (
        roll_out(each, task.teachers["expert"](0), TRAINING[:16], batch_size=1)
        for each in (task, task.quickened())
    )
    texts = [[t for e in each for t in e.observations["observation"]] for each in (real, quick)]
    assert texts[0] == texts[1]
    for phrase in ('"glass"; #1 {first}', "You put", "You move", "at loc", "at countertop"):
        assert any(phrase in text for text in texts[0])


def test_a_process_that_has_closed_simulators_exits_cleanly(download):
    pytest.importorskip("alfworld")
    code = f"""
from thinkaloud.tasks import TaskSpec, make_task
task = make_task(TaskSpec("alfworld", {{"folder": {str(download)!r}}}))
envs = [task.make_env(), task.make_env()]
for env in envs:
    env.reset(seed=0)
    env.close()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
