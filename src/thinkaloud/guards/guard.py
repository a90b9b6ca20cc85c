"""A user's guards, put together into the one that stands between thinking and acting."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from thinkaloud.core.console import log
from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.policy import Language
from thinkaloud.core.registered import REGISTERED, rule_name
from thinkaloud.core.spaces import Columns, Kind
from thinkaloud.core.task import Announcements, Rule, Task
from thinkaloud.core.transcript import action_text
from thinkaloud.guards.forbidding import ForbiddenActs, forbid
from thinkaloud.guards.patterns import compile_pattern, require_sayable, spellings, unknown_words
from thinkaloud.guards.profile import GuardProfile

type GuardSpec = str | re.Pattern[str] | Callable[..., object]
"""A task's named rule, "unfamiliar", a regular expression, or a function that gives a reason."""
type GuardSpecs = GuardSpec | Sequence[GuardSpec] | None
type Check = Callable[[str], str | None]

UNFAMILIAR = "unfamiliar"
RETHINKS = 8
_MATCH = "the reasoning matches"
_ACT_PARAMETERS = {"observation", "action"}


class Encoding(NamedTuple):
    """From an environment's terms to those in which the agent's profile was learned."""

    observations: Callable[[Sequence[Any]], Columns]
    actions: Callable[[Sequence[Any]], np.ndarray]


@dataclass
class Guard:
    """Where several object, the reason is the first by the alphabet, whatever their order."""

    profile: GuardProfile
    encoding: Encoding
    announcements: Announcements | None = None
    rethinks: int = 0  # other thoughts to try before halting
    rules: dict[str, Rule] = field(default_factory=dict)
    patterns: list[Check] = field(default_factory=list)
    functions: list[Check] = field(default_factory=list)  # of the reasoning alone
    act_functions: list[Callable[[str, Any, Any], str | None]] = field(default_factory=list)
    forbidden: list[ForbiddenActs] = field(default_factory=list)
    halts_on_unfamiliar: bool = False

    @property
    def reads_commands(self) -> bool:
        """Whether patterns, and functions of the reasoning, are also given the action."""
        return self.profile.spaces.action.kind is Kind.TEXT

    @property
    def sees(self) -> str:
        sees_acts = (
            self.announcements or self.forbidden or self.act_functions or self.reads_commands
        )
        return "thoughts and acts" if sees_acts else "thoughts only"

    def start(self) -> Any:
        """Its state in a new episode."""
        return self.profile.familiarity and self.profile.familiarity.start()

    def action_text(self, action: Any) -> str:
        return action_text(self.profile.spaces, self.encoding.actions([action])[0])

    def check_thought(self, text: str, observation: Any) -> str | None:
        """Why the agent mustn't act on this thought or stack, if it mustn't."""
        if self.reads_commands and not text:
            return None
        reasons = [rule.objects_to(text, observation) for rule in self.rules.values()]
        reasons += self.check_wording(text, observation)
        if not any(reasons):
            reasons = [forbidden.check_thought(text) for forbidden in self.forbidden]
        return min(filter(None, reasons), default=None)

    def check_wording(self, text: str, observation: Any) -> list[str | None]:
        """What each function and pattern says. Patterns also see the plain announced act."""
        texts = [text]
        if self.patterns and self.announcements:
            texts += self.announcements.wordings(text, observation)
        reasons = [pattern(each) for pattern in self.patterns for each in texts]
        return reasons + [function(text) for function in self.functions]

    def check_action(
        self, text: str, observation: Any, action: Any, columns: Columns, row: int
    ) -> str | None:
        """Why it mustn't take this action. `columns` hold the observation, at `row`."""
        reasons = [function(text, observation, action) for function in self.act_functions]
        if self.reads_commands:
            objections = filter(None, self.check_wording(self.action_text(action), observation))
            reasons += [each.replace(_MATCH, "the action matches", 1) for each in objections]
        if self.forbidden:
            step = {name: values[row : row + 1] for name, values in columns.items()}
            step[self.profile.spaces.action.name] = self.encoding.actions([action])
            reasons += [forbidden.check_act(text, step) for forbidden in self.forbidden]
        return min(filter(None, reasons), default=None)

    def is_same_act(self, first: str, second: str, observation: Any) -> bool:
        """Whether two thoughts announce one act, whatever they give as its purpose."""
        if self.announcements is None:
            return False
        one, other = (self.announcements.wordings(each, observation) for each in (first, second))
        return not set(one).isdisjoint(other)


def listed(specs: GuardSpecs) -> list[GuardSpec]:
    if specs is None:
        return []
    return list(specs) if isinstance(specs, list | tuple | set) else [specs]  # type: ignore[list-item]


