"""The shortest function that makes one procedure's decisions."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from thinkaloud.methods.procedures.syntax import COUNT, RETURN, Above, Block, size
from thinkaloud.methods.procedures.synthesis.merging import StateMerger, Transition
from thinkaloud.methods.procedures.synthesis.rules import (
    Branch,
    Outcomes,
    Rules,
    Tree,
    Variables,
    branches,
    is_whole,
    members,
    subtrees,
    within,
)
from thinkaloud.methods.procedures.synthesis.structuring import Edge, structure

LINE_NATS = 5.0
_NOISE_NATS = 50.0  # for any mistake at all, so that a rare branch is kept where none need be made
_SLACKS = 0, 1, 99  # how keen merging is
_MOST_POLISHED = 40  # steps in a flow
_LONG_REPEAT = 17  # calls and actions, from which a fixed number of them is counted
_MOST_FACTOR = 4


class Decisions(NamedTuple):
    """One procedure's, with those of an invocation together."""

    runs: Sequence[range]
    outcomes: Sequence[Any]  # an Act, a Call or RETURN
    situations: Sequence[Hashable]  # all that the network knew, besides the observation
    variables: Variables


class Fit(NamedTuple):
    body: Block
    noise: float = 0.0  # the length of its mistakes, in nats

    @property
    def nats(self) -> float:
        return LINE_NATS * size(self.body) + self.noise


def fit_function(decisions: Decisions) -> Fit:
    runs, outcomes, situations, variables = decisions
    if not outcomes:
        return Fit(())
    rules = Rules(variables, len(outcomes))
    lasts = [outcomes[at - 1] if at > run.start else 0 for run in runs for at in run]
    # What the tests can't explain even in the network's own situation is taken for noise.
    trees, explained = [], 0
    for keys in (situations, lasts):
        for group in takewhile(lambda _: not rules.exhausted, _grouped(keys, outcomes).values()):
            trees.append(tree := rules.fit(group, exact=False))
            explained |= rules.right(tree, group, -1) * (keys is situations)
    trees.append(rules.fit(_grouped([0] * len(outcomes), outcomes)[0], exact=False))
    rules.narrow(trees)
    for test, holds in _count_tests(decisions):
        rules.add(test, holds)

    results = [members(each, len(outcomes)) for each in rules.tests.values()]
    table = np.packbits([np.ones(len(outcomes), bool), *results], axis=0).T
    cases = np.unique(table, axis=0, return_inverse=True)[1].tolist()

    def merged(cases: Sequence[int | None], exact: bool) -> Iterator[_Flow]:
        merger = StateMerger(rules, runs, outcomes, cases)
        for slack in _SLACKS:
            if (transition := merger.merge(slack)) is None:
                return
            yield _Flow(rules, decisions, transition, exact)

    # One state, or one for each last outcome, needs no search, so these are fitted first.
    flows = [_Flow(rules, decisions, lambda *_: 0, False)]
    if not rules.exhausted:
        flows.append(_Flow(rules, decisions, lambda _, last: last, False))
    flows[:0] = merged(cases, True)
    if explained.bit_count() < len(outcomes) and all(each.fit().noise for each in flows):
        flows += merged(np.where(members(explained, len(outcomes)), cases, None), False)
    distinct = {each.fit().body: each for each in flows}.values()
    best = sorted(distinct, key=lambda each: each.fit().nats)[:3]
    return min((each.polished() for each in best), key=lambda fit: fit.nats)


def _grouped(keys: Iterable[Hashable], outcomes: Iterable[Any]) -> dict[Any, dict[Any, int]]:
    groups: dict[Any, dict[Any, int]] = defaultdict(lambda: defaultdict(int))
    for decision, (key, outcome) in enumerate(zip(keys, outcomes, strict=True)):
        groups[key][outcome] |= 1 << decision
    return groups


def _count_tests(decisions: Decisions) -> Iterator[tuple[Above, np.ndarray]]:
    """Bounds on the count, only where invocations' lengths show one. A few steps may follow it."""
    runs, outcomes, _, variables = decisions
    counts = np.concatenate([np.arange(len(run)) for run in runs])
    starts = np.arange(len(counts)) - counts
    ends = [run[-1] for run in runs if outcomes[run[-1]] == RETURN]
    bounds: list[tuple[Any, int, Any]] = []
    if ends and counts[ends].min() >= _LONG_REPEAT:
        bounds.append((None, 1, 0))
    for value, column in variables.items():
        if is_whole(column) and (column == column[starts]).all() and len({*column[ends]}) > 2:
            bounds += [(value, factor, factor * column) for factor in range(1, _MOST_FACTOR + 1)]
    for value, factor, bound in bounds:
        ((length, times),) = Counter((counts - bound)[ends].tolist()).most_common(1)
        for offset in (
            range(int(length) - 1, int(length) - 5, -1) if times > 0.9 * len(ends) else ()
        ):
            yield Above(COUNT, value, factor, offset), counts > bound + offset


