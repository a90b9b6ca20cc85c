"""The step that trains, as graphs for `exported.procedures`."""

from typing import Any

import numpy as np
import torch

from thinkaloud.acting.vocabulary import BUCKETS
from thinkaloud.core.spaces import Kind
from thinkaloud.methods.base import Exported
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.nets import exported_parts as parts
from thinkaloud.nets.exporting import Graph, StepExporter, Tensors
from thinkaloud.nets.hashed_text import HashedTextEncoder
from thinkaloud.nets.observation import ObservationEncoder


def export_procedures(model: ProcedureModel) -> Exported:
    exporter, features, inputs = StepExporter(), model.features, dict[str, Any]()
    for field, first in zip(features.fields, features.firsts, strict=True):
        name, encoder = f"field.{field.name}", features.encoders[str(first)]
        if isinstance(encoder, HashedTextEncoder):
            exporter.add_input(name, torch.arange(3), 0)
            inputs[name] = {"buckets": BUCKETS, "dtype": "int64"}
        else:
            (own,) = encoder.encoders if isinstance(encoder, ObservationEncoder) else [encoder]
            inputs |= parts.add_field(exporter, name, own)
        inputs[name]["field"] = field.name  # an encoder may be another field's too
    for name in features.counted:
        exporter.add_input(f"count.{name}", torch.zeros(1))
        inputs[f"count.{name}"] = {"field": name, "dtype": "float32"}
    exporter.add_input("beyond", torch.zeros(1))
    exporter.add_input("slot", torch.zeros(1, dtype=torch.int64))
    described = {
        "call_graph": model.spec["graph"],
        "largest_count": model.largest,
        "inputs": inputs,
        "head": model.head and parts.add_head(exporter, model.head),
    }
    blank = {
        f.name: np.full((1, *f.shape), "" if f.kind is Kind.TEXT else 0, f.dtype)
        for f in features.fields
    }
    collated = model.collate(blank)

    def step(given: Tensors) -> dict[str, Graph]:
        # A field's other tensors only say that there is one row.
        tensors = [[given[name], *own[1:]] for name, own in zip(inputs, collated, strict=True)]
        for own in tensors[len(features.fields) :]:
            own[0] = own[0].reshape(-1, 1)
        table, hidden = model.networks(features(tensors), given["beyond"])
        graphs = {"think": Graph({"scores": table[0, :, 0]})}
        if model.head is None:
            return graphs
        outputs = model.head(hidden[0, :, 0].index_select(0, given["slot"]))
        return graphs | parts.head_graphs(given, model.head, outputs, {})

    return Exported(described, exporter.export(model, step))
