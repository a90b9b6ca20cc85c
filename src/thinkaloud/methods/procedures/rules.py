"""Small decision trees over named variables, and their text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import xlogy

DEEPEST_RULE = 5
_MOST_PAIRED = 8  # numeric variables that are compared with each other
_MOST_THRESHOLDS = 64
_LEAF_COST = 0.01  # the share of a procedure's decisions that an inexact branch must put right
_OWN = ("argument", "counter", "last")  # a procedure's own state, which rules may branch on first

type Table = Mapping[str, np.ndarray]
"""A column for each variable: bool, float, or str for categories."""


@dataclass(frozen=True)
class Among:
    variable: str
    values: tuple[object, ...]

    def holds(self, table: Table) -> np.ndarray:
        return np.isin(table[self.variable], np.array(self.values))

    def __str__(self) -> str:
        if self.values[0] is True:
            return self.variable
        texts = [f"{value:g}" if isinstance(value, float) else str(value) for value in self.values]
        return self.variable + (f" in ({', '.join(texts)})" if texts[1:] else f" == {texts[0]}")


@dataclass(frozen=True)
class Above:
    """variable > factor x other + offset"""

    variable: str
    offset: float
    other: str = ""
    factor: int = 1

    def margins(self, table: Table) -> np.ndarray:
        return table[self.variable] - (self.factor * table[self.other] if self.other else 0)

    def holds(self, table: Table) -> np.ndarray:
        return self.margins(table) > self.offset

    def __str__(self) -> str:
        if not self.other:
            return f"{self.variable} > {self.offset:g}"
        times = f"{self.factor} * " * (self.factor > 1)
        plus = f" {'+' if self.offset > 0 else '-'} {abs(self.offset):g}" if self.offset else ""
        return f"{self.variable} > {times}{self.other}{plus}"


@dataclass(frozen=True)
class Branch:
    test: Among | Above
    then: Rule
    otherwise: Rule


type Rule = str | Branch


def fit_rule(table: Table, outcomes: np.ndarray) -> Rule:
    """A rule with no mistakes, rare branches and all, if there is one; else a short one."""
    own = [name for name in _OWN if name in table]
    rule = _fit(table, outcomes, 0.01, own)
    if (apply_rule(rule, table) == outcomes).all():
        return rule
    return _fit(table, outcomes, _LEAF_COST * len(outcomes), own)


def apply_rule(rule: Rule, table: Table) -> np.ndarray:
    if isinstance(rule, str):
        return np.full(len(table["counter"]), rule)
    then, otherwise = apply_rule(rule.then, table), apply_rule(rule.otherwise, table)
    return np.where(rule.test.holds(table), then, otherwise)


def write_rule(rule: Rule, keyword: str = "if") -> list[str]:
    if isinstance(rule, str):
        return [rule]
    lines = _clause(f"{keyword} {rule.test}:", rule.then)
    if isinstance(rule.otherwise, str):
        return lines + _clause("else:", rule.otherwise)
    return lines + write_rule(rule.otherwise, "elif")


def _clause(head: str, body: Rule) -> list[str]:
    if isinstance(body, str):
        return [f"{head} {body}"]
    return [head, *(f"    {line}" for line in write_rule(body))]


def _fit(table: Table, outcomes: np.ndarray, leaf_cost: float, own: Sequence[str]) -> Rule:
    """A greedy tree or, where that is no shorter, cases on the procedure's own state."""
    rules = [_cases(table, outcomes, leaf_cost, name, own[at + 1 :]) for at, name in enumerate(own)]
    rules.append(_grow(table, outcomes, leaf_cost, DEEPEST_RULE))
    return min(rules, key=lambda rule: _cost(rule, table, outcomes, leaf_cost))


