"""Finding a procedure's places in its code, by merging the states of a prefix tree.

Each history of calls and actions starts as a state of its own. Two are merged where they, and all
that follows them, never decide differently on the same tests. That is what turns repetition into
loops. It is the red-blue scheme of Lang, Pearlmutter and Price, with trees for the transitions.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from thinkaloud.methods.procedures.synthesis.rules import Rules, branches

MOST_STATES = 40
_MOST_WORK = 10_000  # branches fitted, beyond which the decisions aren't a small program's


class _Edge(NamedTuple):
    target: int
    decisions: int  # as bits
    cases: int  # as bits: the combinations of tests' results on which they were made


type _State = dict[Any, _Edge]  # by outcome
type Transition = Callable[[Any, Any], Any]
"""(state, outcome) -> the next state. The first is 0."""


class StateMerger:
    def __init__(
        self, rules: Rules, runs: Sequence[range], outcomes: Sequence[Any], cases: Sequence[Any]
    ) -> None:
        """`runs` gives each invocation's decisions. One whose case is None is no evidence."""
        self._tree: list[_State] = [{}]
        for run in runs:
            state = self._tree[0]
            for decision in run:
                if (outcome := outcomes[decision]) not in state:
                    state[outcome] = _Edge(len(self._tree), 0, 0)
                    self._tree.append({})
                target, decisions, seen = state[outcome]
                if (case := cases[decision]) is not None:
                    state[outcome] = _Edge(target, decisions | 1 << decision, seen | 1 << case)
                state = self._tree[target]

        self._rules, self._fitted, self._work = rules, dict[frozenset[int], int](), 0

    def merge(self, slack: int) -> Transition | None:
        """A merge may add `slack` more branches than it saves. None if no small automaton fits."""
        states, kept = list(map(dict, self._tree)), [0]
        if self._rules.exhausted or any(map(_conflicts, states)):
            return None
        while waiting := [
            (parent, outcome)
            for parent in kept
            for outcome, edge in states[parent].items()
            if edge.target not in kept
        ]:
            # The best known first, so that the doubtful have more to be compared with.
            parent, outcome = max(waiting, key=lambda at: _weight(states[states[at[0]][at[1]][0]]))
            edge, options = states[parent][outcome], []
            own = self._branches(states[edge.target])
            for other in kept:
                changed = {parent: states[parent] | {outcome: edge._replace(target=other)}}
                if (evidence := _fold(states, changed, other, edge.target)) is not None:
                    added = sum(
                        self._branches(changed[each]) - self._branches(states[each])
                        for each in kept
                        if each in changed
                    )
                    usual = sum(states[each].get(outcome, edge).target == other for each in kept)
                    if added <= own + slack:
                        options.append(((-added, evidence, usual), changed))
            if options:
                for number, state in max(options, key=lambda option: option[0])[1].items():
                    states[number] = state
            else:
                kept.append(edge.target)
            if len(kept) > MOST_STATES or self._work > _MOST_WORK or self._rules.exhausted:
                return None
        return lambda state, outcome: states[state][outcome].target

    def _branches(self, state: _State) -> int:
        """Of a tree that makes its decisions."""
        if len(outcomes := frozenset(edge.decisions for edge in state.values()) - {0}) < 2:
            return 0
        if outcomes not in self._fitted:
            tree = self._rules.fit(dict(enumerate(sorted(outcomes))), exact=True)
            self._fitted[outcomes] = len(branches(tree))
            self._work += self._fitted[outcomes]
        return self._fitted[outcomes]


def _weight(state: _State) -> int:
    return sum(edge.decisions.bit_count() for edge in state.values())


def _conflicts(state: _State) -> bool:
    seen = 0
    for edge in state.values():
        if seen & edge.cases:
            return True
        seen |= edge.cases
    return False


def _fold(states: list[_State], changed: dict[int, _State], into: int, branch: int) -> int | None:
    """Fold a branch of the tree into a state, in `changed`. Gives the cases that agreed."""
    pairs, evidence = [(into, branch)], 0
    while pairs:
        into, branch = pairs.pop()
        state = changed[into] = dict(changed.get(into) or states[into])
        for outcome, theirs in states[branch].items():
            if ours := state.get(outcome):
                evidence += (ours.cases & theirs.cases).bit_count()
                pairs.append((ours.target, theirs.target))
                theirs = _Edge(
                    ours.target, ours.decisions | theirs.decisions, ours.cases | theirs.cases
                )
            state[outcome] = theirs
        if _conflicts(state):
            return None
    return evidence
