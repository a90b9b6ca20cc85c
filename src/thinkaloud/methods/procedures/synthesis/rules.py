"""Decision trees over named values. A set of decisions is the bits of an integer."""

import math
from collections.abc import Hashable, Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from thinkaloud.methods.procedures.syntax import (
    Above,
    Constant,
    Equal,
    Reading,
    Sum,
    Value,
)

_DEEPEST, _SHALLOW = 16, 4  # levels, before and after the work runs out
_MOST_WORK = 800_000  # about microseconds, but counted, so that equal runs give equal programs
_PATIENCE = 2  # branches in a row that explain little, as the first of an exclusive or does
_MOST_SEARCHED = 24  # numbers, for a threshold at each branch
_MOST_VALUES = 64  # of a category, that are each tested for
_MOST_PAIRED = 12  # values that are compared with each other
_MOST_SUMMED, _LARGEST_SUMMED = 6, 32
_FEW_TESTS = 4  # among so many, the smallest tree is searched for
_BRANCH_NATS = 6.0  # what a branch must explain, where decisions may be mistakes

type Test = Equal | Above
type Variables = Mapping[Value, np.ndarray]
"""A column for each: bool, object for categories, int for ordered ones, or float for numbers."""
type Outcomes = Mapping[Any, int]
"""The decisions that had each outcome."""


class Branch(NamedTuple):
    test: Test
    then: Tree
    otherwise: Tree


type Tree = Branch | Hashable


