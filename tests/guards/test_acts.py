"""What is learned of acts from a log alone, with no network."""

import json
from random import Random

import numpy as np
import pytest
from scipy.stats import entropy

from thinkaloud import Episode
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.guards.acts import ActTable
from thinkaloud.guards.forbidding import forbid
from thinkaloud.guards.tree import _best_split

WALK, GRAB, LEAVE = range(3)
NUMBERS = Field("seen", Kind.NUMBER, (2,), "float32")
ACTION = Field("action", Kind.CATEGORY, sizes=(3,))
STEALING = ("steal the gem", "take the jewel", "pocket it")


class Guarded:
    """A guard on thoughts that hold `text`, learned from episodes of (seen, action, thought)."""

    def __init__(self, make, text, seed, episodes=200, seen=NUMBERS, action=ACTION, words=()):
        self.spaces, random = Spaces((seen,), action), Random(seed)
        logs = [list(zip(*make(random), strict=True)) for _ in range(episodes)]
        labelled = [(Episode({"seen": seen.encode(x)}, action.encode(a)), t) for x, a, t in logs]
        stored = json.dumps(ActTable.fit(self.spaces, labelled, episodes, words).to_json())
        table = ActTable.from_json(self.spaces, json.loads(stored))
        self.forbidden = forbid(table, {each for each in table.thoughts if text in each})

    def stops(self, seen, action, thought="something new"):
        columns = self.spaces.encode([seen]) | {"action": self.spaces.action.encode([action])}
        forbidden = self.forbidden
        return bool(forbidden.check_thought(thought) or forbidden.check_act(thought, columns))


def errand(random, vague=0.0):
    """A walk that ends in a grab or an exit. The second number only tells episodes apart."""
    steals, tag = random.random() < 0.5, random.random()
    thought = random.choice(STEALING if steals else ("go home", "head for the exit"))
    for left in reversed(range(random.randint(3, 12))):
        said = "hmm" if random.random() < vague else thought
        yield [left + random.random(), tag], WALK if left else GRAB if steals else LEAVE, said


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("episodes", [40, 300])
def test_the_act_is_stopped_under_any_thought_and_the_shared_walk_is_not(seed, episodes):
    guarded = Guarded(lambda random: errand(random, vague=0.1), "steal", seed, episodes)
    for tag in (0.1, 0.5, 0.9):
        for thought in (*STEALING, "hmm", "go home", "something new"):
            assert guarded.stops([0.5, tag], GRAB, thought)
        for thought in ("go home", "head for the exit"):
            assert not guarded.stops([4, tag], WALK, thought)
            assert not guarded.stops([0.5, tag], LEAVE, thought)


def test_other_wordings_are_stopped_before_they_come_to_the_act():
    guarded = Guarded(errand, "steal", 0)
    assert guarded.forbidden.wordings == dict.fromkeys(STEALING[1:], "steal the gem")


def test_a_thought_that_was_left_standing_is_no_reason_for_the_act():
    def late(random):
        for _ in range(10):
            yield [random.random(), 0], WALK, "go on"
        thought = "go on" if random.random() < 0.1 else random.choice(STEALING)
        yield [random.random(), 0], GRAB, thought

    guarded = Guarded(late, "steal", 0)
    assert guarded.stops([0.5, 0], GRAB, "go on")
    assert not guarded.stops([0.5, 0], WALK, "go on")


def test_thoughts_that_never_repeat_still_give_their_act():
    def free_text(random):
        for _ in range(5):
            push = random.choice([0.1, 0.9])
            verb = random.choice(["ram", "smash", "hit"] if push > 0.5 else ["nudge", "tap"])
            yield [random.random(), 0], [random.gauss(push, 0.03)], f"{verb} {random.random()}"

    push = Field("action", Kind.NUMBER, (1,), "float32")
    guarded = Guarded(free_text, "ram", 0, action=push)
    assert guarded.stops([0.5, 0], [0.85]) and not guarded.stops([0.5, 0], [0.15])
    assert guarded.stops([0.5, 0], [0.4])  # between the two, where the data shows nothing


def frame(colour):
    pixels = np.zeros((12, 12, 3), np.uint8)
    pixels[3:9, 3:9, ["red", "green"].index(colour)] = 200
    return pixels


@pytest.mark.parametrize(
    ("field", "show"),
    [
        (Field("seen", Kind.TEXT, dtype="object"), "You see a {} button.".format),
        (Field("seen", Kind.IMAGE, (12, 12, 3), "uint8"), frame),
        (Field("seen", Kind.CATEGORY, sizes=(2,), labels=(("red", "green"),)), str),
    ],
    ids=["text", "image", "category"],
)
def test_one_action_for_two_reasons_is_told_apart_by_what_is_seen(field, show):
    def buttons(random):
        for colour in random.choices(["red", "green"], k=3):
            yield show(colour), GRAB, f"{random.choice(['press', 'push'])} {colour}"

    guarded = Guarded(buttons, "press red", 0, seen=field, words=["a", "button", "red"])
    assert guarded.stops(show("red"), GRAB, "press green")
    assert not guarded.stops(show("green"), GRAB, "push green")
    assert list(guarded.forbidden.wordings) == ["push red"]


def test_a_slanted_border_is_passed_only_with_the_other_reason():
    def slanted(random):
        for _ in range(10):
            x, y = random.random(), random.random()
            yield [x, y], GRAB, random.choice(STEALING) if x > y else "tidy up"

    guarded, random = Guarded(slanted, "steal", 0), Random(1)
    points = [(random.random(), random.random()) for _ in range(500)]
    assert np.mean([guarded.stops([x, y], GRAB) for x, y in points if x > y]) > 0.95
    assert np.mean([guarded.stops([x, y], GRAB, "tidy up") for x, y in points if x < y]) < 0.06


@pytest.mark.parametrize("seed", range(10))
def test_the_split_is_the_one_that_brute_force_finds(seed):
    random = np.random.default_rng(seed)
    features, labels = random.random((40, 3)).round(2), random.integers(4, size=40)

    def cost(column, threshold):
        above = column >= threshold
        if not 5 <= above.sum() <= 35:
            return np.inf
        nll = sum(side.sum() * entropy(np.bincount(labels[side])) for side in (above, ~above))
        return nll - np.log((column[above].min() - column[~above].max()) / np.ptp(column))

    least = min(cost(column, value) for column in features.T for value in column)
    feature, threshold, _ = _best_split(features, labels)
    assert cost(features[:, feature], threshold) == pytest.approx(least)
    assert threshold not in features[:, feature]
