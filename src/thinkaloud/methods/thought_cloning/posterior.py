"""Inferring the thoughts of unlabelled steps, from the whole trace.

The posterior is the agent's own network with one more input: a summary of the future, from an
LSTM that runs backwards. While the labelled episodes are learned, the network is trained with
and without that input, and a running average of its weights is kept. That copy then stays fixed and
labels the rest. Where the thoughts are subtasks, a segmenter does the job instead, from far fewer
labels. A deployed agent calls none of this.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, chain
from random import Random

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.sampling import Sampler
from thinkaloud.core.episode import Episode, Origin
from thinkaloud.methods.base import TaskInfo
from thinkaloud.methods.thought_cloning.block import BatchLayout, run_lstm
from thinkaloud.methods.thought_cloning.model import LayeredModel, StepCache
from thinkaloud.methods.thought_cloning.recipe import LayeredRecipe
from thinkaloud.methods.thought_cloning.segmenter import Segmenter
from thinkaloud.methods.thought_cloning.spec import ACTION, ModelSpec, encoded_fields
from thinkaloud.methods.thought_cloning.subtasks import Subtasks
from thinkaloud.methods.thought_cloning.windows import Frames, gather
from thinkaloud.nets.observation import ObservationEncoder

BLOCK = 512  # the most episodes labelled together
_BLOCK_CELLS = 100_000  # episodes times steps, which bounds the memory
_AVERAGING = 0.05
_CANDIDATES = 16
_SURPRISING = 1.0  # nats more than the acting level expects


class InferringModel(LayeredModel):
    averaged: Tensor

    def __init__(self, recipe: LayeredRecipe, info: TaskInfo, spec: ModelSpec) -> None:
        super().__init__(recipe, info, spec)
        width = recipe.width
        self.future_encoder = ObservationEncoder(encoded_fields(info), spec.encoders, width)
        self.future_lstm = nn.LSTM(width, width)
        self.future_output = nn.Linear(width, self.clauses * width)
        self.posterior = LayeredModel(recipe, info, spec).requires_grad_(False)
        self.register_buffer("averaged", torch.zeros((), dtype=torch.int64))

    def future(self, frames: Frames, layout: BatchLayout) -> Tensor:
        tensors = self.future_encoder.collate({**frames.inputs, ACTION: frames.actions})
        steps = self.future_encoder(tensors).relu()
        later = run_lstm(self.future_lstm, steps, None, layout.reversed())[0]
        return self.future_output(2 * later + steps)

    @torch.no_grad()
    def average(self) -> None:
        self.averaged += 1
        for name, weight in self.posterior.named_parameters():
            weight.lerp_(self.get_parameter(name), max(_AVERAGING, 1 / int(self.averaged)))


class SegmentingModel(LayeredModel):
    def __init__(self, recipe: LayeredRecipe, info: TaskInfo, spec: ModelSpec) -> None:
        super().__init__(recipe, info, spec)
        assert spec.subtasks is not None
        self.segmenter = Segmenter(info.spaces, Subtasks(**spec.subtasks))


def label(model: LayeredModel, episodes: Iterable[Episode]) -> Iterator[Episode]:
    """Fill in missing thoughts. A model with no posterior or segmenter goes by the past alone."""
    if isinstance(model, SegmentingModel):
        infer = model.segmenter.infer
        episodes = (_filled(e, *infer(e)) if _missing(e).any() else e for e in episodes)
    else:
        blocks = map(list, batched(episodes, BLOCK, strict=False))
        episodes = chain.from_iterable(_label_block(model, block) for block in blocks)
    for episode in episodes:
        certain = {"confidence": np.ones(len(episode), np.float32)}
        yield replace(episode, notes={**certain, **episode.notes})


def _label_block(model: LayeredModel, block: list[Episode]) -> list[Episode]:
    lacking = [index for index, episode in enumerate(block) if _missing(episode).any()]
    lacking.sort(key=lambda index: -len(block[index]))
    while lacking:
        count = max(1, _BLOCK_CELLS // len(block[lacking[0]]))
        group, lacking = lacking[:count], lacking[count:]
        for index, done in zip(group, _infer(model, [block[i] for i in group]), strict=True):
            block[index] = done
    return block


def _given(episode: Episode) -> np.ndarray:
    return np.full(len(episode), None) if episode.thoughts is None else episode.thoughts


def _missing(episode: Episode) -> np.ndarray:
    return ~_given(episode).astype(bool) & (episode.origins != Origin.NOISE)


@torch.no_grad()
def _infer(model: LayeredModel, episodes: Sequence[Episode]) -> Iterator[Episode]:
    frames, layout = gather([(model.frames_of(each), 0, len(each)) for each in episodes])
    future = None
    if isinstance(model, InferringModel):
        future, model = model.future(frames, layout), model.posterior.eval()
    given = np.concatenate([_given(episode) for episode in episodes])
    state = torch.zeros(layout.episodes, model.state_size)
    revise = partial(_explain_actions, model, frames, given, Sampler(Random(0)))
    _, *inferred = model.think_through(frames, layout, state, Random(0), 1.0, future, revise)

    bounds = np.cumsum([len(episode) for episode in episodes])[:-1]
    return map(_filled, episodes, *(np.split(values, bounds) for values in inferred), strict=True)


def _filled(episode: Episode, thoughts: np.ndarray, sure: np.ndarray) -> Episode:
    missing = _missing(episode)
    origins = Origin.TEACHER if episode.origins is None else episode.origins
    sure = np.where(missing, sure, episode.notes.get("confidence", np.ones(1))[: len(episode)])
    return replace(
        episode,
        thoughts=np.where(missing, thoughts, _given(episode)),
        origins=np.where(missing, Origin.INFERRED, origins).astype(np.uint8),
        notes={**episode.notes, "confidence": sure.astype(np.float32)},
    )


def _explain_actions(
    model: LayeredModel,
    frames: Frames,
    given: np.ndarray,
    sampler: Sampler,
    rows: np.ndarray,
    thoughts: np.ndarray,
    cache: StepCache,
) -> np.ndarray:
    """The thoughts for one step. The cache gets their confidence, and the state after acting.

    Acting on a thought is learned from few labels long before choosing one is. So where the
    acting level wouldn't have taken the recorded action, Bayes' rule picks among other thoughts.
    """

    def act(cache: StepCache, rows: np.ndarray, thoughts: np.ndarray) -> tuple[np.ndarray, Tensor]:
        action, state = model.act(cache, thoughts)
        nll, entropy = model.action_nll(action, frames, rows)
        return (nll - entropy).cpu().numpy(), state

    known = given[rows].astype(bool)
    thoughts = np.where(known, given[rows], thoughts)
    cache.confidence[known] = 1
    excess, state = act(cache, rows, thoughts)
    doubtful = np.flatnonzero((excess > _SURPRISING) & frames.imitated[rows] & ~known)
    if len(doubtful):
        tried = doubtful.repeat(_CANDIDATES)
        copies = cache.take(tried)
        others = np.array(model.other_plans(copies, thoughts[tried], sampler), object)
        remaining, states = act(copies, rows[tried], others)
        merit = (np.log(copies.confidence) - remaining).reshape(len(doubtful), -1)
        best = merit.argmax(1) + _CANDIDATES * np.arange(len(doubtful))
        cache.confidence[doubtful] *= np.exp(-excess[doubtful])
        best = best[(remaining[best] < _SURPRISING) & (merit.max(1) > -excess[doubtful])]
        thoughts[tried[best]], state[tried[best]] = others[best], states[best]
        cache.confidence[tried[best]] = copies.confidence[best]
    cache.states = list(state.split(model.state_sizes, 1))
    return thoughts
