"""Writing learned procedures as Python.

steps, decisions       each procedure's decisions, in the likeliest executions of some traces
rules, merging         a small automaton that makes them, with a decision tree at each state
structuring, tidying   its loops and branches
fitting                the shortest of those functions
source, readings       the module's text, and the networks that it calls
checking               how often it agrees
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.files import atomic_write, require_unused
from thinkaloud.core.program import Program
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.spaces import Columns, Kind
from thinkaloud.core.task import Task
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.syntax import Call, Function, Functions, size
from thinkaloud.methods.procedures.synthesis.checking import check
from thinkaloud.methods.procedures.synthesis.decisions import ProgramFitter
from thinkaloud.methods.procedures.synthesis.fitting import LINE_NATS, Fit
from thinkaloud.methods.procedures.synthesis.readings import ReadingNetwork
from thinkaloud.methods.procedures.synthesis.source import Source
from thinkaloud.methods.procedures.synthesis.steps import (
    Derivation,
    explain,
    greedy_moves,
    starts_of,
    watch,
)
from thinkaloud.methods.procedures.synthesis.tidying import tidy_calls
from thinkaloud.rollout.loop import roll_out

FITTED_EPISODES, FITTED_STEPS, STEPS_OF_EACH = 200, 8000, 1000
CHECKED_EVERY = 4  # episodes, which a draft isn't fitted to
NEW_EPISODES = 50
_MOST_FEATURES = 4_000_000  # over all the fitted steps


@torch.no_grad()
def read_program(
    model: ProcedureModel,
    task: Task | None,
    episodes: Iterable[Episode] | None = None,
    out: Path | None = None,
) -> Program:
    """Checked on the episodes, or else on new ones where the task is a program, or as stored."""
    checked_on, program = "given episodes", model.program
    if program is None or not model.functions:
        raise UserError("This run holds no program. Train on from it, with --init and --updates 1.")
    is_program = episodes is None and task and task.exact_traces and task.spaces == model.spaces
    if task and is_program and (teacher := task.clean_teacher()):
        seeds, checked_on = episode_seeds(Split.TEST, 0, NEW_EPISODES), "new episodes"
        episodes = roll_out(task, teacher, seeds)
    if episodes is not None:
        executions = (watch(model, each) for each in episodes if model.reader.count_steps(each))
        program = check(model, Source(model.machine, model.functions), executions, checked_on)
    return program if out is None else replace(program, files=_write(model, out))


@torch.no_grad()
def fit_to_episodes(
    model: ProcedureModel, episodes: Iterable[Episode]
) -> tuple[Functions, Program]:
    steps = min(FITTED_STEPS, 1 + _MOST_FEATURES // model.features.width)
    first = starts_of(model, islice(episodes, FITTED_EPISODES), min(STEPS_OF_EACH, steps), steps)
    was_training = model.training
    executions = explain(model.eval(), list(first))
    model.train(was_training)
    return _fit_and_check(model, executions)


@torch.no_grad()
def fit_to_features(
    model: ProcedureModel, features: torch.Tensor, plain: Columns, owners: np.ndarray
) -> tuple[Functions, Program]:
    """From steps without their actions, images or text, of the episodes numbered in `owners`."""
    columns = {
        each.name: plain[each.name].reshape(-1, *each.shape).astype(each.dtype)
        if each.name in plain
        else np.broadcast_to("" if each.kind is Kind.TEXT else 0, (len(owners), *each.shape))
        for each in model.spaces.observation
    }
    executions = []
    for rows in (np.flatnonzero(owners == each) for each in np.unique(owners)):
        seen = {name: values[rows[0] : rows[-1] + 1] for name, values in columns.items()}
        moves = greedy_moves(model, features[rows])
        executions.append(Derivation(seen, features[rows], greedy=moves, moves=moves))
    return _fit_and_check(model, executions)


def _fit_and_check(
    model: ProcedureModel, executions: list[Derivation]
) -> tuple[Functions, Program]:
    """A draft is checked on episodes that it hasn't seen. If it errs, it is fitted again to all."""
    checked = executions[CHECKED_EVERY - 1 :: CHECKED_EVERY]
    functions = _fit(model, [x for at, x in enumerate(executions, 1) if at % CHECKED_EVERY])
    checked_on = f"training episodes that it {"wasn't" if checked else 'was'} fitted to"
    program = check(model, Source(model.machine, functions), checked or executions, checked_on)
    if not checked or program.traces in (1, None):
        return functions, program
    if (whole := _fit(model, executions)) != functions:
        final = check(model, Source(model.machine, whole), checked[:1], "")
        checked_on = "training episodes, as a draft that wasn't fitted to them"
        program = replace(
            program, text=final.text, procedures=final.procedures, checked_on=checked_on
        )
    return whole, program


def _fit(model: ProcedureModel, executions: Sequence[Derivation]) -> Functions:
    def written(fits: dict[int, Fit]) -> Functions:
        return tidy_calls(tuple(Function(at, each.body) for at, each in fits.items()))

    def nats(fits: dict[int, Fit]) -> float:
        return LINE_NATS * size(written(fits)) + sum(each.noise for each in fits.values())

    fitter, is_tree = ProgramFitter(model, executions), model.spec.get("is_tree")
    # Without counters, a label can't say whether a procedure went on or was called again.
    joined = set() if model.spec["heeds_counters"] or is_tree else {*range(len(model.spans))}
    for procedure in sorted(joined - {0}):
        joined = min(joined, joined - {procedure}, key=lambda each: nats(fitter.fit(each)))
    fits = fitter.fit(joined)
    # A callee may know better than its caller that there is nothing to do.
    if any(each.noise for each in fits.values()):
        fits = min(fits, fitter.fit(joined, idle=True), key=nats)
    # A tree's procedures mean nothing to the user, and others may have been inferred wrongly.
    if len(fits) > 1 and (is_tree or any(each.noise for each in fits.values())):
        flat = fitter.fit_flat()
        if (is_tree or not flat.noise) and flat.nats < nats(fits):
            fits = {0: flat}
    match functions := written(fits):
        case Function(_, (Call(_, None),)), *_ if not model.machine.names[0]:
            return functions[1:]  # an unnamed root that only starts a procedure says nothing
    return functions


def _write(model: ProcedureModel, out: Path) -> list[str]:
    if not model.machine.names_actions:
        raise UserError(
            "Only a program with up to 32 discrete actions can be written as a file. This one's "
            "actions are values that its networks choose."
        )
    source = Source(model.machine, model.functions)
    networks = {each: out.with_suffix(f".{name}.onnx") for each, name in source.readings.items()}
    for path in (out, *networks.values()):
        require_unused(path)
    out.parent.mkdir(parents=True, exist_ok=True)
    for reading, path in networks.items():
        ReadingNetwork(model, reading).write(path)
    with atomic_write(out) as scratch:
        scratch.write_text(source.module(), "utf-8")
    return [str(each) for each in (out, *networks.values())]
