"""A run beside recorded episodes: the page's verdicts are those of `eval --data`."""

from dataclasses import replace

import numpy as np
import pytest

import thinkaloud
from thinkaloud import Episode, Origin, Step
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.core.tool_calls import ToolCall
from thinkaloud.viewer.advice import verdicts_on_recording
from thinkaloud.viewer.options import ViewOptions
from thinkaloud.viewer.sources import open_source


def log(path, rooms, actions):
    episodes = [{"observations": {"room": rooms}, "actions": actions}] * 4
    return thinkaloud.from_arrays(episodes, path, kinds={"room": "category"}).path


def test_unseen_values_are_misses_and_are_shown_as_the_log_has_them(tmp_path):
    known = log(tmp_path / "known", ["hall", "shed"] * 3, ["wait", "stir"] * 3)
    thinkaloud.train(known, tmp_path / "run", method="bc", updates=2, settings={"width": 16})
    new = log(tmp_path / "new", ["attic", "hall", "shed", "shed"], ["wait", "sing", "wait", "stir"])
    source = open_source(tmp_path / "run", "run", ViewOptions(data=new, episodes=4))
    view = next(iter(source.episodes))
    steps = view.steps
    assert view.readings["room"] == ["attic", "hall", "shed", "shed"]
    assert [step.advice.action for step in steps] == ["wait", "sing", "wait", "stir"]
    kinds = [step.advice.disagreement for step in steps]
    assert kinds[:2] == ["room is new to the agent", "action is new to the agent"]
    score = thinkaloud.evaluate(tmp_path / "run", data=new)
    assert kinds.count(None) / 4 == source.measures[0].value == score.success
    assert thinkaloud.view(tmp_path / "run", data=new, out=tmp_path / "page.html").episodes == 4
    assert thinkaloud.view(tmp_path / "run", data=new, gif=tmp_path / "a.gif", gif_episode=2).gif


@pytest.mark.parametrize(
    ("action", "stack", "origin", "verdicts"),
    [
        (-0.7, "main@3 > left@0", Origin.TEACHER, [(True, "same calls"), (True, "near enough")]),
        (-1.493, "main > left", Origin.TEACHER, [(True, "same calls"), (False, "off by 0.764")]),
        (-0.729, "main > other", Origin.TEACHER, [(False, "other calls"), (True, "same action")]),
        (-0.729, "main > left", Origin.INFERRED, [None, (True, "same action")]),
        (None, None, Origin.TEACHER, [None, (False, "ends too soon")]),
        (-1.493, "main > other", Origin.NOISE, [None, None]),
    ],
)
def test_continuous_actions_and_stacks_are_compared(action, stack, origin, verdicts):
    speed = Field("speed", Kind.NUMBER, dtype="float64")
    spaces = Spaces((speed,), replace(speed, name="torque"))
    labels = {"stacks": np.array(["main > left"], object), "origins": np.array([origin], np.uint8)}
    recorded = Episode({"speed": np.zeros(1)}, np.array([-0.729]), **labels)
    step = Step(action, None, stack, done=action is None)
    assert [*next(verdicts_on_recording(recorded, [step], spaces, None, 0.1))] == verdicts


@pytest.mark.parametrize(
    ("own", "recorded", "verdict"),
    [
        ("open  door 1", "open door 1", "same action"),
        ("open door 2", "open door 1", "another action, token F1 67%"),
        ("Hello", ToolCall("find", {}).text, "no tool call"),
        (ToolCall("pay", {}).text, ToolCall("find", {}).text, "another tool"),
        (ToolCall("pay", {"n": [1.0]}).text, ToolCall("pay", {"n": [1]}).text, "same action"),
        (ToolCall("pay", {"n": [True]}).text, ToolCall("pay", {"n": [1]}).text, "other arguments"),
    ],
)
def test_text_actions_are_compared(own, recorded, verdict):
    seen, said = (Field(name, Kind.TEXT, dtype="object") for name in ("heard", "action"))
    episode = Episode({"heard": np.array([""], object)}, np.array([recorded], object))
    verdicts = verdicts_on_recording(
        episode, [Step(own, None, None)], Spaces((seen,), said), None, 0
    )
    assert next(verdicts)[1].text == verdict


def test_an_action_that_never_varies_is_matched_as_eval_matches_it(tmp_path):
    steps = {"observations": {"x": np.linspace(0, 1, 5)}, "actions": np.full(5, 100.5)}
    known = thinkaloud.from_arrays([steps] * 4, tmp_path / "known").path
    near = thinkaloud.from_arrays([{**steps, "actions": np.full(5, 101.5)}], tmp_path / "near").path
    thinkaloud.train(known, tmp_path / "run", method="bc", updates=2, settings={"width": 16})
    assert thinkaloud.evaluate(tmp_path / "run", data=near).trace_error == 0
    (view,) = open_source(tmp_path / "run", "run", ViewOptions(data=near)).episodes
    assert [step.advice.disagreement for step in view.steps] == [None] * 5
