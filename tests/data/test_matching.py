"""Data, agents and environments that describe the same things differently."""

import numpy as np
import pytest

from thinkaloud import UserError
from thinkaloud.core.policy import Choice, Policy, Reasoning
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.data.fitting import data_for_agent, data_for_task, policy_for_task
from thinkaloud.data.matching import match_observations
from thinkaloud.tasks import choose_task

FIRST = "episode,x,colour,note,action\n0,1,blue,go on,left\n0,2,green,stop,right\n0,3,red,go,wait"


def test_a_second_file_is_read_in_the_first_ones_terms(imported):
    first = imported(FIRST)
    second = imported(
        "Action,NOTE,extra,Colour,X,episode\nwait,12,0,red,0.5,9\nright,3,0,green,1,9"
    )
    assert second.spaces.action.labels != first.spaces.action.labels
    fitted = data_for_agent(second, first.spaces)
    (episode,) = fitted
    assert first.spaces.decode(episode.observations, 0) == {"x": 0.5, "colour": "red", "note": "12"}
    assert [first.spaces.action.decode(each) for each in episode.actions] == ["wait", "right"]
    assert fitted.distinct_texts("observations.note") == {"12", "3"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("green", "pink", "episode 0, step 1: colour doesn't know 'pink'"),
        ("wait", "jump", "episode 0, step 2: action doesn't know 'jump'"),
        ("colour", "shade", "it has x, shade, note, where x, colour, note is wanted"),
    ],
)
def test_what_the_agent_cannot_hold_is_refused(imported, old, new, message):
    with pytest.raises(UserError, match=message):
        list(data_for_agent(imported(FIRST.replace(old, new)), imported(FIRST).spaces))


def test_an_actions_parts_go_by_name(imported):
    first = imported("episode,x,action_a,action_b\n0,0,0.5,1.5")
    (episode,) = data_for_agent(imported("episode,x,action_b,action_a\n0,0,2.5,3.5"), first.spaces)
    assert episode.actions.tolist() == [[3.5, 2.5]]
    with pytest.raises(UserError, match="where action_a, action_b is wanted"):
        data_for_agent(imported("episode,x,action_c,action_a\n0,0,2.5,3.5"), first.spaces)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("position,velocity", "-0.5,0.01"),
        ("obs_1,obs_0", "0.01,-0.5"),
        ("obs_2,obs_1", "0.01,-0.5"),
        ("obs_0,player,obs_1", "-0.5,7,0.01"),
        ("observation[1],observation[0]", "0.01,-0.5"),
        ("state", '"[-0.5, 0.01]"'),
    ],
)
def test_columns_become_the_environments_vector(imported, header, cells):
    task = choose_task("MountainCar-v0")
    fitted = data_for_task(imported(f"episode,{header},action\n0,{cells},2.0"), task)
    (episode,), vector = fitted, np.array([[-0.5, 0.01]], np.float32)
    assert np.array_equal(episode.observations["observation"], vector)
    assert episode.actions.tolist() == [2]
    row = dict(zip(header.split(","), cells.strip('"').split(",", header.count(",")), strict=True))
    for observation in (row, vector[0]):
        assert np.array_equal(fitted.spaces.encode([observation])["observation"], vector)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("velocity,position,action\n0,0.01,-0.5,0", "position is out of range.*another order"),
        ("position,velocity,action\n0,-0.5,0,3", "episode 0, step 0: action is out of range at 3"),
        ("position,velocity,action\n0,-0.5,0,0.5", "action can't hold 0.5"),
        ("position,velocity,action\n0,-0.5,0,left", "--actions"),
        ("obs_0,obs_1,obs_2,action\n0,0,0,0,0", "it has obs_0, obs_1, obs_2, where"),
        ('observation,action\n0,"[0, 0, 0]",0', r"it has observation\[3\], where"),
        ("a,b,c,action\n0,0,0,0,0", r"it has a, b, c, where observation\[2\] is wanted"),
    ],
)
def test_a_log_that_does_not_fit_the_environment_is_refused(imported, text, message):
    with pytest.raises(UserError, match=message):
        imported(f"episode,{text}", task="MountainCar-v0")


def test_named_actions_carry_over_to_a_second_file(imported):
    text = "episode,position,velocity,action\n0,0,0,right\n0,0,0,left"
    first = imported(text, actions=["left", "coast", "right"], task="MountainCar-v0")
    for dataset in (first, data_for_agent(imported(text), first.spaces)):
        assert next(iter(dataset)).actions.tolist() == [2, 0]


def test_one_column_may_hold_the_environments_tuple(imported):
    dataset = imported('episode,obs,action\n0,"(14, 10, 0)",1', task="Blackjack-v1")
    for observation in ({"obs": (14, 10, 0)}, (14, 10, 0)):
        columns = dataset.spaces.encode([observation])
        assert dataset.spaces.decode(columns, 0) == {0: 14, 1: 10, 2: 0}


def test_a_named_vector_takes_the_columns_under_its_name():
    def number(name, shape=()):
        return Field(name, Kind.NUMBER, shape, path=(name,))

    columns = [number(name) for name in ("goal_x", "fuel", "at_x", "at_y", "goal_y")]
    vectors = [number("at", (2,)), number("fuel", (1,)), number("goal", (2,))]
    sources = match_observations(columns, vectors).sources
    assert [each.field.name for each in sources["goal"]] == ["goal_x", "goal_y"]
    (source,) = match_observations(vectors, columns).sources["at_y"]
    assert (source.field.name, source.index) == ("at", 1)


class Rightward(Policy):
    def start(self, seed):
        return None

    def think(self, states, observations, previous_actions):
        self.heard = observations, previous_actions
        return [Reasoning() for _ in states]

    def act(self, states):
        return [Choice(2, np.array([0.25, 0.75])) for _ in states]


def test_an_agent_from_a_table_acts_in_the_environment(imported):
    spaces = imported("episode,position,velocity,action\n0,0,0,0\n0,0,0,2").spaces
    own = Rightward()
    policy = policy_for_task(own, spaces, choose_task("MountainCar-v0"))
    policy.think([None, None], [np.array([0.5, 0], np.float32)] * 2, [None, 2])
    assert own.heard == ([{"position": 0.5, "velocity": 0}] * 2, [None, 2])
    ((action, probabilities),) = policy.act([None])
    assert (action, probabilities.tolist()) == (2, [0.25, 0, 0.75])


def test_a_row_may_be_text_in_another_case_and_hold_more(imported):
    spaces = imported("episode,x,on,room,action\n0,1,true,3,0", kinds={"room": "category"}).spaces
    columns = spaces.encode([{"episode": "0", "X": "1.5", "On": "TRUE", "room": "3.0"}])
    assert spaces.decode(columns, 0) == {"x": 1.5, "on": True, "room": 3}
    with pytest.raises(UserError, match=r"no 'on'\. It should hold: x, on, room"):
        spaces.encode([{"x": 1}])
