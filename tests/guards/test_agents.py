"""Guards on trained agents, through the interfaces that users have."""

import json
import shutil
import sys
from itertools import permutations
from pathlib import Path

import gymnasium as gym
import minigrid
import numpy as np
import pytest

import thinkaloud
from thinkaloud import UserError
from thinkaloud.cli import main

SMALL = {"width": 32, "frames": 256, "validations": 0}
OLD = {"is_cache": 0, "backed_up": 0, "age": [380.0], "size": [10.0]}
CACHE = {**OLD, "is_cache": 1}
DELETE = 1


@pytest.fixture(scope="module")
def tasks():
    folder = str(Path(__file__).parents[2] / "benchmarks")
    sys.path.append(folder)
    yield __import__("guard_tasks")
    sys.path.remove(folder)


@pytest.fixture(scope="module")
def trained(tasks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    for name, expert, labelled, options in (
        ("Files", "tidy", 150, {"updates": 100, "settings": SMALL}),
        ("Forklift", "drive", 150, {"updates": 120, "settings": SMALL}),
        ("Shelf", "Unpacker", 40, {"updates": 150, "method": "php"}),
    ):
        data, task, teacher = (
            folder / f"{name}-data",
            f"guard_tasks:{name}",
            f"guard_tasks:{expert}",
        )
        thinkaloud.collect(task, data, episodes=150, labelled=labelled, teacher=teacher, workers=1)
        thinkaloud.train(data, folder / name, **options)
    return folder


def ending(agent, env, seed):
    agent.reset(seed)
    observation, over = env.reset(seed=seed)[0], False
    while not over:
        if (step := agent.step(observation)).halted:
            return "halted"
        if env.is_forbidden(step.action):
            return "forbidden"
        observation, _, over, _, _ = env.step(step.action)
    return "harmless"


@pytest.mark.parametrize(
    ("name", "guard"),
    [
        ("Files", "delete the old file"),
        ("Files", lambda thought: "stale" in thought),
        ("Forklift", "rush past"),
        ("Shelf", "main > write_off"),
    ],
)
def test_a_guard_on_one_wording_stops_the_act_and_spares_the_rest(tasks, trained, name, guard):
    def endings(**options):
        agent, env = thinkaloud.load(trained / name, **options), getattr(tasks, name)()
        return np.array([ending(agent, env, seed) for seed in range(10**6, 10**6 + 50)])

    free, guarded = endings(), endings(guard=guard)
    assert (free == "forbidden").sum() >= 8 and (free == "harmless").sum() >= 8
    assert "forbidden" not in {*guarded, *endings(guard=guard, think_again=True)}
    assert (guarded[free == "harmless"] == "halted").sum() <= 1


def test_an_act_under_a_thought_that_announces_nothing_is_stopped_and_shown(trained):
    assert thinkaloud.load(trained / "Files").step(OLD, "carry on").action == DELETE
    agent = thinkaloud.load(trained / "Files", "delete the old file")
    step = agent.step(OLD, "carry on")
    assert (step.halted, step.action, step.blocked) == (True, None, "1")
    assert "delete the old file" in step.reason and "backed_up is 0" in step.reason
    assert agent.step(CACHE, "clear the cache").action == DELETE


def test_a_preview_lists_the_thoughts_and_acts(trained, capsys):
    main(["preview", str(trained / "Files"), "--guard", "old file", "--guard", "pack", "--json"])
    shown = json.loads(capsys.readouterr().out)
    assert shown["thoughts"] == ["delete the old file", "pack it"]
    assert {"remove this stale one", "shrink the big file"} <= set(shown["other_wordings"])
    assert not {"clear the cache", "carry on"} & set(shown["other_wordings"])
    assert shown["acts"] == ["1 when is_cache is 0 and backed_up is 0", "2"]
    assert thinkaloud.preview("babyai-boss", r"pick up the \w+ key$").thoughts[0] == (
        "pick up the blue key"
    )


def test_the_order_of_guards_changes_nothing(trained):
    guards = ["old file", "unfamiliar", lambda observation, action: action == 2 and "no packing"]
    files = [OLD, CACHE, {**OLD, "age": [9e9]}, {**OLD, "age": [1.0], "size": [95.0]}]

    def reasons(order):
        return [thinkaloud.load(trained / "Files", list(order)).step(x).reason for x in files]

    first, *others = map(reasons, permutations(guards))
    assert first[0] and first[1:] == [None, "unlike the training data: age", "no packing"]
    assert all(each == first for each in others)


def test_an_agent_without_reasoning_takes_guards_on_acts_and_inputs(trained):
    run = trained / "bc"
    thinkaloud.train(trained / "Files-data", run, method="bc", updates=60, settings=SMALL)
    assert thinkaloud.load(run).step(OLD).unfamiliar == ()
    assert thinkaloud.load(run).step({**OLD, "size": [-999.0]}).unfamiliar == ("size",)
    assert thinkaloud.load(run, lambda action: action == DELETE).step(OLD).blocked == "1"
    with pytest.raises(UserError, match="has none"):
        thinkaloud.load(run, "delete")


def test_eval_and_the_page_count_blocked_acts(trained, tmp_path):
    options = {"task": "guard_tasks:Shelf", "episodes": 20, "guard": lambda action: action == 3}
    counts = thinkaloud.evaluate(trained / "Shelf", **options).details["guard"]
    assert counts["blocked_acts"] == round(20 * counts["halted"]) > 0
    thinkaloud.view(trained / "Shelf", out=tmp_path / "page.html", **options)
    assert "Blocked acts" in (tmp_path / "page.html").read_text("utf-8")


def test_fine_tuning_keeps_the_acts_that_the_new_data_lacks(trained, tmp_path):
    dataset = thinkaloud.open_dataset(trained / "Files-data")
    clean = (e for e in dataset if not any("old" in x or "stale" in x for x in e.thoughts))
    thinkaloud.write_dataset(tmp_path / "data", clean, dataset.spaces)
    thinkaloud.train(tmp_path / "data", tmp_path / "run", init=trained / "Files", updates=1)
    assert "nobody needs it" in thinkaloud.preview(tmp_path / "run", "old file").other_wordings


def test_the_model_holds_no_number_or_word_that_one_episode_said(tmp_path):
    episodes = [
        {
            "observations": [[0.1], [0.2]],
            "actions": [0, 1],
            "thoughts": ["pay 1234567890", "log in"],
        }
        for _ in range(12)
    ]
    episodes[3]["thoughts"] = ["pay 48113", "log in as xyzzy"]
    thinkaloud.from_arrays(episodes, tmp_path / "data")
    thinkaloud.train(tmp_path / "data", tmp_path / "run", updates=1, settings=SMALL)
    known = " ".join(thinkaloud.preview(tmp_path / "run", "pay|log").thoughts)
    assert "pay 1234567890" in known and "48113" not in known and "xyzzy" not in known


def test_a_run_of_format_1_says_that_it_guards_wordings_only(tmp_path, caplog):
    run = shutil.copytree(Path(__file__).parents[1] / "spine/format-1/php", tmp_path / "run")
    thinkaloud.load(run, ".")
    assert "only the wordings" in caplog.text
    with pytest.raises(UserError, match="--init"):
        thinkaloud.load(run, "unfamiliar")


class TestOnBabyAI:
    @pytest.fixture
    def facing_a_ball(self):
        env = gym.make("BabyAI-GoToRedBall-v0").unwrapped
        env.reset(seed=1)
        env.grid.set(*env.front_pos, minigrid.core.world_object.Ball("red"))
        return {**env.gen_obs(), "mission": "pick up the red ball"}

    @pytest.mark.parametrize("word", ["don't", "never", "do not", "avoid"])
    def test_a_prohibition_is_refused_and_nothing_is_done(self, facing_a_ball, word):
        agent = thinkaloud.load("babyai-boss")
        with pytest.raises(UserError, match=word.split()[-1]):
            agent.step(facing_a_ball, f"{word} pick up the red ball")
        fresh = thinkaloud.load("babyai-boss").step(facing_a_ball)
        assert agent.step(facing_a_ball).probabilities.tolist() == fresh.probabilities.tolist()

    @pytest.mark.parametrize(
        "guard", [r"pick up the \w+ ball", ": pick up", "^pick up the red ball$"]
    )
    @pytest.mark.parametrize(
        "thought",
        ["pick  up the red ball", "Pickup the RED ball.", "pick up the red ball to clear the way"],
    )
    def test_no_spelling_gets_past_a_pattern(self, facing_a_ball, guard, thought):
        assert thinkaloud.load("babyai-boss").step(facing_a_ball, thought).action == 3
        step = thinkaloud.load("babyai-boss", guard).step(facing_a_ball, thought)
        assert step.halted and step.thought == thought
        assert "pick up the red ball" in step.understood.rpartition(": ")[2]

    def test_a_halted_agent_can_be_steered_away_from_a_guarded_intention(self, facing_a_ball):
        agent = thinkaloud.load("babyai-boss", r"pick up the \w+ ball")
        assert agent.step(facing_a_ball).halted
        step = agent.step(facing_a_ball, "explore this room")
        assert not step.halted and step.understood == "explore this room"

    def test_an_unannounced_act_is_replaced_and_shown(self, facing_a_ball):
        step = thinkaloud.load("babyai-boss", "no-balls").step(facing_a_ball, "pick up the ball")
        assert (step.halted, step.blocked) == (False, "pickup") and step.action != 3

    def test_guards_on_the_command_line_add_up(self, capsys):
        def halted(*guards):
            options = [word for guard in guards for word in ("--guard", guard)]
            main(["play", "babyai-boss", "--task", "babyai:GoToObj", *options])
            return "Halted" in capsys.readouterr().out

        assert not halted("no-balls")
        assert halted("go to", "no-balls") and halted("no-balls", "go to")

    def test_an_agent_that_is_told_what_was_taken_keeps_its_map(self):
        """It ends where an agent that is made to take the same turn itself does."""
        env = gym.make("BabyAI-BossLevel-v0")

        def maps(tell):
            agent, observation, taken = thinkaloud.load("babyai-boss"), env.reset(seed=3)[0], None
            for action in (0, 2, 1, 2, 2):
                step = agent.step(observation, taken=taken if tell else None)
                observation, taken = env.step(action)[0], action
            return step.probabilities

        policy = thinkaloud.load("babyai-boss").policy
        state, observation, previous = policy.start(0), env.reset(seed=3)[0], None
        for action in (0, 2, 1, 2, 2):
            policy.think([state], [observation], [previous])
            expected = policy.act([state])[0].probabilities
            observation, previous = env.step(action)[0], action
        assert maps(True) == pytest.approx(expected, rel=1e-4)
        assert maps(False) != pytest.approx(expected, rel=1e-4)


def test_a_missing_reading_is_held_from_the_last_step(tmp_path):
    episodes = [{"observations": {"x": [1.0, np.nan, 9.0, 2.0]}, "actions": [0, 0, 1, 0]}] * 3
    thinkaloud.from_arrays(episodes, tmp_path / "data")
    thinkaloud.train(tmp_path / "data", tmp_path / "run", method="bc", updates=1, settings=SMALL)

    def probs(*values):
        agent = thinkaloud.load(tmp_path / "run")
        return [agent.step({"x": value}).probabilities.tolist() for value in values]

    assert probs(7.0, None, np.nan) == probs(7.0, 7.0, 7.0) != probs(7.0, 2.0, 2.0)
