"""Small decision trees over named variables, and their text."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from thinkaloud.core.call_graph import HIGHEST_COUNTER

DEEPEST_RULE = 5
OWN = ("argument", "counter", "last")  # a procedure's own state, which rules may branch on first
_MOST_PAIRED = 8  # numeric variables that are compared with each other
_MOST_VALUES = 64
_FACTORS = 1, 2, 3, 4  # of a variable that the counter is compared with
_LEAF_COST = 0.01  # the share of a procedure's decisions that an inexact branch must put right

type Variables = Mapping[str, np.ndarray]
"""A column for each: bool, str for categories, int for ordered ones, or float for measurements."""


class Among(NamedTuple):
    variable: str
    values: tuple[object, ...]

    def holds(self, table: Variables) -> np.ndarray:
        return np.logical_or.reduce([table[self.variable] == value for value in self.values])

    def __str__(self) -> str:
        if self.values[0] is True:
            return self.variable
        texts = ", ".join(map(str, self.values))
        return self.variable + (f" in ({texts})" if self.values[1:] else f" == {texts}")


class Above(NamedTuple):
    """variable > factor x other + offset"""

    variable: str
    other: str = ""
    factor: int = 1
    offset: float = 0

    def margins(self, table: Variables) -> np.ndarray:
        return table[self.variable] - (self.factor * table[self.other] if self.other else 0)

    def holds(self, table: Variables) -> np.ndarray:
        return self.margins(table) > self.offset

    def __str__(self) -> str:
        if not self.other:
            return f"{self.variable} > {self.offset:.15g}"
        times = f"{self.factor} * " * (self.factor > 1)
        plus = f" {'+' if self.offset > 0 else '-'} {abs(self.offset):.15g}" if self.offset else ""
        return f"{self.variable} > {times}{self.other}{plus}"


class Branch(NamedTuple):
    test: Among | Above
    then: Tree
    otherwise: Tree


type Tree = str | Branch


class _Decisions(NamedTuple):
    table: Variables
    outcomes: np.ndarray
    leaf_cost: float
    decimals: Mapping[str, int]  # of a threshold on each measurement: a hundredth of its spread

    def where(self, rows: np.ndarray) -> _Decisions:
        table = {name: column[rows] for name, column in self.table.items()}
        return self._replace(table=table, outcomes=self.outcomes[rows])

    def cost(self, rule: Tree) -> float:
        mistakes = (apply_rule(rule, self.table) != self.outcomes).sum()
        return mistakes + self.leaf_cost * _leaves(rule)


def fit_rule(table: Variables, outcomes: np.ndarray) -> Tree:
    """A rule with no mistakes, rare branches and all, if there is one; else a short one."""
    own = [name for name in OWN if name in table]
    measured = {name: np.unique(each) for name, each in table.items() if each.dtype.kind == "f"}
    spreads = {name: np.ptp(np.quantile(each, [0.25, 0.75])) for name, each in measured.items()}
    decimals = {name: 2 - math.floor(math.log10(spread or 1)) for name, spread in spreads.items()}
    rule = _fit(_Decisions(table, outcomes, 0.01, decimals), own)
    if (apply_rule(rule, table) == outcomes).all():
        return rule
    return _fit(_Decisions(table, outcomes, _LEAF_COST * len(outcomes), decimals), own)


def apply_rule(rule: Tree, table: Variables) -> np.ndarray:
    if isinstance(rule, str):
        return np.full(len(table["counter"]), rule)
    then, otherwise = apply_rule(rule.then, table), apply_rule(rule.otherwise, table)
    return np.where(rule.test.holds(table), then, otherwise)


def write_rule(rule: Tree, keyword: str = "if") -> list[str]:
    if isinstance(rule, str):
        return [rule]
    head, body = f"{keyword} {rule.test}:", write_rule(rule.then)
    lines = [head, *(f"    {line}" for line in body)] if body[1:] else [f"{head} {body[0]}"]
    rest = write_rule(rule.otherwise, "elif")
    return lines + (rest if rest[1:] else [f"else: {rest[0]}"])


def _fit(sample: _Decisions, own: Sequence[str]) -> Tree:
    """A greedy tree or, where that is no shorter, cases on the procedure's own state."""
    if (sample.outcomes == sample.outcomes[0]).all():
        return str(sample.outcomes[0])
    rules = [_cases(sample, name, own[at + 1 :]) for at, name in enumerate(own)]
    return min([*rules, _grow(sample, DEEPEST_RULE)], key=sample.cost)


