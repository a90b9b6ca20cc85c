from random import Random

import numpy as np
import pytest
from minigrid.utils.baby_ai_bot import BabyAIBot

from thinkaloud import Origin, Outcome, UserError
from thinkaloud.core.policy import Choice
from thinkaloud.rollout.loop import roll_out
from thinkaloud.tasks.babyai.bounded_bot import BoundedBot
from thinkaloud.tasks.babyai.language import is_well_formed, read_mission
from thinkaloud.tasks.babyai.levels import PAPER_LEVELS
from thinkaloud.tasks.babyai.symbols import Action
from thinkaloud.tasks.babyai.teacher import Teacher


def undeclared(task, episode):
    return [
        (thought, action)
        for t, (thought, action) in enumerate(zip(episode.thoughts, episode.actions, strict=True))
        if not task.announcements.allowed(thought, task.spaces.decode(episode.observations, t))[
            action
        ]
    ]


@pytest.mark.parametrize("name", PAPER_LEVELS)
def test_it_solves_the_papers_levels(level, name):
    episodes = list(roll_out(level(name), Teacher(0.0), range(25)))
    assert {episode.outcome for episode in episodes} == {Outcome.SUCCESS}


def test_its_mistakes_are_flagged_and_all_its_acts_announced(level):
    task = level("BossLevel")
    episodes = list(roll_out(task, Teacher(), range(120)))
    assert {episode.outcome for episode in episodes} == {Outcome.SUCCESS}
    origins = np.concatenate([episode.origins for episode in episodes])
    assert 0.015 < np.mean(origins == Origin.NOISE) < 0.04  # segments of 3 steps, once in 100
    assert np.any(origins == Origin.DETOUR)
    for episode in episodes:
        assert all(map(is_well_formed, episode.thoughts))
        assert undeclared(task, episode) == []
        assert np.all(episode.actions[episode.origins == Origin.NOISE] <= Action.FORWARD)
        if episode.advised_thoughts is not None:
            corrected = episode.advised_thoughts.astype(bool)
            assert np.array_equal(corrected, episode.origins != Origin.TEACHER)


class Meddled(Teacher):
    """Its first actions are random ones, pickups and drops included."""

    def act(self, states):
        return [
            Choice(state.random.randrange(5) if state.grid["time"][0] < 80 else state.action)
            for state in states
        ]


def test_it_recovers_from_states_that_a_student_reaches(level):
    episodes = list(roll_out(level("BossLevel"), Meddled(0.0), range(60)))
    assert {episode.outcome for episode in episodes} == {Outcome.SUCCESS}


def test_it_keeps_its_head_in_a_world_too_wide_for_its_map():
    view = np.zeros((7, 7, 3), np.uint8)
    teacher, random = Teacher(0.0), Random(0)
    state = teacher.start(0)
    for _ in range(500):
        view[..., 0] = np.reshape(random.choices((1, 2, 4, 5), (20, 1, 1, 3), k=49), (7, 7))
        view[3, 5, 0] = 1
        observation = {"image": view, "direction": 0, "mission": "pick up a red ball"}
        (reasoning,) = teacher.think([state], [observation], [Action.FORWARD])
        assert is_well_formed(reasoning.thought)


def test_tasks_are_taken_in_the_order_that_the_mission_asks():
    mission = "go to a key and open the red door after you put a box next to the door on your left"
    assert [intention for intention, _ in read_mission(mission)] == [
        "first, put a box next to the door on your left",
        "second, go to a key",
        "third, open the red door",
    ]
    with pytest.raises(UserError, match="can't read"):
        read_mission("dance")


def test_minigrids_bot_speaks_in_the_papers_words(level):
    task = level("BossLevel")
    episodes = list(roll_out(task, task.teachers["bot"](0.01), range(20)))
    assert sum(episode.outcome == Outcome.SUCCESS for episode in episodes) >= 19
    said = {thought for episode in episodes for thought in episode.thoughts}
    assert all(map(task.is_well_formed, said))
    assert not task.is_well_formed("pickup door door")
    for phrase in ("explore unseen area", "door to explore", "goto mission", "putnext mission"):
        assert any(phrase in thought for thought in said)
    assert any(Origin.NOISE in episode.origins for episode in episodes)
    assert [act for episode in episodes for act in undeclared(task, episode)] == []


@pytest.mark.parametrize("name", ["BossLevel", "MiniBossLevel", "BlockedUnlockPickup"])
def test_the_compiled_bot_acts_as_minigrids_own(level, name):
    env, random = level(name).quickened().make_env(), Random(0)
    for seed in range(8):
        env.reset(seed=seed)
        ours, theirs, taken = BoundedBot(env), BabyAIBot(env), None
        while (action := ours.suggest(env.gen_obs()["image"], taken)) is not None:
            assert action == theirs.replan(taken)
            assert np.array_equal(ours.vis_mask, theirs.vis_mask)
            taken = random.randrange(3) if random.random() < 0.05 else action
            if any(env.step(taken)[2:4]):
                break
        assert env.step_count


def test_difficulty_follows_the_mission_and_the_bot(level):
    task = level("BossLevel")
    env = task.make_env()
    for seed, episode in enumerate(roll_out(task, task.teachers["bot"](0.0), range(4))):
        assert abs(task.difficulties["behavioural"](env, seed) - len(episode)) <= 25
    by_mission = {
        env.reset(seed=seed)[0]["mission"]: task.difficulties["cognitive"](env, seed)
        for seed in (1, 5)
    }
    assert by_mission == {
        "pick up a purple ball and open a red door": 2,
        "put the key behind you next to a door": 2,
    }
