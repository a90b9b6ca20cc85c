"""Checkpoints of format 1, which kept steps of the training data to fit a program to."""

import math

from torch import Tensor

from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.pseudocode import fit_program
from thinkaloud.methods.procedures.senses import PLAIN


def from_format_1(model: ProcedureModel, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """The weights under today's names, with the program in place of those steps."""
    weights, episodes = dict(weights), weights["examples.episode"]
    _, features, values = (
        weights.pop(f"examples.{name}")[episodes >= 0]
        for name in ("episode", "features", "readings")
    )
    model.load_state_dict({**weights, "_extra_state": model.get_extra_state()})
    widths = {f.name: math.prod(f.shape) for f in model.spaces.observation if f.kind in PLAIN}
    parts = values.split(list(widths.values()), 1) if widths else ()
    readings = {name: part.numpy() for name, part in zip(widths, parts, strict=True)}
    lengths = episodes[episodes >= 0].bincount().tolist()
    model.program = fit_program(model, features, readings, lengths)
    return model.state_dict()