def _cases(sample: _Decisions, variable: str, own: Sequence[str]) -> Tree:
    cases: dict[Tree, list[object]] = {}
    for value in np.unique(column := sample.table[variable]).tolist():
        cases.setdefault(_fit(sample.where(column == value), own), []).append(value)
    *earlier, rule = cases
    for case in reversed(earlier):
        rule = Branch(Among(variable, tuple(cases[case])), case, rule)
    return rule


def _grow(sample: _Decisions, depth: int) -> Tree:
    kinds, codes, counts = np.unique(sample.outcomes, return_inverse=True, return_counts=True)
    leaf, hot = str(kinds[counts.argmax()]), np.eye(len(kinds))[codes]
    if depth == 0 or len(hot) - counts.max() <= sample.leaf_cost:  # no branch could pay
        return leaf
    splits = {test: test.holds(sample.table) for test in _tests(sample, hot)}
    if not (tests := [test for test, holds in splits.items() if holds.any() and not holds.all()]):
        return leaf
    entropies = _entropy(np.array([splits[each] @ hot for each in tests]), counts)
    test = tests[entropies.round(6).argmin()]  # so that among equals the first, and simplest, wins
    sides = (_grow(sample.where(rows), depth - 1) for rows in (splits[test], ~splits[test]))
    branch = Branch(test, *sides)
    return branch if sample.cost(branch) < sample.cost(leaf) else leaf


def _tests(sample: _Decisions, hot: np.ndarray) -> Iterator[Among | Above]:
    """The simplest come first."""
    varying = {name: each for name, each in sample.table.items() if (each != each[0]).any()}
    numeric = [name for name, column in varying.items() if column.dtype.kind in "if"]
    for name, column in varying.items():
        if column.dtype == bool:
            yield Among(name, (True,))
        elif name in OWN or name not in numeric:
            yield from (Among(name, (each,)) for each in np.unique(column)[:_MOST_VALUES].tolist())
    yield from (_best_threshold(Above(name), sample, hot) for name in numeric)
    for first, second in combinations(numeric[:_MOST_PAIRED], 2):
        yield from (Above(first, second), Above(second, first))
    for other in numeric[:_MOST_PAIRED] if "counter" in numeric else ():
        if other != "counter" and np.median(abs(varying[other])) <= HIGHEST_COUNTER:
            yield from (_best_threshold(Above("counter", other, n), sample, hot) for n in _FACTORS)


def _best_threshold(test: Above, sample: _Decisions, hot: np.ndarray) -> Above:
    margins = test.margins(sample.table)
    order = margins.argsort()
    if not len(ends := np.flatnonzero(np.diff(margins[order]))):
        return test
    end = ends[_entropy(hot[order].cumsum(0)[ends], hot.sum(0)).argmin()]
    low, high = margins[order[end : end + 2]].tolist()
    decimals = sample.decimals.get(test.other or test.variable)
    return test._replace(offset=low if decimals is None else _roundest(low, high, decimals))


def _roundest(low: float, high: float, decimals: int) -> float:
    """A number between two readings, or near them where it would take digits that identify them."""
    middle, unit = (low + high) / 2, 10.0**-decimals
    candidates = (round(middle, digits) + 0.0 for digits in range(decimals - 9, decimals + 1))
    near = round((middle // unit + 0.5) * unit, decimals + 1)
    return next((each for each in candidates if low < each < high), near)


def _entropy(inside: np.ndarray, total: np.ndarray) -> np.ndarray:
    """What each split leaves, in nats. `inside` counts the outcomes on one side."""
    sides = np.stack([inside, total - inside])
    return (sides * np.log(sides.sum(2, keepdims=True).clip(1) / sides.clip(1))).sum((0, 2))


def _leaves(rule: Tree) -> int:
    return 1 if isinstance(rule, str) else _leaves(rule.then) + _leaves(rule.otherwise)
