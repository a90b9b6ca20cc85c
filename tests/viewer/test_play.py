"""The `play` command, with keys sent to its screen."""

import io
import json
from contextlib import contextmanager

import gymnasium as gym
import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.data_structures import Size
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output.vt100 import Vt100_Output

import thinkaloud
from thinkaloud import Agent, Outcome, UserError
from thinkaloud.cli import main
from thinkaloud.core.policy import Choice, Language, Policy, Reasoning
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.guards.guard import make_guard
from thinkaloud.tasks import choose_task
from thinkaloud.viewer.session import Session
from thinkaloud.viewer.terminal import Screen


class Spinner(Policy):
    """Thinks its mission aloud and turns left, unless it is told "right" or "grab"."""

    language = Language((" right", " grab"), clauses=1)

    def start(self, seed):
        return {}

    def think(self, states, observations, previous_actions):
        states[0]["thought"] = observations[0]["mission"]
        return [Reasoning(states[0]["thought"])]

    def steer(self, state, thought):
        state["thought"] = thought

    def act(self, states):
        return [Choice({"right": 1, "grab": 3}.get(states[0]["thought"], 0))]


def spinner(guard=None):
    task = choose_task("babyai:GoToSeq")
    return Session(task, Agent(Spinner(), task.spaces, guard and make_guard(guard, task)), seed=0)


@contextmanager
def opened(session, size=(24, 80), paused=True):
    """The screen, its keyboard and all that it writes."""
    written = io.StringIO()
    output = Vt100_Output(written, lambda: Size(*size), enable_cpr=False)
    with create_pipe_input() as keyboard, create_app_session(keyboard, output):
        yield Screen(session, speed=200, paused=paused), keyboard, written


def press(session, keys, until=None, size=(24, 80)):
    """All that the screen wrote. It quits once `until` holds, or else after the keys."""
    with opened(session, size) as (screen, keyboard, written):
        waiting = [*keys, "q"]

        def after_each_drawing(_):
            if len(waiting) > 1 or (waiting and (until is None or until())):
                keyboard.send_text(waiting.pop(0))

        screen.application.after_render += after_each_drawing
        screen.run()
    return written.getvalue()


def lines_of(session):
    return [(each.reasoning, bool(each.understood), each.actions) for each in session.lines]


def test_a_typed_thought_is_imposed_until_it_is_cleared():
    session = spinner()
    screen = press(session, ["s", "tright\r", "s", "s", "t\r", "s"])
    assert lines_of(session) == [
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
    assert [line.reasoning for line in session.lines] == ["quit the rooms", own]


def test_a_cancelled_or_refused_thought_changes_nothing():
    session = spinner()
    screen = press(session, ["tright\x03", "tgibberish\r", "s"])
    assert lines_of(session) == [(session.mission, False, ["left"])]
    assert '"gibberish"' in screen


def test_a_refused_thought_stays_on_the_screen_while_the_agent_goes_on():
    session = spinner()
    with opened(session, paused=False) as (screen, keyboard, _):
        keyboard.send_text("tnever grab\r")
        messages = []

        def quit_when_it_has_gone_on(_):
            if len(session.actions) >= 3 and not messages:
                messages.append(screen.error)
                keyboard.send_text("q")

        screen.application.after_render += quit_when_it_has_gone_on
        screen.run()
    assert messages[0].startswith("""The agent wasn't taught to take "never" like this""")
    assert session.typed_thought is None


def test_a_typed_thought_is_also_shown_as_it_was_understood():
    session = spinner()
    assert "understood" in press(session, ["tRight, please!\r", "s"])
    assert session.transcript()[1] == '  0 Right, please! (yours, understood as "right") -> right'
    assert "understood" not in press(spinner(), ["tright\r", "s"])


def test_a_blocked_act_is_shown_with_the_one_taken():
    session = spinner(guard="no-red")
    assert "blocked)" in press(session, ["tgrab\r", "s", "s"], size=(24, 120))
    assert session.transcript()[1] == "  0 grab (yours) -> left (pickup was blocked) x2"


def test_it_runs_by_itself_and_goes_on_to_the_next_episode():
    session = spinner()
    first = session.mission
    press(session, ["n", " "], until=lambda: len(session.actions) >= 3, size=(10, 30))
    assert session.episode == 1
    assert session.mission != first


def test_the_guard_halts_until_another_thought_is_typed():
    session = spinner(guard="go to")
    assert "Halted" in press(session, ["s", "s"])
    assert (session.outcomes, len(session.actions)) == ([Outcome.HALTED], 0)
    press(session, ["tright\r", "s"])
    assert (session.outcomes, len(session.actions)) == ([], 1)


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


def test_a_text_game_shows_what_the_agent_reads_beside_its_goal():
    class Cellar(gym.Env):
        def reset(self, seed=None, options=None):
            return "It is dark here. " * 10 + "\nYour task is to find the lamp.", {}

        def step(self, action):
            return "Stairs_creak", 0, False, False, {}

    class Descender(Spinner):
        def think(self, states, observations, previous_actions):
            return [Reasoning("try below")]

        def act(self, states):
            return [Choice("go down")]

    heard, said = (Field(name, Kind.TEXT, dtype="object") for name in ("observation", "action"))
    task = Task(TaskSpec("cellar"), Spaces((heard,), said), Cellar, lambda _: Outcome.UNKNOWN)
    session = Session(task, Agent(Descender(), task.spaces), seed=0)
    assert "Stairs_creak" in press(session, "s", lambda: session.actions)
    assert session.transcript()[:2] == [
        "Episode 0: Your task is to find the lamp.",
        "  0 try below -> go down",
    ]
    with pytest.raises(UserError, match="no mission"):
        session.give_mission("leave")