def _cases(
    table: Table, outcomes: np.ndarray, leaf_cost: float, variable: str, own: Sequence[str]
) -> Rule:
    cases: dict[Rule, list[object]] = {}
    for value in np.unique(table[variable]).tolist():
        part = _select(table, outcomes, table[variable] == value)
        cases.setdefault(_fit(*part, leaf_cost, own), []).append(value)
    *earlier, rule = cases
    for case in reversed(earlier):
        rule = Branch(Among(variable, tuple(cases[case])), case, rule)
    return rule


def _grow(table: Table, outcomes: np.ndarray, leaf_cost: float, depth: int) -> Rule:
    kinds, codes, counts = np.unique(outcomes, return_inverse=True, return_counts=True)
    leaf = str(kinds[counts.argmax()])
    if len(kinds) == 1 or depth == 0:
        return leaf
    hot = np.eye(len(kinds))[codes]
    tests = list(_tests(table, hot))
    if not tests:
        return leaf
    # Rounded, so that among equally good tests the first, and simplest, wins.
    impurities = _impurity(np.array([test.holds(table) @ hot for test in tests]), counts)
    test = tests[impurities.round(6).argmin()]
    holds = test.holds(table)
    then, otherwise = (
        _grow(*_select(table, outcomes, rows), leaf_cost, depth - 1) for rows in (holds, ~holds)
    )
    rules: list[Rule] = [leaf, Branch(test, then, otherwise)]
    return min(rules, key=lambda rule: _cost(rule, table, outcomes, leaf_cost))


def _tests(table: Table, hot: np.ndarray) -> Iterator[Among | Above]:
    """Tests that split the rows, the simplest first."""
    varying = {name: np.unique(column) for name, column in table.items()}
    varying = {name: values for name, values in varying.items() if len(values) > 1}
    numeric = [name for name in varying if table[name].dtype.kind == "f"]
    for name, values in varying.items():
        if values.dtype == bool:
            yield Among(name, (True,))
        elif name in _OWN or name not in numeric:
            yield from (Among(name, (value,)) for value in values[:_MOST_THRESHOLDS].tolist())
    for name in numeric:
        yield from _best_threshold(Above(name, 0), table, hot)
    for first, second in combinations(numeric[:_MOST_PAIRED], 2):
        pair = (Above(first, 0, second), Above(second, 0, first))
        yield from (test for test in pair if 0 < test.holds(table).sum() < len(hot))
    for other in numeric[:_MOST_PAIRED] if "counter" in numeric else ():
        for factor in range(1, 5) if other != "counter" else ():
            yield from _best_threshold(Above("counter", 0, other, factor), table, hot)


def _best_threshold(test: Above, table: Table, hot: np.ndarray) -> Iterator[Above]:
    margins = test.margins(table)
    order = margins.argsort()
    ends = np.flatnonzero(np.diff(margins[order]))
    if len(ends):
        end = ends[_impurity(hot[order].cumsum(0)[ends], hot.sum(0)).argmin()]
        low, high = margins[order[end : end + 2]].tolist()
        offset = low if low.is_integer() and high.is_integer() else _roundest(low, high)
        yield Above(test.variable, offset, test.other, test.factor)


def _roundest(low: float, high: float) -> float:
    candidates = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 7))
    return next((each for each in candidates if low <= each < high), low)


def _impurity(inside: np.ndarray, total: np.ndarray) -> np.ndarray:
    """The entropy left, in nats, by each split. `inside` counts the outcomes on one side."""
    sides = np.stack([inside, total - inside])
    return (xlogy(sides.sum(2), sides.sum(2)) - xlogy(sides, sides).sum(2)).sum(0)


def _select(table: Table, outcomes: np.ndarray, rows: np.ndarray) -> tuple[Table, np.ndarray]:
    return {name: column[rows] for name, column in table.items()}, outcomes[rows]


def _cost(rule: Rule, table: Table, outcomes: np.ndarray, leaf_cost: float) -> float:
    return int((apply_rule(rule, table) != outcomes).sum()) + leaf_cost * _leaves(rule)


def _leaves(rule: Rule) -> int:
    return 1 if isinstance(rule, str) else _leaves(rule.then) + _leaves(rule.otherwise)
