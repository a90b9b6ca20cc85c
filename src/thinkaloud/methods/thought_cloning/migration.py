"""A checkpoint of format 1, as it is stored today."""

import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from thinkaloud.methods.base import TaskInfo
from thinkaloud.methods.thought_cloning.spec import ACTION, encoded_fields
from thinkaloud.nets.migration import encoder_specs, head_spec, rename_weights

_NAMES = {
    "appeal": "to_bias",
    "backwards": "future_lstm",
    "cue": "condition",
    "digest": "feed_forward",
    "digests": "feed_forwards",
    "events": "future_encoder",
    "fields": "observation",
    "foretold": "future_output",
    "glance": "attention",
    "glances": "attentions",
    "sentences": "text",
    "speakers": "decoders",
    "speech": "decoder_output",
    "spread": "to_levels",
}


def migrate(
    info: TaskInfo, model_spec: Mapping[str, Any], weights: dict[str, Tensor]
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    spec, action = dict(model_spec), info.spaces.action
    scales, action_scales = spec.pop("scales"), spec.pop("action_scales")
    scales = {**scales, ACTION: action_scales.get(action.name)}
    spec["encoders"] = encoder_specs(encoded_fields(info), scales)
    spec["head"] = head_spec(action, action_scales)
    migrated = {}
    for name, weight in rename_weights(weights, **_NAMES).items():
        if info.spaces.self_ending and "head.output" in name:  # its last row said "done"
            weight, migrated[name.replace("head.output", "stop")] = weight[:-1], weight[-1:]
        migrated[re.sub(r"decoders\.(\d)\.gate", r"gates.\1", name)] = weight
    return spec, migrated