class _Flow:
    """An automaton's states, with a tree fitted to each."""

    def __init__(
        self, rules: Rules, decisions: Decisions, transition: Transition, exact: bool
    ) -> None:
        before: list[Edge | None] = []
        made: list[Any] = []
        for run in decisions.runs:
            step = None
            for outcome in decisions.outcomes[run.start : run.stop]:
                before.append(step)
                step = Edge(outcome, transition(step.state if step else 0, outcome))
                made.append(RETURN if outcome == RETURN else step)
        self._rules, self._made = rules, _grouped([0] * len(made), made)[0]
        self._after = {step: sum(each.values()) for step, each in _grouped(before, made).items()}
        states = _grouped([step.state if step else 0 for step in before], made)
        trees = {state: rules.fit(each, exact, thorough=True) for state, each in states.items()}
        for state in sorted(states, key=lambda each: len(branches(trees[each]))):
            trees[state] = self._falling_through(state, states[state], trees, exact)
        self._flow: dict[Edge | None, Tree] = {None: trees[0]}
        self._flow |= {
            each: trees.get(each.state, trees[0]) for each in self._made if each != RETURN
        }
        right = [
            rules.right(self._flow[step], self._made, own) for step, own in self._after.items()
        ]
        self._right, self._body = sum(right), structure(self._flow)

    def fit(self) -> Fit:
        count, kinds = self._rules.count, len(self._made)
        wrong = count - self._right.bit_count()
        noise = wrong and _NOISE_NATS + wrong * (1 + math.log(count / wrong * max(1, kinds - 1)))
        return Fit(self._body, noise)

    def polished(self) -> Fit:
        """With each change that makes the text shorter, and keeps what was right."""
        shorter = len(self._flow) <= _MOST_POLISHED and not self._rules.exhausted
        while shorter:
            shorter, length = False, size(self._body)
            for flow in self._rerouted():
                if shorter := size(body := structure(flow)) < length:
                    self._flow, self._body = flow, body
                    break
        return self.fit()

    def _rerouted(self) -> Iterator[dict[Edge | None, Tree]]:
        """One step goes on from another node, or a tree goes on to one where it had returned."""
        flow = self._flow
        for node in dict.fromkeys(each for tree in flow.values() for each in subtrees(tree)):
            changes = [{step: node} for step in flow]
            for tree in dict.fromkeys(flow.values()):
                longer = _with(tree, RETURN, node)
                changes.append({step: longer for step in flow if flow[step] == tree})
            for change in changes:
                needed = self._right & sum(self._after.get(step, 0) for step in change)
                step, new = next(iter(change.items()))
                if new != flow[step] and 0 < needed == self._rules.right(new, self._made, needed):
                    yield flow | change

    def _falling_through(
        self, state: Any, outcomes: Outcomes, trees: dict[Any, Tree], exact: bool
    ) -> Tree:
        """Its tree, ending in another state's if that saves branches, as after a skipped `if`."""
        best, own = trees[state], sum(outcomes.values())
        fewest = len(branches(best))
        others = (each for key, tree in trees.items() if key != state for each in branches(tree))
        for node in dict.fromkeys(others) if fewest > 1 and len(trees) <= _MOST_POLISHED else ():
            if self._rules.exhausted:
                break
            shared = self._rules.right(node, self._made, own)
            if len(within(outcomes, shared)) > 1:
                tree = self._rules.fit({**within(outcomes, ~shared), None: shared}, exact, True)
                kept = (
                    not exact or self._rules.right(_with(tree, None, node), self._made, own) == own
                )
                if kept and len(branches(tree)) < fewest:
                    best, fewest = _with(tree, None, node), len(branches(tree))
        return best


def _with(tree: Tree, leaf: Tree, node: Tree) -> Tree:
    """The tree with a node in place of a leaf."""
    if isinstance(tree, Branch):
        return Branch(tree.test, _with(tree.then, leaf, node), _with(tree.otherwise, leaf, node))
    return node if tree == leaf else tree
