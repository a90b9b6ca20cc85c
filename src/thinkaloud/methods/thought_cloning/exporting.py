"""The step that trains, as graphs for `exported.cloning`."""

from functools import partial
from typing import Any

import torch

from thinkaloud.acting.vocabulary import END
from thinkaloud.methods.base import Exported
from thinkaloud.methods.thought_cloning.model import LayeredModel
from thinkaloud.methods.thought_cloning.network import ActionOutput, Network
from thinkaloud.methods.thought_cloning.paper import PaperModel, Words
from thinkaloud.nets import exported_parts as parts
from thinkaloud.nets.exporting import Graph, StepExporter, Tensors
from thinkaloud.nets.text import EncodedText, WordEncoder

_WORDS = 6  # in the example of a text


def export_layered(model: LayeredModel) -> Exported:
    exporter, width = StepExporter(), model.recipe.width
    exporter.add_input("state", torch.zeros(1, model.state_size))
    inputs: dict[str, Any] = {}
    for encoder in model.observation.encoders:
        inputs |= parts.add_field(exporter, f"field.{encoder.field.name}", encoder)
    if model.entities is not None:
        inputs |= parts.add_field(exporter, "entities", model.entities)
    texts = {f"field.{name}": name for name in model.text_names}
    clauses = [f"{x}_{depth}" for x in ("last_clause", "clause") for depth in range(model.clauses)]
    for name in [*texts, *clauses]:
        exporter.add_input(f"{name}.summary", torch.zeros(1, width))
        exporter.add_input(f"{name}.tokens", torch.zeros(1, _WORDS, width), 1)
    if texts or clauses:
        if type(model.text).collate is not WordEncoder.collate:
            raise parts.unexportable(model.text, "collate")
        exporter.add_input("text.words", torch.ones(1, _WORDS, dtype=torch.int64), 1)
    if model.sources is not None:
        for level in _levels(model):
            parts.add_sources(exporter, level, model.sources)
    for depth, decoder in enumerate(model.decoders):
        parts.add_decoder(exporter, f"write_{depth}", decoder)
    described = _describe(model, exporter) | {
        "inputs": inputs,
        "texts": texts,
        "gated": True,
        "most_characters": model.sources and model.text.most_characters,
        "most_tokens": model.most_tokens,
        "decoder_state_size": 2 * width,
        "action_cutoff": model.recipe.action_cutoff,
        "thought_cutoff": model.recipe.thought_cutoff,
    }
    return Exported(described, exporter.export(model, partial(_layered_step, model)))


def export_paper(model: PaperModel, action_cutoff: float) -> Exported:
    """One graph reads a text both as a mission and as a thought."""
    exporter, grid, mission = StepExporter(), model.grid, model.mission.name
    readers = [model.mission_gru, *([model.thought_gru] if model.reads_thoughts else [])]
    width, size = model.embedding.embedding_dim, model.state_size // 3
    exporter.add_input("state", torch.zeros(1, model.state_size))
    exporter.add_input(f"field.{grid.name}", torch.zeros(1, *grid.shape, dtype=torch.int64))
    for name in (f"field.{mission}", "clause_0"):
        exporter.add_input(f"{name}.tokens", torch.zeros(1, _WORDS, len(readers) * width), 1)
    exporter.add_input("text.words", torch.ones(1, _WORDS, dtype=torch.int64), 1)
    exporter.add_input("write_0.word", torch.ones(1, dtype=torch.int64))
    exporter.add_input("write_0.state", torch.zeros(1, size))
    described = _describe(model, exporter) | {
        "clauses": int(model.reads_thoughts),
        "inputs": {f"field.{grid.name}": {"field": grid.name, "dtype": "int64"}},
        "texts": {f"field.{mission}": mission},
        "gated": False,
        "most_characters": None,
        "most_tokens": model.spec.longest_clause,
        "decoder_state_size": size,
        "action_cutoff": action_cutoff,
        "thought_cutoff": 1.0,
    }

    def step(given: Tensors) -> dict[str, Graph]:
        def words(name: str, reader: int) -> Words:
            states = given[f"{name}.tokens"].split(width, 2)[reader]
            return Words(states, states.new_ones(states.shape[:2], dtype=torch.bool))

        embedded = model.embedding(given["text.words"])
        tokens = torch.cat([each(embedded)[0] for each in readers], 2)
        graphs, thought = {"text": Graph({"text.tokens": tokens}, False)}, None
        image = model.see(given[f"field.{grid.name}"])
        cache = model.upper_step(image, words(f"field.{mission}", 0), given["state"])
        if model.reads_thoughts:
            word, thought = given["write_0.word"], words("clause_0", 1)
            state = torch.where(word == END, cache.upper, given["write_0.state"])
            outputs = model.decoder_step(cache.upper, word, state)
            names = "write_0.logits", "write_0.next_state"
            graphs["think_0"] = Graph({"upper": cache.upper})
            graphs["write_0"] = Graph(dict(zip(names, outputs, strict=True)), False)
        features, state = model.lower_step(cache, thought)
        return graphs | _acting_graphs(model, given, model.action_output(features), state)

    return Exported(described, exporter.export(model, step))


def _describe(model: Network, exporter: StepExporter) -> dict[str, Any]:
    return {
        "state_size": model.state_size,
        "clauses": model.clauses,
        "words": model.spec.words,
        "copying": model.spec.copying,
        "head": parts.add_head(exporter, model.head),
    }


def _levels(model: LayeredModel) -> list[str]:
    return [*(f"think_{depth}" for depth in range(model.clauses)), "act"]


def _layered_step(model: LayeredModel, given: Tensors) -> dict[str, Graph]:
    def text(name: str) -> EncodedText:
        summary, tokens = given[f"{name}.summary"], given[f"{name}.tokens"]
        present = tokens.new_ones(tokens.shape[:2], dtype=torch.bool)
        return EncodedText(summary, tokens, present, torch.zeros(1, dtype=torch.int64))

    graphs, depths = {}, range(model.clauses)
    if "text.words" in given:
        summary, tokens, _ = model.text(given["text.words"])
        graphs["text"] = Graph({"text.summary": summary, "text.tokens": tokens}, False)
    fields = [given[f"field.{each.field.name}"] for each in model.observation.encoders]
    texts = [text(f"field.{name}") for name in model.text_names]
    fields = model.observation.padded(fields, 1)
    seen, states, _ = model.observe(fields, given.get("entities"), texts, given["state"])
    previous, clauses = ([text(f"{x}_{at}") for at in depths] for x in ("last_clause", "clause"))
    sources = [
        parts.encoded_sources(given, level, model.sources) if model.sources else None
        for level in _levels(model)
    ]
    output = model.step(seen, previous, clauses, clauses, sources, states)
    for depth, gate, context in zip(depths, output.gates, output.contexts, strict=True):
        name, decoder = f"write_{depth}", model.decoders[depth]
        graphs[f"think_{depth}"] = Graph({f"gate_{depth}": gate})
        graphs[name] = parts.decoder_graph(given, name, decoder, context)
    return graphs | _acting_graphs(model, given, output.action, output.state)


def _acting_graphs(
    model: Network, given: Tensors, action: ActionOutput, state: torch.Tensor
) -> dict[str, Graph]:
    others = {"next_state": state} | ({} if action.stop is None else {"stop": action.stop})
    return parts.head_graphs(given, model.head, action.head, others)
