"""ALFWorld's own simulator: TextWorld, on Fast Downward's planner. Only its repeated work is cut.

As it comes, it parses the grammar for each game, translates the game four times, and at every step
parses and derives the text of every admissible command.
"""

import re
import sys
import weakref
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from typing import Any
from unittest.mock import patch

import fast_downward
from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
from fast_downward import pddl2sas
from textworld.envs.pddl import PddlEnv, logic, textgen
from textworld.logic import Proposition, Rule

from thinkaloud.tasks.alfworld.games import GOAL_LINE, Wording, read_game_file
from thinkaloud.tasks.alfworld.levels import TEST_GAMES, Level

_ANY_GOAL = "UNKNOWN GOAL"  # in its place all games have one grammar, and goals need no escaping
_PHRASES = {
    "moves": [
        ('"put {o} in/on {r}"', '"move {o} to {r}"'),
        ("You put the {o.name} in/on the", "You move the {o.name} to the"),
    ],
    "names_arrival": [("You arrive at {lend.name}", "You arrive at {r.name}")],
}


@lru_cache(maxsize=max(TEST_GAMES.values()))  # about 1.5 MB each
def _translation(domain: str, problem: str) -> Any:
    return pddl2sas(domain, problem)


_REMEMBERED = [
    # The second, optimised translation only serves the planner, which isn't asked.
    (fast_downward, "pddl2sas", lambda domain, problem, **_: _translation(domain, problem)),
    (logic, "GameLogic", cache(logic.GameLogic)),
    (textgen, "_parse_and_convert", cache(textgen._parse_and_convert)),
    (Rule, "parse_conjunctive_query", cache(Rule.parse_conjunctive_query)),
    (sys, "argv", []),  # which the translator overwrites
]


# Each has its own copy of the planner's library. Unloading one crashes the process as it exits,
# since the copies share some symbols, so they are used again instead.
_IDLE: list[AlfredDemangler] = []


class Simulator:
    def __init__(self) -> None:
        self._env = _IDLE.pop() if _IDLE else AlfredDemangler(_Env())
        self.close = weakref.finalize(self, _IDLE.append, self._env)

    def start(self, level: Level) -> str:
        stored = read_game_file(level.game.path)
        grammar = reworded(GOAL_LINE.sub(_ANY_GOAL, stored["grammar"]), level.wording)
        with _remembering():
            self._env.load(stored | {"grammar": grammar})
            return self._env.reset().feedback.replace(_ANY_GOAL, level.goal)

    def step(self, command: str) -> tuple[str, bool]:
        with _remembering():
            state = self._env.step(command)[0]
        return state.feedback, bool(state["won"])

    @property
    def commands(self) -> list[str]:
        """The admissible ones."""
        return sorted(set(self._env.unwrapped.state["_valid_commands"]))

    def facts(self, predicates: Collection[str]) -> list[Proposition]:
        env = self._env.unwrapped
        wanted = (fact for fact in env._pddl_state.facts if fact.name in predicates)
        return list(map(env._get_human_readable_fact, wanted))


def reworded(grammar: str, wording: Wording) -> str:
    for name, newer in wording._asdict().items():
        for phrases in _PHRASES[name]:
            grammar = grammar.replace(phrases[not newer], phrases[newer])
    return grammar


@contextmanager
def _remembering() -> Iterator[None]:
    """For a moment only, so that a program's other uses of TextWorld are as they were."""
    with ExitStack() as patches:
        for owner, name, value in _REMEMBERED:
            patches.enter_context(patch.object(owner, name, value))
        yield


class _Env(PddlEnv):
    def reset(self) -> Any:
        self._commands: dict[tuple[str, ...], str] = {}
        return super().reset()

    def _gather_infos(self) -> None:
        actions = self._pddl_state.all_applicable_actions()
        self.state["won"], self.state["lost"] = self._pddl_state.check_goal(), False
        self.state["_valid_actions"] = actions
        self.state["_valid_commands"] = list(map(self._command, actions))

    def _command(self, action: Any) -> str:
        """It depends only on the things that its template names, and on facts that never change."""
        things = {slot.name: thing.name for slot, thing in action.mapping.items()}
        template, infos = action.command_template, self._entity_infos
        key = template, *(things[word] for word in re.findall(r"\w+", template) if word in things)
        if key not in self._commands:
            context = {
                "state": self._pddl_state,
                "facts": (),
                "variables": {slot: infos[thing] for slot, thing in things.items()},
                "mapping": action.mapping,
                "entity_infos": infos,
            }
            self._commands[key] = self._logic.grammar.derive(template, context)
        return self._commands[key]