def bits(flags: np.ndarray) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def members(decisions: int, count: int) -> np.ndarray:
    packed = np.frombuffer(decisions.to_bytes((count + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").astype(bool)


def within(outcomes: Outcomes, decisions: int) -> dict[Any, int]:
    return {outcome: both for outcome, own in outcomes.items() if (both := own & decisions)}


def subtrees(tree: Tree) -> Iterator[Tree]:
    yield tree
    if isinstance(tree, Branch):
        yield from subtrees(tree.then)
        yield from subtrees(tree.otherwise)


def branches(tree: Tree) -> list[Branch]:
    return [each for each in subtrees(tree) if isinstance(each, Branch)]


class Rules:
    """Fits trees to any subset of one procedure's decisions."""

    def __init__(self, variables: Variables, count: int) -> None:
        varying = {value: each for value, each in variables.items() if (each != each[0]).any()}
        self.count, self._columns = count, varying | _sums(varying)
        self.tests: dict[Test, int] = {}  # the simplest come first
        self._seen, self._work = {0, (1 << count) - 1}, 0.0
        for test in _plain_tests(self._columns):
            self.add(test, self._holds(test))
        self._searched = [value for value, each in self._columns.items() if _has_order(value, each)]

    @property
    def exhausted(self) -> bool:
        """Whether so much has been tried that the decisions can't be a small program's."""
        return self._work > _MOST_WORK

    def add(self, test: Test, holds: np.ndarray) -> None:
        if (decisions := bits(holds)) not in self._seen:
            self._seen |= {decisions, bits(~holds)}
            self.tests[test] = decisions

    def narrow(self, trees: list[Tree]) -> None:
        """From now on, use only these trees' tests, and flags. That makes fitting quick."""
        used = {branch.test for tree in trees for branch in branches(tree)}
        flags = [test for test in self.tests if test.right == Constant(True)][:_MOST_PAIRED]
        self.tests = {test: each for test, each in self.tests.items() if test in {*used, *flags}}
        self._searched, self._seen = [], {0, (1 << self.count) - 1, *self.tests.values()}

    def fit(self, outcomes: Outcomes, exact: bool, thorough: bool = False) -> Tree:
        """A tree with no mistakes, if `exact`; otherwise only the branches that pay their way."""
        return self._grow(outcomes, exact, thorough)[0]

    def right(self, tree: Tree, outcomes: Outcomes, decisions: int) -> int:
        """Those of the decisions that the tree makes as they were made."""
        if not isinstance(tree, Branch):
            return decisions & outcomes.get(tree, 0)
        then = self.right(tree.then, outcomes, decisions & self.tests[tree.test])
        return then | self.right(tree.otherwise, outcomes, decisions & ~self.tests[tree.test])

    def _grow(
        self, outcomes: Outcomes, exact: bool, thorough: bool, depth: int = 0, weak: int = 0
    ) -> tuple[Tree, float]:
        totals = [each.bit_count() for each in outcomes.values()]
        best = list(outcomes)[totals.index(max(totals))], _nats(totals)
        price = 0.001 if exact else _BRANCH_NATS
        if depth >= (_SHALLOW if self.exhausted else _DEEPEST) or best[1] <= price:
            return best
        self._work += len(self.tests) * (len(totals) + 3)
        self._add_thresholds(outcomes)
        left = {}
        for test, holds in self.tests.items():
            inside = [(each & holds).bit_count() for each in outcomes.values()]
            if any(inside) and inside != totals:
                outside = [total - part for total, part in zip(totals, inside, strict=True)]
                left[test] = round(_nats(inside) + _nats(outside), 6)
        tried = _FEW_TESTS if thorough and len(left) <= _FEW_TESTS else 1 + (thorough and not depth)
        for test in sorted(left, key=left.__getitem__)[:tried]:
            in_a_row = 0 if exact or _nats(totals) - left[test] > price else weak + 1
            if in_a_row > _PATIENCE:
                break
            (then, first), (otherwise, second) = (
                self._grow(within(outcomes, side), exact, thorough, depth + 1, in_a_row)
                for side in (self.tests[test], ~self.tests[test])
            )
            if then != otherwise and (cost := first + second + price) < best[1] - 1e-9:
                best = Branch(test, then, otherwise), cost
        return best

    def _holds(self, test: Test) -> np.ndarray:
        left, right = self._columns[test.left], test.right
        other = right.value if isinstance(right, Constant) else self._columns[right] if right else 0
        return left == other if isinstance(test, Equal) else left > other + test.offset

    def _add_thresholds(self, outcomes: Outcomes) -> None:
        """The best few cuts of a number, for these decisions."""
        if not self._searched:
            return
        hot = np.stack([members(each, self.count) for each in outcomes.values()], 1)
        hot = hot[rows := hot.any(1)]
        cuts: list[tuple[float, Value, float, float]] = []
        for value in self._promising(rows, hot):
            self._work += 100 + hot.size / 20 + len(hot) / 10
            column = self._columns[value][rows]
            order = column.argsort()
            if len(ends := np.flatnonzero(np.diff(column[order]))):
                left = _entropy(hot[order].cumsum(0)[ends], hot.sum(0))
                end = ends[left.argmin()]
                low, high = column[order[end : end + 2]].tolist()
                cuts.append((left.min().round(6), value, low, high))
        for _, value, low, high in sorted(cuts, key=lambda cut: cut[0])[:2]:
            column = self._columns[value]
            offset = _roundest(low, high, column) if column.dtype.kind == "f" else low
            self.add(test := Above(value, offset=offset), self._holds(test))

    def _promising(self, rows: np.ndarray, hot: np.ndarray) -> list[Value]:
        """Of very many numbers, those whose means differ most between the outcomes."""
        if len(self._searched) <= _MOST_SEARCHED:
            return self._searched
        self._work += len(self._searched) * (10 + len(hot) / 50)
        numbers = np.array([self._columns[each][rows] for each in self._searched], float)
        numbers -= numbers.mean(1, keepdims=True)
        between = ((numbers @ hot) ** 2 / hot.sum(0).clip(1)).sum(1)
        shares = between / (numbers**2).sum(1).clip(1e-300)
        return [self._searched[at] for at in sorted(np.argsort(-shares)[:_MOST_SEARCHED])]


def is_whole(column: np.ndarray) -> bool:
    return column.dtype.kind in "if" and bool((column % 1 == 0).all())


def _has_order(value: Value, column: np.ndarray) -> bool:
    return column.dtype.kind in "if" and not (isinstance(value, Sum) and value.modulus)


def _sums(variables: Variables) -> dict[Value, np.ndarray]:
    """Of two digits, and maybe a third or a flag; and each sum's last digit."""
    flags = [value for value, column in variables.items() if column.dtype == bool]
    digits = [
        value
        for value, column in variables.items()
        if is_whole(column) and 0 <= column.min() < column.max() < _LARGEST_SUMMED
    ]
    sums: dict[Value, np.ndarray] = {}
    for count in (2, 3):
        for terms in combinations([*digits, *flags][:_MOST_SUMMED], count):
            if terms[1] in digits:
                parts = np.array([variables[each] for each in terms], int)
                sums[Sum(terms)] = parts.sum(0)
                base = int(parts.max()) + 1
                sums[Sum(terms, base)] = parts.sum(0) % base
    return sums


def _plain_tests(columns: Variables) -> Iterator[Test]:
    """All but thresholds. Networks' readings come last, so a name is preferred to them."""

    def each_value(value: Value) -> Iterator[Test]:
        options = sorted(set(columns[value].tolist()), key=lambda each: (len(str(each)), str(each)))
        return (Equal(value, Constant(option)) for option in options[:_MOST_VALUES])

    named = {v: each for v, each in columns.items() if not isinstance(v, Sum | Reading)}
    yield from (Equal(v, Constant(True)) for v, column in named.items() if column.dtype == bool)
    for value in (value for value, column in named.items() if column.dtype.kind in "Oi"):
        yield from each_value(value)
    for kinds in ("if", "O"):
        alike = [value for value, column in named.items() if column.dtype.kind in kinds]
        for first, second in combinations(alike[:_MOST_PAIRED], 2):
            yield from (Above(first, second), Above(second, first)) if kinds == "if" else ()
            yield Equal(first, second)
    for other, column in columns.items():
        if other not in named and not _has_order(other, column):
            yield from each_value(other)


def _roundest(low: float, high: float, column: np.ndarray) -> float:
    """A number between two readings, or near them where it would take digits that identify them."""
    spread = np.ptp(np.quantile(np.unique(column), [0.25, 0.75]))
    decimals = 2 - math.floor(math.log10(spread or 1))
    middle, unit = (low + high) / 2, 10.0**-decimals
    candidates = (round(middle, digits) + 0.0 for digits in range(decimals - 9, decimals + 1))
    near = round((middle // unit + 0.5) * unit, decimals + 1)
    return next((each for each in candidates if low < each < high), near)


def _nats(counts: list[int]) -> float:
    total = sum(counts)
    return sum(count * math.log(total / count) for count in counts if count)


def _entropy(inside: np.ndarray, total: np.ndarray) -> np.ndarray:
    """What each split leaves, in nats. `inside` counts the outcomes on one side."""
    sides = np.stack([inside, total - inside])
    return (sides * np.log(sides.sum(2, keepdims=True).clip(1) / sides.clip(1))).sum((0, 2))
