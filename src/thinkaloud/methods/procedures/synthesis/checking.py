"""Running a written program beside the networks and the recorded actions."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

import numpy as np

from thinkaloud.acting.transitions import NONE
from thinkaloud.core.program import ProcedureText, Program
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.synthesis.readings import ReadingNetwork
from thinkaloud.methods.procedures.synthesis.source import Source
from thinkaloud.methods.procedures.synthesis.steps import Derivation


def check(
    model: ProcedureModel, source: Source, executions: Iterable[Derivation], checked_on: str
) -> Program:
    """It runs the very text of the module, with PyTorch in place of the exported networks."""
    module: dict[str, Any] = {}
    exec(compile(source.module(), "<program>", "exec"), module)
    machine, alike, repeated = model.machine, [], []
    for execution in executions:
        ours = _symbols(model, source, module, execution)
        theirs = [each for each in machine.moves["symbol"][execution.greedy] if each != NONE]
        steps = len(execution) - execution.blind  # a guessed observation is no test
        alike.append([a == b for a, b in zip_longest(ours[:steps], theirs[:steps])] or [True])
        if execution.symbols is not None and machine.names_actions:
            repeated.append(ours[:steps] == execution.symbols[:steps].tolist())
    return Program(
        text="\n\n".join(source.functions.values()),
        agreement=float(np.concatenate(alike).mean()),
        decisions=sum(map(len, alike)),
        episode_agreement=float(np.mean(list(map(all, alike)))),
        episodes=len(alike),
        procedures=[ProcedureText(*each) for each in source.functions.items()],
        traces=float(np.mean(repeated)) if repeated else None,
        checked_on=checked_on,
    )


def _symbols(
    model: ProcedureModel, source: Source, module: dict[str, Any], execution: Derivation
) -> list[int]:
    codes = {source.action(symbol): symbol for symbol in range(model.machine.end)}
    chosen = {
        name: ReadingNetwork(model, reading).on_features(execution.features).tolist()
        for reading, name in source.readings.items()
    }
    agent, symbols = module["Agent"](), list[int]()
    module["ask"] = lambda name, *_: chosen[name][len(symbols)]
    try:
        for step in range(len(execution)):
            if (action := agent.step(model.spaces.decode(execution.observations, step))) is None:
                return [*symbols, model.machine.end]
            symbols.append(codes[action])
    except RuntimeError:  # it went round, or down, without acting
        pass
    return symbols
