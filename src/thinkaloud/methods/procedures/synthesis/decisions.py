"""Executions, sorted into each procedure's decisions and the values that those may rest on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, pairwise, takewhile
from typing import Any, NamedTuple

import numpy as np
import torch

from thinkaloud.acting.machine import Machine, Operation
from thinkaloud.acting.transitions import NONE, Op
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.methods.procedures.features import PLAIN, is_ordered
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.syntax import (
    ARGUMENT,
    RETURN,
    Act,
    Call,
    Constant,
    Element,
    Reading,
    Value,
    walk,
)
from thinkaloud.methods.procedures.synthesis.fitting import Decisions, Fit, fit_function
from thinkaloud.methods.procedures.synthesis.readings import (
    ReadingNetwork,
    answers,
    argument_values,
    encoded_fields,
    seen_fields,
)
from thinkaloud.methods.procedures.synthesis.steps import Derivation

_MOST_READINGS = 4  # of a procedure's commonest situations
_ALIKE = 0.95  # readings that agree so often are one
_MOSTLY = 0.75
# Text is a category if it has so few values, each in so many episodes.
_MOST_TEXTS, _FEWEST_EPISODES = 16, 3


class _Decision(NamedTuple):
    step: int
    operation: Operation
    situation: tuple[int, ...]  # its procedure, argument, counter and last


@dataclass
class _Activation:
    procedure: int
    made: list[_Decision] = field(default_factory=list)
    start: tuple[int, ...] | None = None  # the situation after the last of them
    calling: _Decision | None = None  # a call that has led to no action yet
    returned: _Activation | None = None  # the last callee that acted


class ProgramFitter:
    def __init__(self, model: ProcedureModel, executions: Sequence[Derivation]) -> None:
        self._model, self._machine = model, model.machine
        self._features = torch.cat([each.features for each in executions])
        self._elements: dict[Element, np.ndarray] = {}
        for at, each in enumerate(model.spaces.observation):
            if each.kind in PLAIN:
                rows = np.concatenate([e.observations[each.name] for e in executions])
                columns = enumerate(rows.reshape(len(rows), -1).T)
                self._elements |= {Element(at, i): _typed(each, i, column) for i, column in columns}
            elif each.kind is Kind.TEXT:
                texts = [[*map(plain, e.observations[each.name])] for e in executions]
                seen = Counter(text for own in texts for text in set(own))
                if 1 < len(seen) <= _MOST_TEXTS and min(seen.values()) >= _FEWEST_EPISODES:
                    self._elements[Element(at)] = np.array([*chain(*texts)], object)
        self._executions, self._fits = executions, dict[tuple, Fit]()

    def fit(self, joined: Collection[int] = (), idle: bool = False) -> dict[int, Fit]:
        """A function for the root, and for each procedure that comes to be called.

        Calls of a `joined` procedure, one straight after another, are taken as one. Calls that do
        nothing are kept only with `idle`, since a trace can't show where they were made.
        """
        invocations, fits = self._invocations(joined, idle), {}
        for procedure in (called := [0]):  # which grows
            fit = fits[procedure] = self._fit(procedure, invocations[procedure])
            callees = (each.procedure for each in walk(fit.body) if isinstance(each, Call))
            called += [each for each in dict.fromkeys(callees) if each not in called]
        return fits

    def fit_flat(self) -> Fit:
        """As if the root took every action itself."""
        return self._fit(0, self._invocations((), False)[NONE])

    def _fit(self, procedure: int, invocations: list[list[_Decision]]) -> Fit:
        key = procedure, *(tuple(each[:2] for each in made) for made in invocations)
        if key not in self._fits:
            self._fits[key] = fit_function(self._decisions(procedure, invocations))
        return self._fits[key]

    def _invocations(self, joined: Collection[int], idle: bool) -> dict[int, list[list[_Decision]]]:
        """By procedure; and under NONE, what each trace shows."""
        invocations: dict[int, list[list[_Decision]]] = defaultdict(list)
        step = 0
        for execution in self._executions:
            for procedure, made in self._follow(execution.moves, step, joined, idle):
                invocations[procedure].append(made)
            step += len(execution)
        return invocations

    def _follow(
        self, moves: list[int], step: int, joined: Collection[int], idle: bool
    ) -> Iterator[tuple[int, list[_Decision]]]:
        machine, stack, shown = self._machine, [_Activation(0)], list[_Decision]()
        yield from ((0, stack[0].made), (NONE, shown))
        for move, column in zip(moves, machine.places[moves, 2].tolist(), strict=True):
            frame, operation = stack[-1], machine.move_operations[move]
            frame.start = frame.start or (
                frame.procedure,
                *machine.situations[frame.procedure][column],
            )
            decision = _Decision(step, operation, frame.start)
            if operation.op is Op.RETURN and idle and frame.procedure and not frame.made:
                frame.calling = decision
                yield from _settle(stack)
                stack.pop()
            elif operation.op is Op.RETURN:
                stack.pop().made.append(decision)
                if not stack:
                    shown.append(decision)
                elif frame.made[1:]:
                    stack[-1].returned = frame
            elif operation.op is Op.ACT:
                frame.calling, step = decision, step + 1
                shown.append(decision)
                yield from _settle(stack)
            elif operation.target in joined and frame.returned and frame.made[-1][1] == operation:
                frame.returned.made.pop()
                frame.calling = None
                stack.append(frame.returned)
            else:
                frame.calling = decision
                stack.append(_Activation(operation.target))

    def _decisions(self, procedure: int, invocations: list[list[_Decision]]) -> Decisions:
        machine, invocations = self._machine, list(filter(None, invocations))
        if not invocations:
            return Decisions([], [], [], {})
        steps, operations, situations = zip(*(x for each in invocations for x in each), strict=True)
        rows, arguments = list(steps), np.array(situations)[:, 1]
        variables: dict[Value, np.ndarray] = {}
        if values := argument_values(machine, procedure):
            variables[ARGUMENT] = np.array(values, object if isinstance(values[0], str) else int)[
                arguments
            ]
        seen = seen_fields(machine, procedure)
        variables |= {x: column[rows] for x, column in self._elements.items() if x.field in seen}
        for reading in self._readings(procedure, situations):
            chosen = ReadingNetwork(self._model, reading).on_features(self._features[rows])
            own = chosen.cpu().numpy()[range(len(rows)), arguments * bool(values)]
            column = np.array([*answers(machine, reading).values()], object)[own]
            others = (each for value, each in variables.items() if isinstance(value, Reading))
            if all((column == each).mean() < _ALIKE for each in others):
                variables[reading] = column
        runs = [range(*each) for each in pairwise(accumulate(map(len, invocations), initial=0))]
        return Decisions(runs, _outcomes(machine, operations, variables), situations, variables)

    def _readings(self, procedure: int, situations: Sequence[tuple[int, ...]]) -> list[Reading]:
        machine = self._machine
        if all(Element(at) in self._elements for at in encoded_fields(machine, procedure)):
            return []
        common = Counter(each[2:] for each in situations if each[0] == procedure)
        callees = {x.target for x in machine.operations[procedure] if x.argument != NONE}
        return [
            Reading(procedure, counter, last, callee)
            for (counter, last), _ in common.most_common(_MOST_READINGS)
            for callee in (None, *sorted(callees))
        ]


def _settle(stack: list[_Activation]) -> Iterator[tuple[int, list[_Decision]]]:
    """Record the decisions that were waiting. Gives the invocations that they begin."""
    for frame in takewhile(lambda each: each.calling, reversed(stack)):
        if frame.procedure and not frame.made:
            yield frame.procedure, frame.made
        frame.made += filter(None, [frame.calling])
        frame.start = frame.calling = None


def plain(text: str) -> str:
    """As the written module's function of this name has it."""
    return " ".join(text.casefold().split())


