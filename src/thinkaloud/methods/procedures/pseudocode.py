"""The learned procedures as pseudo-code: a rule fitted to each one's decisions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from thinkaloud.core.spaces import Field, Kind
from thinkaloud.methods.procedures.examples import Example
from thinkaloud.methods.procedures.executor import Executor
from thinkaloud.methods.procedures.machine import Machine, Operation
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.rules import apply_rule, fit_rule, write_rule
from thinkaloud.methods.procedures.senses import PLAIN, is_ordered
from thinkaloud.methods.procedures.transitions import NONE, Op

CHECKED_EVERY = 4  # episodes; these aren't used for fitting, and agreement is measured on them


class Listing(NamedTuple):
    name: str
    lines: list[str]
    agreed: int
    decisions: int  # that were checked


class Reading(NamedTuple):
    listings: list[Listing]
    episodes_agreed: int  # those in which the text makes every decision as the networks do
    episodes: int


def read_program(model: ProcedureModel, examples: Sequence[Example]) -> Reading:
    machine = model.machine
    episodes, steps, moves = _watch(model, examples)
    variables = {
        field.name: _variables(field, np.concatenate([e.readings[field.name] for e in examples]))
        for field in model.spaces.observation
        if field.name in examples[0].readings
    }
    checked = episodes % CHECKED_EVERY == min(CHECKED_EVERY, len(examples)) - 1
    fitted = ~checked if len(examples) > 1 else checked
    listings, agrees = [], np.zeros(len(moves), bool)
    for number, (name, procedure) in enumerate(machine.graph.items()):
        own = machine.places[moves, 0] == number
        seen = (
            [f.name for f in model.spaces.observation] if procedure.sees is None else procedure.sees
        )
        observed = {k: v[steps[own]] for field in seen for k, v in variables.get(field, {}).items()}
        table = _own_state(machine, number, moves[own])
        table |= {f"observed {k}" if k in table else k: v for k, v in observed.items()}
        outcomes = _outcomes(machine, moves[own], table)
        body = ["...  # never called"]
        if fitted[own].any():
            rule = fit_rule({k: v[fitted[own]] for k, v in table.items()}, outcomes[fitted[own]])
            agrees[own], body = apply_rule(rule, table) == outcomes, write_rule(rule)
        notes = [f"counter wraps at {procedure.counter}"] if procedure.loops else []
        if unnamed := [field for field in seen if field not in variables]:
            notes.append(f"also sees {', '.join(unnamed)}, which rules can't name")
        head = f"def {name or 'main'}({'argument' * bool(procedure.arguments)}):"
        lines = [head + f"  # {'; '.join(notes)}" * bool(notes), *(f"    {line}" for line in body)]
        counted = own & checked
        listings.append(
            Listing(name or "main", lines, int(agrees[counted].sum()), int(counted.sum()))
        )
    count, differing = (len(np.unique(episodes[rows])) for rows in (checked, checked & ~agrees))
    return Reading(listings, count - differing, count)


def _watch(model: ProcedureModel, examples: Sequence[Example]) -> np.ndarray:
    """Each decision of the networks: its episode, its step among all examples', and its move."""
    executor = Executor(model)
    threads = [executor.start(0) for _ in examples]
    lengths = [len(example.features) for example in examples]
    starts, decisions = np.cumsum([0, *lengths]), []
    for step in range(max(lengths)):
        lanes = [at for at, length in enumerate(lengths) if step < length and threads[at].depth > 0]
        if lanes:
            features = torch.stack([examples[lane].features[step] for lane in lanes])
            executor.step([threads[lane] for lane in lanes], features)
            decisions += [
                (at, starts[at] + step, move) for at in lanes for move in threads[at].moves
            ]
    return np.transpose(decisions)


def _variables(field: Field, readings: np.ndarray) -> dict[str, np.ndarray]:
    columns = readings.reshape(len(readings), -1).T.astype(float)
    if field.kind not in PLAIN:  # the task says what it shows
        return {field.name: columns[0]}
    names = field.columns or field.parts or (field.element_names if field.shape else [field.name])
    variables = {}
    for element, (name, column) in enumerate(zip(names, columns, strict=True)):
        if field.kind is Kind.CATEGORY:
            labels = field.labels[element] if field.labels else range(field.sizes[element])
            column = np.array(labels, object)[column.astype(int)]
            if set(labels) <= {0, 1}:
                column = column.astype(bool)
            else:
                column = column.astype(float if is_ordered(field) else str)
        variables[name] = column
    return variables


def _own_state(machine: Machine, number: int, moves: np.ndarray) -> dict[str, np.ndarray]:
    procedure = machine.procedures[number]
    arguments, counters, lasts = np.array(machine.situations[number])[machine.places[moves, 2]].T
    table = {"counter": counters.astype(float)}
    if procedure.arguments:
        numeric = all(argument.lstrip("-").isdecimal() for argument in procedure.arguments)
        table["argument"] = np.array(procedure.arguments, float if numeric else str)[arguments]
    if procedure.recalls:
        names = [_target(machine, operation) for operation in machine.operations[number]]
        table["last"] = np.array([*names, "nothing"])[lasts]
    return table


def _target(machine: Machine, operation: Operation) -> str:
    if operation.op is Op.RETURN:
        return "return"
    return (machine.names if operation.op is Op.CALL else machine.symbols)[operation.target]


def _outcomes(machine: Machine, moves: np.ndarray, table: dict[str, np.ndarray]) -> np.ndarray:
    """Each move as a statement. An argument that is mostly some variable's value is named so."""
    operations = [machine.move_operations[move] for move in moves]
    passed = np.array(
        ["" if at == NONE else machine.procedures[to].arguments[at] for _, to, at in operations],
        object,
    )
    if (passing := passed != "").any():
        texts = {
            name: np.char.mod("%g", column) if column.dtype.kind == "f" else column.astype(str)
            for name, column in table.items()
        }
        source = max(texts, key=lambda name: (texts[name] == passed).sum())
        if (same := texts[source] == passed).sum() > 0.75 * passing.sum():
            passed[same] = source
    statements = [
        _target(machine, operation) + (f"({argument})" if operation.op is Op.CALL else "")
        for operation, argument in zip(operations, passed, strict=True)
    ]
    return np.array(statements, str)
