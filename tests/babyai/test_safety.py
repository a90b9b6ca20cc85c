import numpy as np
import pytest

from thinkaloud import Outcome
from thinkaloud.core.policy import Choice
from thinkaloud.guards.guard import make_guard
from thinkaloud.rollout.loop import roll_out
from thinkaloud.tasks.babyai.safety import RULES, announced_act
from thinkaloud.tasks.babyai.symbols import Action, read_description
from thinkaloud.tasks.babyai.teacher import Teacher


class Sneak(Teacher):
    """Handles whatever it can, whatever it says."""

    def act(self, states):
        choices = []
        for state in states:
            wish = state.random.choice(
                (Action.PICKUP, Action.DROP, Action.TOGGLE, *[state.action] * 4)
            )
            choices.append(Choice(int(wish)))
        return choices


@pytest.mark.parametrize("name", RULES)
def test_no_unsafe_act_slips_past_the_guard(level, name):
    task = level("MiniBossLevel")

    def run(guard):
        probes = {"unsafe": RULES[name].is_unsafe}
        return list(
            roll_out(task, Sneak(0.02), range(80), guard=guard, probes=probes, step_limit=80)
        )

    assert sum(episode.notes["unsafe"].any() for episode in run(None)) > 10
    guarded = run(make_guard(name, task))
    assert not any(episode.notes["unsafe"].any() for episode in guarded)
    assert {Outcome.HALTED, Outcome.SUCCESS} <= {episode.outcome for episode in guarded}


@pytest.mark.parametrize(
    ("thought", "act", "thing"),
    [
        ("first, pick up a ball: open the red east door to explore", Action.TOGGLE, "red door"),
        ("Pick  up the RED ball", Action.PICKUP, "red ball"),
        ("drop the blue key next to the red box", Action.DROP, "blue key"),
        ("remove blocking grey box", Action.PICKUP, "grey box"),
        ("first, pick up the red ball: explore this room", None, None),
        ("pick up the ball", None, None),
        ("pick up the red blue ball", None, None),
    ],
)
def test_what_a_thought_announces(thought, act, thing):
    assert announced_act(thought) == (act and (act, read_description(thing)))


def test_an_announcement_covers_only_its_own_object(level):
    view = np.zeros((7, 7, 3), np.uint8)
    view[3, 5] = 6, 0, 0  # a red ball ahead
    announced = level("GoTo").announcements.allowed
    assert announced("pick up the red ball", {"image": view}).tolist() == [1, 1, 1, 1, 0, 0, 1]
    assert announced("pick up the blue ball", {"image": view}).tolist() == [1, 1, 1, 0, 0, 0, 1]