def _typed(field: Field, element: int, column: np.ndarray) -> np.ndarray:
    if field.kind is Kind.NUMBER:
        return column.astype(bool if np.isin(column, (0, 1)).all() else float)
    labels = field.labels[element] if field.labels else range(field.sizes[element])
    kind = bool if set(labels) <= {0, 1} else int if is_ordered(field) else object
    return np.array(labels, object).astype(kind)[column.astype(int)]


def _outcomes(
    machine: Machine, operations: Sequence[Operation], variables: dict[Value, np.ndarray]
) -> list[Any]:
    """Each as a statement. An argument that is mostly some variable's value is written so."""
    outcomes: list[Any] = [
        Act(x.target) if x.op is Op.ACT else Call(x.target) if x.op is Op.CALL else RETURN
        for x in operations
    ]
    passing = defaultdict(list)
    for at, operation in enumerate(operations):
        if operation.argument != NONE:
            passing[operation.target].append(at)
    for callee, rows in passing.items():
        values = np.array(argument_values(machine, callee), object)
        passed = values[[operations[at].argument for at in rows]]
        same = {value: column[rows] == passed for value, column in variables.items()}
        source = max(same, key=lambda value: same[value].sum(), default=ARGUMENT)
        copied = bool(same) and len({*passed}) > 1 and same[source].mean() > _MOSTLY
        for number, (at, value) in enumerate(zip(rows, passed, strict=True)):
            given = source if copied and same[source][number] else Constant(value)
            outcomes[at] = Call(callee, given)
    return outcomes
