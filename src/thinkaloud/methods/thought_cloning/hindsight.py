"""Inferring the thoughts of unlabelled steps, from the whole trace.

The posterior is the agent's own network with one more input: a summary of the future, from an
LSTM that runs backwards. While the labelled episodes are learned, the network is trained with
and without that input, and a running average of its weights is kept. That copy then stays fixed and
labels the rest. A deployed agent calls none of this.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from random import Random

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.episode import Episode, Origin
from thinkaloud.methods.thought_cloning.blueprint import Blueprint, input_fields
from thinkaloud.methods.thought_cloning.explaining import explain_actions
from thinkaloud.methods.thought_cloning.level import run_lstm
from thinkaloud.methods.thought_cloning.model import LayeredModel
from thinkaloud.methods.thought_cloning.recipe import LayeredRecipe
from thinkaloud.methods.thought_cloning.windows import Frames, Layout, frames_of, gather
from thinkaloud.nets.fields import FieldEncoder
from thinkaloud.nets.method import Setting

BLOCK = 512  # the most episodes labelled together
_BLOCK_CELLS = 100_000  # lanes times steps, which bounds the memory
_ACTION = "(action)"
_AVERAGING = 0.05


class InferringModel(LayeredModel):
    averaged: Tensor

    def __init__(self, recipe: LayeredRecipe, setting: Setting, blueprint: Blueprint) -> None:
        super().__init__(recipe, setting, blueprint)
        action, width = setting.spaces.action, recipe.width
        fields = (*input_fields(setting), replace(action, name=_ACTION))
        scales = {**blueprint.scales, _ACTION: blueprint.action_scales.get(action.name, [])}
        self.events = FieldEncoder(fields, scales, width)
        self.backwards = nn.LSTM(width, width)
        self.foretold = nn.Linear(width, self.clauses * width)
        self.posterior = LayeredModel(recipe, setting, blueprint).requires_grad_(False)
        self.register_buffer("averaged", torch.zeros((), dtype=torch.int64))

    def hindsight(self, frames: Frames, layout: Layout) -> Tensor:
        events = self.events({**frames.inputs, _ACTION: frames.actions}).relu()
        future = run_lstm(self.backwards, events, layout.reversed())[0]
        return self.foretold(2 * future + events)

    @torch.no_grad()
    def average(self) -> None:
        self.averaged += 1
        for name, weight in self.posterior.named_parameters():
            weight.lerp_(self.get_parameter(name), max(_AVERAGING, 1 / int(self.averaged)))


def label(model: LayeredModel, setting: Setting, episodes: Iterable[Episode]) -> Iterator[Episode]:
    """Fill in missing thoughts. A model with no posterior goes by the past alone."""
    for block in map(list, batched(episodes, BLOCK, strict=False)):
        lacking = [index for index, episode in enumerate(block) if _missing(episode).any()]
        lacking.sort(key=lambda index: -len(block[index]))
        while lacking:
            count = max(1, _BLOCK_CELLS // len(block[lacking[0]]))
            group, lacking = lacking[:count], lacking[count:]
            for index, done in zip(
                group, _infer(model, setting, [block[i] for i in group]), strict=True
            ):
                block[index] = done
        for episode in block:
            certain = {"confidence": np.ones(len(episode), np.float32)}
            yield replace(episode, notes={**certain, **episode.notes})


def _missing(episode: Episode) -> np.ndarray:
    missing = (
        np.ones(len(episode), bool) if episode.thoughts is None else ~episode.thoughts.astype(bool)
    )
    return missing if episode.origins is None else missing & (episode.origins != Origin.NOISE)


@torch.no_grad()
def _infer(model: LayeredModel, setting: Setting, episodes: Sequence[Episode]) -> list[Episode]:
    frames, layout = gather([(frames_of(each, setting), 0, len(each)) for each in episodes])
    future = None
    if isinstance(model, InferringModel):
        future = model.hindsight(frames, layout)
        model = model.posterior.eval()
    given = np.concatenate(
        [np.full(len(e), None) if e.thoughts is None else e.thoughts for e in episodes]
    )
    state = torch.zeros(layout.lanes, model.state_size)
    revise = partial(explain_actions, model, frames, given, Random(0))
    _, thoughts, confidence = model.think_through(
        frames, layout, state, Random(0), 1.0, future, revise
    )

    labelled = []
    bounds = np.cumsum([len(episode) for episode in episodes])[:-1]
    parts = (np.split(values, bounds) for values in (given, thoughts, confidence))
    for episode, known, inferred, sure in zip(episodes, *parts, strict=True):
        missing, origins = _missing(episode), episode.origins
        if origins is None:
            origins = np.full(len(episode), Origin.TEACHER)
        sure = np.where(missing, sure, episode.notes.get("confidence", sure)[: len(episode)])
        labelled.append(
            replace(
                episode,
                thoughts=np.where(missing, inferred, known),
                origins=np.where(missing, Origin.INFERRED, origins).astype(np.uint8),
                notes={**episode.notes, "confidence": sure.astype(np.float32)},
            )
        )
    return labelled