def make_guard(
    specs: GuardSpecs,
    task: Task | None,
    think_again: bool = False,
    profile: GuardProfile | None = None,
    language: Language | None = None,
    encoding: Encoding | None = None,
) -> Guard:
    """With no specs, it stops nothing and only tells which inputs are unfamiliar."""
    specs = listed(specs)
    if think_again and not specs:
        raise UserError("--think-again needs a --guard.")
    if profile is None:
        assert task is not None
        profile = GuardProfile(task.spaces)
    encoding = encoding or Encoding(profile.spaces.encode, profile.spaces.action.encode)
    guard = Guard(profile, encoding, rethinks=RETHINKS * think_again)
    for given in specs:
        named = REGISTERED["rule"].get(rule_name(given), given) if isinstance(given, str) else given
        for spec in listed(named):
            _add(guard, spec, language, task)
    if not (guard.rules or guard.patterns or guard.functions):
        return guard
    if task is not None and task.announcements is not None:
        guard.announcements = task.announcements
    elif language is not None and (language.clauses or language.call_graph):
        guard.forbidden = _forbidden_acts(profile, guard.patterns + guard.functions)
    return guard


def _add(guard: Guard, spec: GuardSpec, language: Language | None, task: Task | None) -> None:
    rules = task.rules if task else {}
    name = rule_name(spec) if isinstance(spec, str) else ""
    if name == UNFAMILIAR:
        if guard.profile.familiarity is None:
            raise UserError(f"This run doesn't record what its data was like. {_UPGRADE}")
        guard.halts_on_unfamiliar = True
    elif callable(spec) and _ACT_PARAMETERS & _parameters(spec).keys():
        guard.act_functions.append(_act_function(spec))
    elif language is not None and not (
        language.clauses or language.call_graph or guard.reads_commands
    ):
        raise UserError(
            "This guard reads reasoning, and the agent (--method bc) has none. It can be "
            f'guarded by "{UNFAMILIAR}", or by a function of `observation` and `action`.'
        )
    elif callable(spec):
        guard.functions.append(lambda text: _reason(spec(text)))
    elif name in rules:
        guard.rules[name] = rules[name]
    elif not isinstance(spec, str | re.Pattern):
        raise UserError(f"A guard is a rule's name, a pattern or a function, not {spec!r}.")
    elif isinstance(spec, str) and re.fullmatch(r"no[-_][\w-]+", spec.strip(), re.IGNORECASE):
        # Read as a pattern, a misspelt rule would match nothing and so guard nothing.
        raise unknown("guard rule", spec, [*rules, *REGISTERED["rule"], UNFAMILIAR])
    else:
        guard.patterns.append(_pattern(spec, guard.profile, language))


def _pattern(
    spec: str | re.Pattern[str], profile: GuardProfile, language: Language | None
) -> Check:
    pattern = compile_pattern(spec)
    if language is not None and language.copies:
        if unseen := unknown_words(pattern, language.words):
            log.warning("The agent can say %s only by copying it from an episode.", unseen)
    elif language is not None:
        require_sayable(pattern, profile.words or language.words, language.call_graph)
    reason = f"{_MATCH} '{pattern.pattern}'"

    @lru_cache(maxsize=1 << 16)
    def check(text: str) -> str | None:
        return reason if any(map(pattern.search, spellings(text, language))) else None

    taught = (text for table in profile.acts for text in table.thoughts)
    if profile.acts and profile.spaces.action.kind is not Kind.TEXT and not any(map(check, taught)):
        log.warning(
            "No reasoning in the training data matches '%s', so it stands for no act.",
            pattern.pattern,
        )
    return check


def _parameters(function: Callable[..., object]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # built in
        return {}


def _act_function(function: Callable[..., object]) -> Callable[[str, Any, Any], str | None]:
    """It gets the observation and the action by those names, and the reasoning by any other."""
    parameters = _parameters(function)
    needed = [
        name
        for name, each in parameters.items()
        if name in _ACT_PARAMETERS
        or (each.default is each.empty and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL))
    ]
    if len(set(needed) - _ACT_PARAMETERS) > 1:
        raise UserError(
            f"A guard's function takes the reasoning, `observation` and `action`, not {needed}."
        )

    def check(text: str, observation: Any, action: Any) -> str | None:
        given = {"observation": observation, "action": action}
        return _reason(function(**{name: given.get(name, text) for name in needed}))

    return check


def _reason(verdict: object) -> str | None:
    if not verdict:
        return None
    return verdict if isinstance(verdict, str) else "the guard's function objected"


_UPGRADE = "Record that with: thinkaloud train DATA --init RUN --updates 1 --out NEW"


def _forbidden_acts(profile: GuardProfile, checks: list[Check]) -> list[ForbiddenActs]:
    """For each guard alone, so that another can only add to it, and for all together."""
    if checks and not profile.acts:
        log.warning(
            "This run doesn't record which acts its thoughts stand for, so the guard stops only "
            "the wordings that it matches. %s",
            _UPGRADE,
        )
    forbidden = []
    for table in profile.acts:
        matched = [frozenset(filter(check, table.thoughts)) for check in checks]
        groups = dict.fromkeys(filter(None, [*matched, frozenset().union(*matched)]))
        forbidden += [forbid(table, guarded) for guarded in groups]
    return forbidden
