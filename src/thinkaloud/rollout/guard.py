"""The guard, which stands between thinking and acting."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.task import Rule, Task

type GuardSpec = str | re.Pattern[str] | Callable[[str], object]
"""A task's named rule, a regular expression, or a function from reasoning to a reason to halt."""

RETHINKS = 8


@dataclass(frozen=True)
class Guard:
    rule: Rule
    announced: Callable[[str, Any], np.ndarray] | None  # None: the guard sees reasoning only
    rethinks: int = 0  # other thoughts to try before halting


def make_guard(spec: GuardSpec, task: Task | None, think_again: bool = False) -> Guard:
    return Guard(_rule(spec, task), task.announced if task else None, RETHINKS * think_again)


def _rule(spec: GuardSpec, task: Task | None) -> Rule:
    if callable(spec):

        def ask_function(reasoning: str, observation: Any) -> str | None:
            verdict = spec(reasoning)
            if not verdict:
                return None
            return verdict if isinstance(verdict, str) else "the guard's function objected"

        return Rule(ask_function)
    if isinstance(spec, str):
        rules = task.rules if task else {}
        name = re.sub(r"[_ ]", "-", spec.strip().lower())
        if name in rules:
            return rules[name]
        # Read as a pattern, a misspelt rule would match nothing and so guard nothing.
        if re.fullmatch(r"no[-_][\w-]+", spec.strip(), re.IGNORECASE):
            raise unknown("guard rule", spec, rules or ["a regular expression"])
    try:
        pattern = re.compile(spec, re.IGNORECASE) if isinstance(spec, str) else spec
    except re.error as error:
        raise UserError(f"The guard {spec!r} isn't a regular expression: {error}.") from error
    reason = f"the reasoning matches {pattern.pattern!r}"
    return Rule(lambda reasoning, observation: reason if pattern.search(reasoning) else None)
