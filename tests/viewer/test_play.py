"""The `play` command, with keys sent to its screen."""

import io
import json

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.data_structures import Size
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output.vt100 import Vt100_Output

import thinkaloud
from thinkaloud import Agent, Outcome, UserError
from thinkaloud.cli import main
from thinkaloud.core.policy import Choice, Policy, Reasoning
from thinkaloud.guards.guard import make_guard
from thinkaloud.tasks import choose_task
from thinkaloud.viewer.session import Session
from thinkaloud.viewer.terminal import Screen


class Spinner(Policy):
    """Thinks its mission aloud and turns left, unless it is told "right"."""

    def start(self, seed):
        return {}

    def think(self, states, observations, previous_actions):
        states[0]["thought"] = observations[0]["mission"]
        return [Reasoning(states[0]["thought"])]

    def steer(self, state, thought):
        if thought == "gibberish":
            raise UserError("It knows no such word.")
        state["thought"] = thought

    def act(self, states):
        return [Choice(int(states[0]["thought"] == "right"))]


def spinner(guard=None):
    task = choose_task("babyai:GoToSeq")
    return Session(task, Agent(Spinner(), task.spaces, guard and make_guard(guard, task)), seed=0)


def press(session, keys, until=None, size=(24, 80), paused=True):
    """All that the screen wrote. It quits once `until` holds, or else after the keys."""
    written = io.StringIO()
    output = Vt100_Output(written, lambda: Size(*size), enable_cpr=False)
    with create_pipe_input() as keyboard, create_app_session(keyboard, output):
        screen = Screen(session, speed=200, paused=paused)
        waiting = [*keys, "q"]

        def after_each_drawing(_):
            if len(waiting) > 1 or (waiting and (until is None or until())):
                keyboard.send_text(waiting.pop(0))

        screen.application.after_render += after_each_drawing
        screen.run()
    return written.getvalue()


def story_of(session):
    return [(each.reasoning, each.imposed, each.actions) for each in session.passages]


def test_a_typed_thought_is_imposed_until_it_is_cleared():
    session = spinner()
    screen = press(session, ["s", "tright\r", "s", "s", "t\r", "s"])
    assert story_of(session) == [
        (session.mission, False, ["left"]),
        ("right", True, ["right", "right"]),
        (session.mission, False, ["left"]),
    ]
    assert "████" in screen
    assert "(yours)" in screen


def test_a_typed_mission_reaches_the_agent_until_it_is_cleared():
    session = spinner()
    own = session.mission
    press(session, ["mquit the rooms\r", "s", "m\r", "s"])  # its letters are also keys
    assert [passage.reasoning for passage in session.passages] == ["quit the rooms", own]


def test_a_cancelled_or_refused_thought_changes_nothing():
    session = spinner()
    screen = press(session, ["tright\x03", "tgibberish\r", "s"])
    assert story_of(session) == [(session.mission, False, ["left"])]
    assert "such word" in screen


def test_it_runs_by_itself_and_goes_on_to_the_next_episode():
    session = spinner()
    first = session.mission
    press(session, ["n", " "], until=lambda: session.steps >= 3, size=(10, 30))
    assert session.episode == 1
    assert session.mission != first


def test_the_guard_halts_until_another_thought_is_typed():
    session = spinner(guard="go to")
    assert "Halted" in press(session, ["s", "s"])
    assert (session.outcomes, session.steps) == ([Outcome.HALTED], 0)
    press(session, ["tright\r", "s"])
    assert (session.outcomes, session.steps) == ([], 1)


def test_text_sends_no_commands_to_the_terminal():
    session = spinner()
    session.give_mission("\x1b]0;owned\x07[red]<b>x\x9b2J")
    screen = press(session, ["s"], size=(24, 120))
    assert "\\x1b]0;owned\\x07[red]<b>x\\x9b2J" in screen
    assert "\x1b]0;owned" not in screen


def test_without_a_terminal_it_plays_the_episode_that_eval_would(thinker, capsys):
    main(["play", str(thinker), "--json"])
    result = json.loads(capsys.readouterr().out)
    score = thinkaloud.evaluate(thinker, episodes=1)
    assert (result["successes"], result["steps"]) == (score.success, score.median_steps)
    steered = thinkaloud.play(thinker, mission="go to a box", thought="go to the red key")
    assert steered.transcript[0] == "Episode 0: go to a box"
    assert steered.transcript[1].startswith("  0 go to the red key (yours) -> ")


def test_a_program_is_judged_by_its_trace_as_in_eval(programmer):
    successes = sum(thinkaloud.play(programmer, episode=number).successes for number in range(3))
    assert successes / 3 == thinkaloud.evaluate(programmer, episodes=3, workers=1).success < 1


def test_an_agent_without_thoughts_cant_be_given_one(cloner):
    with pytest.raises(UserError, match="doesn't think in words"):
        thinkaloud.play(cloner, thought="go to the red key")
