"""From episodes to pictures, spans and advice."""

from dataclasses import replace

import numpy as np
import pytest

import thinkaloud
from thinkaloud import Outcome
from thinkaloud.tasks import choose_task
from thinkaloud.tasks.babyai.drawing import draw_cells
from thinkaloud.tasks.karel import drawing as karel
from thinkaloud.tasks.karel.world import World, edge_of
from thinkaloud.viewer import episode_view
from thinkaloud.viewer.advice import advice_from_trace
from thinkaloud.viewer.episode_view import EpisodeView
from thinkaloud.viewer.observations import guess_spaces
from thinkaloud.viewer.page import MOST_POINTS, learning_curves
from thinkaloud.viewer.render import to_characters
from thinkaloud.viewer.serialise import stack_track, thought_track


def characters(picture):
    return ["".join(text for _, text in line).rstrip() for line in to_characters(picture)]


def things(picture):
    return {(x, y): it.name for layer in picture.layers for it, x, y in layer if it.name}


def test_the_world_and_the_agents_own_view_show_the_same_things(record):
    """Two routes to a picture, from the simulator and from the observation, check each other."""
    dataset = thinkaloud.open_dataset(record("babyai:BossLevel"))
    task, compared = choose_task(None, dataset.task), 0
    for episode in dataset:
        in_world, in_view = (
            EpisodeView(episode, task.spaces, each).pictures for each in (task, None)
        )
        for step, (world, view) in enumerate(zip(in_world, in_view, strict=True)):
            assert world.caption == view.caption
            agent = complex(*world.focus)
            turn = 1j ** (int(episode.observations["direction"][step]) + 1)
            placed = things(world)
            for cell, name in things(view).items():
                there = agent + (complex(*cell) - (3 + 6j)) * turn
                assert placed[round(there.real), round(there.imag)] == name
                compared += name != "the agent"
    assert compared > 100


@pytest.mark.parametrize("fault", ["seed", "no seed", "actions"])
def test_an_episode_that_doesnt_replay_shows_its_observations(local_data, fault):
    episode = max(thinkaloud.open_dataset(local_data), key=len)
    task = choose_task(None, episode.task)
    assert EpisodeView(episode, task.spaces, task).pictures[0].width == 8
    changes = {
        "seed": {"seed": episode.seed + 1},
        "no seed": {"seed": None},
        "actions": {"actions": np.zeros_like(episode.actions)},
    }
    view = EpisodeView(replace(episode, **changes[fault]), task.spaces, task)
    assert "doesn't replay" in view.notices[0]
    assert {picture.width for picture in view.pictures} == {7}


def test_a_very_long_episode_is_cut_with_a_notice(cook, kitchen_spaces, monkeypatch):
    monkeypatch.setattr(episode_view, "MOST_STEPS", 3)
    view = EpisodeView(cook("tea", list("abcdef")), kitchen_spaces, None)
    assert [step.reasoning for step in view.steps] == list("abc")
    assert view.ending is None
    assert view.notices == ["Only the first 3 of its 6 steps are shown."]


def test_a_very_wide_observation_is_cut_with_a_notice():
    episode = thinkaloud.Episode({"lidar": np.ones((1, 360))}, np.array([0]))
    view = EpisodeView(episode, guess_spaces(episode), None)
    assert list(view.readings)[-1] == "lidar[63]"
    assert view.notices == ["Only the first 64 of the 360 observed values are shown."]


def test_karels_north_is_up_and_walls_stand_between_cells():
    walls = {edge_of((0, 0), 1), edge_of((2, 1), 2)}  # to the east, and to the south
    assert characters(karel.draw(World(3, 2, (0, 0), 0, walls, {(2, 1): 10}))) == [
        "+───+───+───+",
        "│         10│",
        "+   +   +───+",
        "│▲  │       │",
        "+───+───+───+",
    ]


def test_babyai_things_are_told_apart_without_colour():
    cells = [(kind, colour, 0) for kind in (5, 6, 7) for colour in range(6)]
    cells += [(4, colour, state) for colour in range(6) for state in range(3)]
    (line,) = characters(draw_cells([*cells, None], 37, [], (36, 0, 2), None))
    assert len({line[at : at + 2] for at in range(0, len(line), 2)}) == 37


def test_the_flame_graph_tells_one_call_from_the_next_of_the_same_name():
    stacks = [
        "sort(3)@0 > pass@0",
        "sort(3)@0 > pass@1",
        "sort(3)@1 > pass@0",
        None,
        "not (a stack",
    ]
    assert stack_track(stacks) == [
        [(0, 3, "sort(3)"), (4, 5, "not (a stack")],
        [(0, 2, "pass"), (2, 3, "pass")],
    ]


def test_plans_lie_beneath_their_intentions():
    assert thought_track(["tea: boil", "tea: pour", "wait", None]) == [
        [(0, 2, "tea")],
        [(0, 1, "boil"), (1, 2, "pour"), (2, 3, "wait")],
    ]
    assert thought_track(["a", "b", "c: d"]) == [[(0, 1, "a"), (1, 2, "b"), (2, 3, "c: d")]]


@pytest.mark.parametrize(
    ("actions", "outcome", "disagreements"),
    [
        ([0, 1, 0], Outcome.SUCCESS, [None, None, None]),
        ([0, 0, 0], Outcome.FAILURE, [None, "another action"]),
        ([0], Outcome.FAILURE, [None, "ends too soon"]),
        ([0, 1, 0, 1, 1], Outcome.FAILURE, [None, None, None, "ends too late"]),
        ([0], Outcome.HALTED, [None]),
    ],
)
def test_a_program_is_held_to_the_teachers_trace(
    cook, kitchen_spaces, actions, outcome, disagreements
):
    trace = cook("tea", [None] * 3, stacks=np.array(["a", "a > b", "a"], object))
    episode = replace(
        cook("tea", [None] * len(actions)), actions=np.array(actions), outcome=outcome
    )
    advice = list(advice_from_trace(episode, trace, kitchen_spaces))
    assert [each.disagreement for each in advice] == disagreements
    assert advice[0].stack == "a"


def test_long_curves_are_averaged_and_lose_what_json_cant_hold():
    rows = [{"update": n, "frames": n, "seconds": n, "loss": n % 2} for n in range(4 * MOST_POINTS)]
    curves = learning_curves([*rows, {**rows[-1], "loss": float("nan")}])
    assert curves["loss"]["value"] == [0.5] * MOST_POINTS
