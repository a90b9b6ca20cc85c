"""Parametrized hierarchical procedures (Fox, Shin et al., 2018), with exact inference too.

graphs                      the call graph, where none is given
features, networks, model   the procedures' scores of the moves of `acting.machine`
traces, lattice, exact      exact inference
sampling, variational       the paper's inference
objective                   batches, late onset and restarts
policy, exporting           acting, here or in ONNX Runtime
syntax, synthesis           the result as Python
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor, no_grad

from thinkaloud.core.call_graph import call_graph_to_json, read_call_graph
from thinkaloud.core.episode import Origin
from thinkaloud.core.errors import UserError
from thinkaloud.core.program import Program
from thinkaloud.core.spaces import Kind
from thinkaloud.core.task import Task
from thinkaloud.methods.base import Exported, Method, Objective, TaskInfo, TrainingData
from thinkaloud.methods.procedures.exporting import export_procedures
from thinkaloud.methods.procedures.features import PLAIN
from thinkaloud.methods.procedures.graphs import infer_graph, largest_count
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.objective import ProcedureObjective
from thinkaloud.methods.procedures.policy import ProcedurePolicy
from thinkaloud.methods.procedures.recipe import PRESETS
from thinkaloud.methods.procedures.synthesis import fit_to_features, read_program
from thinkaloud.methods.procedures.variational import infer_execution
from thinkaloud.nets.heads import choose_head
from thinkaloud.nets.migration import encoder_specs, head_spec, rename_weights
from thinkaloud.nets.observation import choose_encoders


class Procedures(Method):
    title = "Hierarchical procedures"
    presets = PRESETS

    def model_spec(self, recipe: Any, info: TaskInfo, data: TrainingData) -> dict[str, Any]:
        spaces, given = info.spaces, data.call_graph if recipe.graph_from == "auto" else None
        if spaces.action.kind is Kind.TEXT:
            raise UserError(
                "Procedures choose among fixed actions, and these are text. Use --method tc or bc, "
                "or import with --kinds action=category."
            )
        graph = infer_graph(recipe, spaces, data) if given is None else read_call_graph(given)
        columns = ({**e.observations, spaces.action.name: e.actions} for e in data.episodes)
        return {
            "graph": call_graph_to_json(graph),
            "largest_count": largest_count(graph, spaces, data.episodes),
            # A graph read from labels can't explain counters that jump over calls that did nothing.
            "heeds_counters": given is not None,
            "is_tree": given is None and not any(data.distinct_texts("stacks")),
            "encoders": choose_encoders([*spaces.observation, spaces.action], columns),
            "head": choose_head(spaces.action, data.episodes),
        }

    def model(self, recipe: Any, info: TaskInfo, model_spec: Any) -> ProcedureModel:
        return ProcedureModel(recipe, info.spaces, model_spec)

    def objective(self, recipe: Any, info: TaskInfo, data: TrainingData, model: Any) -> Objective:
        return ProcedureObjective(recipe, data, model)

    def policy(self, recipe: Any, info: TaskInfo, model: Any) -> ProcedurePolicy:
        return ProcedurePolicy(model)

    def export(self, recipe: Any, info: TaskInfo, model: Any) -> Exported:
        return export_procedures(model)

    def program(self, model: Any, task: Task | None, **options: Any) -> Program:
        return read_program(model, task, **options)

    @no_grad()
    def label(self, recipe: Any, info: TaskInfo, model: Any, episodes: Iterable) -> Iterator:
        """A step's confidence is the posterior probability of its procedures and arguments."""
        for episode in episodes:
            given = np.full(len(episode), None) if episode.stacks is None else episode.stacks
            if (known := given.astype(bool)).all():
                yield episode
                continue
            model = model.unrolled(episode.observations)
            moves, confidence = infer_execution(model, model.reader.read([episode]))
            texts = model.machine.narrate(moves)
            origins = Origin.TEACHER if episode.origins is None else episode.origins
            sure = np.where(known, episode.notes.get("confidence", 1.0), confidence[: len(episode)])
            yield replace(
                episode,
                stacks=np.where(known, given, np.array(texts, object)),
                origins=np.where(episode.labelled, origins, Origin.INFERRED).astype(np.uint8),
                notes={**episode.notes, "confidence": sure.astype(np.float32)},
            )

    def migrate(
        self, recipe: Any, info: TaskInfo, model_spec: Mapping, weights: dict[str, Tensor]
    ) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Format 1 kept steps of the training data. A program fitted to them replaces them."""
        spaces, fields, scales = info.spaces, info.spaces.observation, model_spec["scales"]
        spec = {name: model_spec[name] for name in ("graph", "heeds_counters")}
        spec["encoders"] = encoder_specs([*fields, spaces.action], scales)
        spec["head"] = head_spec(spaces.action, scales)
        model = ProcedureModel(recipe, spaces, spec)
        forms = ("_".join(map(str, (field.kind, *field.shape, *field.sizes))) for field in fields)
        encoders = dict(zip(forms, map(str, model.features.firsts), strict=True))
        weights = rename_weights(weights, senses="features", **encoders)
        used = weights["examples.episode"] >= 0
        names = "examples.episode", "examples.features", "examples.readings"
        episodes, features, values = (weights.pop(name)[used] for name in names)
        model.load_state_dict({**weights, "_extra_state": model.get_extra_state()})

        widths = {field.name: math.prod(field.shape) for field in fields if field.kind in PLAIN}
        parts = np.hsplit(values.numpy(), np.cumsum([*widths.values()], dtype=int))
        readings = dict(zip(widths, parts, strict=False))
        model.functions, model.program = fit_to_features(
            model, features, readings, episodes.numpy()
        )
        return spec, model.state_dict()


METHOD = Procedures()
