"""The learned procedures as pseudo-code: a rule fitted to each one's decisions."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import torch

from thinkaloud.core.episode import Episode
from thinkaloud.core.program import ProcedureText, Program
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.spaces import Columns, Field, Kind
from thinkaloud.core.task import Task
from thinkaloud.methods.procedures.features import PLAIN, is_ordered
from thinkaloud.methods.procedures.machine import Machine
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.policy import ProcedurePolicy
from thinkaloud.methods.procedures.rules import OWN, Variables, apply_rule, fit_rule, write_rule
from thinkaloud.methods.procedures.transitions import Op
from thinkaloud.rollout.loop import roll_out

CHECKED_EVERY = 4  # episodes; these aren't used for fitting, and agreement is measured on them
TRAINING_STEPS = 4000  # that a stored program comes from
NEW_EPISODES, NEW_STEPS = 200, 500
_ROWS_AT_ONCE = 256


def read_program(model: ProcedureModel, task: Task | None) -> Program | None:
    """From new episodes where the task is itself a program, and otherwise as it was stored."""
    if task is None or not task.exact_traces or task.spaces != model.spaces:
        return model.program
    seeds = episode_seeds(Split.PRACTICE, 0, NEW_EPISODES)
    episodes = list(roll_out(task, ProcedurePolicy(model), seeds, step_limit=NEW_STEPS))
    shown = [_numbers_shown(task, episode) for episode in episodes]
    return _fit_to_observations(model, [each.observations for each in episodes], shown)


def fit_to_episodes(model: ProcedureModel, episodes: Iterable[Episode]) -> Program:
    """From the start of each of the first episodes."""
    taken, room = [], TRAINING_STEPS
    for episode in episodes:
        if steps := min(model.reader.count_steps(episode), TRAINING_STEPS // CHECKED_EVERY, room):
            taken.append(episode.observed(steps))
        if not (room := room - steps):
            break
    return _fit_to_observations(model, taken, [{}] * len(taken))


def _numbers_shown(task: Task, episode: Episode) -> Columns:
    """The number that each image shows, where the task can tell."""
    if task.image_values is None:
        return {}
    with task.make_env() as env:
        env.reset(seed=episode.seed)
        shown = [task.image_values(env)]
        for action in episode.actions:
            env.step(task.spaces.action.decode(action))
            shown.append(task.image_values(env))
    return {name: np.array([each[name] for each in shown]) for name in shown[0]}


@torch.no_grad()
def _fit_to_observations(
    model: ProcedureModel, episodes: Sequence[Columns], shown: Sequence[Columns]
) -> Program:
    seen, readings = (
        {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
        for parts in (episodes, shown)
    )
    owners = np.repeat(range(len(episodes)), [len(next(iter(e.values()))) for e in episodes])
    spans = [slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(owners), _ROWS_AT_ONCE)]
    chunks = (model.collate({k: v[span] for k, v in seen.items()}) for span in spans)
    features = torch.cat([model.features(chunk) for chunk in chunks])
    readings |= {f.name: seen[f.name] for f in model.spaces.observation if f.kind in PLAIN}
    return fit_program(model, features, readings, owners)


@torch.no_grad()
def fit_program(
    model: ProcedureModel, features: torch.Tensor, readings: Columns, owners: np.ndarray
) -> Program:
    """From steps of the episodes numbered in `owners`. Rules may name the fields in `readings`."""
    machine, fields, last = model.machine, model.spaces.observation, owners.max()
    states = list(map(ProcedurePolicy(model).start, range(last + 1)))
    tables = (model.networks(part)[0][0].T for part in features.split(_ROWS_AT_ONCE))
    rows = enumerate(row for table in tables for row in table.cpu().numpy())
    decisions = [(t, move) for t, row in rows for move in states[owners[t]].advance(machine, row)]
    steps, moves = np.transpose(decisions)
    variables = {f.name: _variables(f, readings[f.name]) for f in fields if f.name in readings}
    checked = owners[steps] % CHECKED_EVERY == min(CHECKED_EVERY - 1, last)
    fitted = ~checked if last else checked
    texts, agrees = [], np.zeros(len(moves), bool)
    for number, (name, procedure) in enumerate(machine.graph.items()):
        own = machine.places[moves, 0] == number
        seen = [field.name for field in fields] if procedure.sees is None else procedure.sees
        observed = {k: v[steps[own]] for field in seen for k, v in variables.get(field, {}).items()}
        table = _own_state(machine, number, moves[own])
        table |= {f"observed {k}" if k in OWN else k: v for k, v in observed.items()}
        outcomes = _outcomes(machine, moves[own], table)
        body = ["...  # never called"]
        if fitted[own].any():
            rule = fit_rule({k: v[fitted[own]] for k, v in table.items()}, outcomes[fitted[own]])
            agrees[own], body = apply_rule(rule, table) == outcomes, write_rule(rule)
        notes = [f"counter wraps at {procedure.counter}"] if procedure.loops else []
        if unnamed := [field for field in seen if field not in variables]:
            notes.append(f"also sees {', '.join(unnamed)}, which rules can't name")
        head = f"def {name or 'main'}({'argument' * bool(procedure.arguments)}):"
        text = "\n    ".join([head + f"  # {'; '.join(notes)}" * bool(notes), *body])
        hits = agrees[own & checked]
        agreement = float(hits.mean()) if len(hits) else None
        texts.append(ProcedureText(name or "main", text, agreement, len(hits)))
    count, differing = (len({*owners[steps[each]]}) for each in (checked, checked & ~agrees))
    whole, hits = "\n\n".join(each.text for each in texts), agrees[checked]
    return Program(whole, float(hits.mean()), len(hits), 1 - differing / count, count, texts)


def _variables(field: Field, readings: np.ndarray) -> Variables:
    columns = readings.reshape(len(readings), -1).T
    if field.kind not in PLAIN:  # the task says what it shows
        return {field.name: columns[0]}
    names = field.columns or field.parts or (field.element_names if field.shape else [field.name])
    if field.kind is Kind.NUMBER:
        return dict(zip(names, columns.astype(float), strict=True))
    variables = {}
    for element, (name, column) in enumerate(zip(names, columns, strict=True)):
        labels = field.labels[element] if field.labels else range(field.sizes[element])
        kind = bool if set(labels) <= {0, 1} else int if is_ordered(field) else str
        variables[name] = np.array(labels, object).astype(kind)[column.astype(int)]
    return variables


def _own_state(machine: Machine, number: int, moves: np.ndarray) -> dict[str, np.ndarray]:
    procedure = machine.procedures[number]
    arguments, counters, lasts = np.array(machine.situations[number])[machine.places[moves, 2]].T
    table = {"counter": counters}
    if procedure.arguments:
        numeric = all(re.fullmatch(r"-?\d{1,15}", each) for each in procedure.arguments)
        table["argument"] = np.array(procedure.arguments, int if numeric else str)[arguments]
    if procedure.recalls:
        names = [operation.name for operation in machine.operations[number]]
        table["last"] = np.array([*names, "nothing"])[lasts]
    return table


def _outcomes(machine: Machine, moves: np.ndarray, table: Variables) -> np.ndarray:
    """Each move as a statement. An argument that is mostly some variable's value is named so."""
    operations = [machine.move_operations[move] for move in moves]
    passed = np.array([each.passed or "" for each in operations], object)
    if (passing := passed != "").any():
        texts = {k: np.char.mod("%g" if v.dtype == float else "%s", v) for k, v in table.items()}
        source = max(texts, key=lambda name: (texts[name] == passed).sum())
        if (same := texts[source] == passed).sum() > 0.75 * passing.sum():
            passed[same] = source
    pairs = zip(operations, passed, strict=True)
    return np.array([each.name + f"({text})" * (each.op is Op.CALL) for each, text in pairs], str)
