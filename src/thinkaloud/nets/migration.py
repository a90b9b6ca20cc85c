"""The encoders and heads of a checkpoint of format 1, as they are stored today."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from torch import Tensor

from thinkaloud.core.spaces import Field, Kind
from thinkaloud.nets.encoders import ENCODERS
from thinkaloud.nets.heads import HEADS


def encoder_specs(fields: Iterable[Field], scales: Mapping[str, Any]) -> dict[str, Any]:
    return {
        field.name: ENCODERS.choose(field, built_in=True) | {"config": scales.get(field.name)}
        for field in fields
    }


def head_spec(field: Field, scales: Mapping[str, Any]) -> dict[str, Any]:
    if field.kind is Kind.NUMBER:
        return {"name": "gaussian", "module": None, "config": {"scale": scales[field.name]}}
    return HEADS.choose(field, built_in=True)


def rename_weights(weights: Mapping[str, Tensor], **more: str) -> dict[str, Tensor]:
    """`more` maps other old names of attributes to the new."""
    names, renamed = {"log_spread": "log_std", **more}, {}
    for name, weight in weights.items():
        path = re.sub(r"\bconvolutions\.(\d+)", r"learned.\1.layers", name).split(".")
        renamed[".".join(names.get(each, each) for each in path)] = weight
    return renamed
