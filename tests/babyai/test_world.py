"""The map and the shortcuts, held against Minigrid's own state."""

from random import Random

import numpy as np
import pytest

from thinkaloud.core.policy import Choice
from thinkaloud.rollout.loop import roll_out
from thinkaloud.tasks.babyai import grid_map
from thinkaloud.tasks.babyai.memory import GridMapMemory
from thinkaloud.tasks.babyai.safety import tasks_of
from thinkaloud.tasks.babyai.symbols import CARRIED, Cell, read_description
from thinkaloud.tasks.babyai.teacher import Teacher


class Erratic(Teacher):
    def act(self, states):
        luck = [state.random.randrange(20) for state in states]
        return [Choice(n if n < 7 else state.action) for n, state in zip(luck, states, strict=True)]


@pytest.mark.parametrize("name", ["BossLevel", "MiniBossLevel", "PutNextS5N2Carrying", "KeyInBox"])
def test_the_quick_level_is_the_same_level(level, name):
    task = level(name)
    real, quick = (
        roll_out(each, Erratic(0.05), range(20), batch_size=3, step_limit=250)
        for each in (task, task.quickened())
    )
    for one, other in zip(real, quick, strict=True):
        assert np.array_equal(one.observations["image"], other.observations["image"])
        assert np.array_equal(one.rewards, other.rewards)


@pytest.mark.parametrize("seed", range(12))
def test_the_map_agrees_with_the_simulator(level, seed):
    task = level("BossLevel")
    (episode,) = roll_out(task, Erratic(0.05), [seed], step_limit=300)
    world, grid = task.make_env(), grid_map.new_map()[0]
    observation, action = world.reset(seed=seed)[0], -1
    origin = grid_map.START - world.agent_pos[1] * grid_map.SIDE - world.agent_pos[0]
    for next_action in episode.actions:
        grid_map.observe(grid, observation["image"], int(observation["direction"]), int(action))
        assert grid["cell"] == origin + world.agent_pos[1] * grid_map.SIDE + world.agent_pos[0]
        if grid["time"] == len(episode):
            break
        observation, action = world.step(next_action)[0], next_action

    for cell in np.flatnonzero(grid["kinds"]):
        y, x = divmod(cell - origin, grid_map.SIDE)
        truth = world.grid.get(x, y)
        assert grid["kinds"][cell] == (truth.encode()[0] if truth else Cell.EMPTY)
    for instruction in tasks_of(world.instrs):
        wanted = getattr(instruction, "desc", None) or instruction.desc_move
        location = {"left": "on your left", "right": "on your right", "front": "in front of you"}
        words = f"{wanted.color} {wanted.type} {location.get(wanted.loc, f'{wanted.loc} you')}"
        description = read_description(words)
        for thing in grid["things"][: grid["thing_count"]]:
            if thing["traits"]:
                y, x = divmod(thing["cell"] - origin, grid_map.SIDE)
                truth = world.carrying if thing["traits"] & CARRIED else world.grid.get(x, y)
                assert (thing["traits"] & description == description) == (truth in wanted.obj_set)


def test_memory_is_the_same_step_by_step_and_knows_nothing_of_the_mission(level):
    (episode,) = roll_out(level("BossLevel"), Teacher(), [1])
    memory, previous = GridMapMemory(), np.append(-1, episode.actions[:-1])
    whole = memory.recall(memory.start(), episode.observations, previous)
    state, random = memory.start(), Random(0)
    for t in range(len(episode)):
        seen = {name: values[t : t + 1] for name, values in episode.observations.items()}
        seen["mission"] = np.array([str(random.random())], object)
        single = memory.recall(state, seen, previous[t : t + 1])
        for field in memory.fields[1:]:
            assert np.array_equal(single[field.name][0], whole[field.name][t])
    for field in memory.fields[1:]:
        field.encode(whole[field.name])  # refuses symbols out of range
