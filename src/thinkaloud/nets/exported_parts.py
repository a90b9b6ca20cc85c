"""Encoders, heads and decoders in an exported step: their inputs, outputs and description."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from thinkaloud.acting.lexicon import CONTEXT
from thinkaloud.acting.scaling import Scale
from thinkaloud.acting.source_features import BLOCK
from thinkaloud.acting.writing import Written
from thinkaloud.core.errors import UserError
from thinkaloud.nets.cameras import CameraEncoder
from thinkaloud.nets.copying import CopyDecoder
from thinkaloud.nets.decoder import DecoderContext
from thinkaloud.nets.encoders import CategoryEncoder, Encoder, NumberEncoder
from thinkaloud.nets.entities import EntityEncoder
from thinkaloud.nets.exporting import Graph, StepExporter, Tensors
from thinkaloud.nets.flow import FlowHead
from thinkaloud.nets.heads import CategoricalHead, GaussianHead, Head
from thinkaloud.nets.mixture import MixtureHead
from thinkaloud.nets.source_attention import EncodedSources, SourceEncoder
from thinkaloud.nets.sources import Sources
from thinkaloud.nets.text_head import TextHead
from thinkaloud.nets.writing import score_tokens

_DISTINCT, _SOURCES, _TOKENS = 11, 7, 5  # lengths in examples, which may be any in use
_BUILT_IN_HEADS = {
    CategoricalHead: "categorical",
    GaussianHead: "gaussian",
    MixtureHead: "mixture",
    FlowHead: "flow",
    TextHead: "text",
}


def unexportable(part: object, method: str) -> UserError:
    return UserError(
        f"This agent can't be exported: {type(part).__name__}.{method} runs outside its network, "
        "and needs PyTorch."
    )


def add_field(exporter: StepExporter, name: str, encoder: Any) -> dict[str, Any]:
    """Make an input of an encoder's field. Returns how to collate it, for `FieldInputs`."""
    field, described = encoder.field, {"field": encoder.field.name}
    blank = np.zeros((1, *field.shape), field.dtype)
    match type(encoder).collate:
        case NumberEncoder.collate:
            example = encoder.collate(blank)
            described["scale"] = Scale(*encoder.config)._asdict()
        case CameraEncoder.collate:
            example, described["resize"] = encoder.collate(blank), encoder.shape
        case CategoryEncoder.collate | EntityEncoder.collate:
            example = torch.zeros(blank.shape, dtype=torch.int64)
        case Encoder.collate:
            example = encoder.collate(blank)
        case _:
            raise unexportable(encoder, "collate")
    exporter.add_input(name, example)
    return {name: described | {"dtype": example.numpy().dtype.name}}


def add_sources(exporter: StepExporter, level: str, encoder: SourceEncoder) -> None:
    features = torch.zeros(1, _SOURCES, encoder.size - BLOCK, dtype=torch.uint8)
    exporter.add_input(f"{level}.contexts", _integers(_DISTINCT, CONTEXT), 0)
    exporter.add_input(f"{level}.numbers", _integers(1, _SOURCES), 1)
    exporter.add_input(f"{level}.features", features, 1)


def encoded_sources(given: Tensors, level: str, encoder: SourceEncoder) -> EncodedSources:
    return encoder(Sources._make([*(given[f"{level}.{x}"] for x in Sources._fields[:3]), None]))


def add_decoder(exporter: StepExporter, name: str, decoder: Any) -> None:
    exporter.add_input(f"{name}.state", torch.zeros(1, 2 * decoder.lstm.hidden_size))
    if not isinstance(decoder, CopyDecoder):
        exporter.add_input(f"{name}.word", _integers(1))
        return
    exporter.add_input(f"{name}.word", _integers(1, 1))
    exporter.add_input(f"{name}.hint", _integers(1, 1))
    exporter.add_input(f"{name}.codes", _integers(1, 1, _SOURCES).byte(), 2)


def decoder_graph(given: Tensors, name: str, decoder: Any, context: DecoderContext) -> Graph:
    cache, word, state = decoder.prepare(context), given[f"{name}.word"], given[f"{name}.state"]
    if isinstance(decoder, CopyDecoder):
        matches = given[f"{name}.hint"], given[f"{name}.codes"]
        found, after = decoder.step(cache, word, *matches, state.chunk(2, 1))
        probs, spaced = decoder.for_sampling(found)
        outputs = {"probabilities": probs[:, 0], "spaced": spaced[:, 0]}
    else:
        logits, after = decoder.step(cache, word, state.chunk(2, 1))
        outputs = {"logits": logits}
    outputs["next_state"] = torch.cat(after, 1)
    return Graph({f"{name}.{key}": each for key, each in outputs.items()}, always_runs=False)


def add_head(exporter: StepExporter, head: Head) -> dict[str, Any]:
    """Make inputs of what a head's sampling needs. Returns its description."""
    if type(head) not in _BUILT_IN_HEADS:
        raise unexportable(head, "choose")
    described: dict[str, Any] = {"name": _BUILT_IN_HEADS[type(head)]}
    if isinstance(head, GaussianHead | MixtureHead | FlowHead):
        described["scale"] = {"centre": head.scale.centre, "spread": head.scale.spread}
    if isinstance(head, FlowHead):
        exporter.add_input("noise", torch.zeros(1, len(head.spread)))
        described["chunking"] = head.chunking._asdict()
    if isinstance(head, TextHead):
        add_decoder(exporter, "write_action", head.decoder)
        pairs, tokens = _integers(1, _TOKENS, _SOURCES), _integers(1, _TOKENS)
        written = Written(pairs.byte(), tokens, pairs.bool(), tokens, tokens, tokens.bool())
        for name, each in written._asdict().items():
            exporter.add_input(f"score.{name}", each.clone(), *range(1, each.ndim))
        described |= head.config
    return described


def head_graphs(given: Tensors, head: Head, outputs: Any, others: Tensors) -> dict[str, Graph]:
    """The graph `act`, with the head's outputs and some others, and any that follow it."""
    own: Tensors = {}
    later = {}
    match head:
        case CategoricalHead():
            own = {"log_probabilities": torch.cat(outputs, 1)}
        case GaussianHead():
            own = {"mean": outputs}
        case MixtureHead():
            own = {"log_weights": outputs.log_weights, "modes": head.modes(outputs)}
        case FlowHead():
            own = {"motion": outputs.motion}
            later["sample"] = Graph({"chunk": head.sample(outputs, given["noise"])}, False)
        case TextHead():
            own = {"features": outputs.features}
            written = Written._make(given[f"score.{name}"] for name in Written._fields)
            nll, *_ = score_tokens(head.decoder, outputs, written)
            later["write_action"] = decoder_graph(given, "write_action", head.decoder, outputs)
            later["score"] = Graph({"score.nll": nll}, False)
    return {"act": Graph({**own, **others}), **later}


def _integers(*shape: int) -> Tensor:
    return torch.ones(shape, dtype=torch.int64)
