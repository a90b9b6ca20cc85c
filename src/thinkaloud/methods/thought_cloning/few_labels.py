"""Thought Cloning when labels are missing: learn to infer them, and then train on both kinds."""

from dataclasses import replace
from functools import cached_property, lru_cache
from random import Random

import numpy as np
import torch

from thinkaloud.core.episode import Episode
from thinkaloud.methods.base import Loss, TrainingData
from thinkaloud.methods.thought_cloning.controllers import Controllers, controlled_fields
from thinkaloud.methods.thought_cloning.objective import CloningObjective
from thinkaloud.methods.thought_cloning.posterior import (
    BLOCK,
    InferringModel,
    SegmentingModel,
    label,
)
from thinkaloud.methods.thought_cloning.recipe import LayeredRecipe
from thinkaloud.methods.thought_cloning.subtasks import labelled_episodes
from thinkaloud.methods.thought_cloning.windows import Frames, gather

MOST_LABELLED_STEPS = 1_000_000  # held in memory to train the posterior
_WITH_HINDSIGHT = 0.8  # of its batches; the others keep the agent itself in practice
_LONGEST_SPAN = 192
_BLOCK_STEPS = 40_000  # labelled at a time, just before they are needed


class FewLabelsObjective(CloningObjective):
    model: InferringModel
    recipe: LayeredRecipe

    def __init__(self, recipe: LayeredRecipe, data: TrainingData, model: InferringModel) -> None:
        super().__init__(recipe, data, model)
        self.labelled = list(labelled_episodes(data, MOST_LABELLED_STEPS))
        fitting = _BLOCK_STEPS * len(data.episodes) // data.steps
        self._block_size = min(BLOCK, len(data.episodes), max(fitting, 32))
        self._block = lru_cache(maxsize=2)(self._label_block)

    def forward(self, progress: float) -> Loss:
        if progress >= self.recipe.hindsight_share or not self.labelled:
            return super().forward(progress)
        self.model.average()
        spans, room = [], self.batch_frames
        while room:
            frames = self.model.frames_of(self.labelled[int(torch.randint(len(self.labelled), ()))])
            spans.append(_labelled_span(frames, min(room, _LONGEST_SPAN)))
            room -= spans[-1][2] - spans[-1][1]
        batch, layout = gather(spans, self.batch_frames)
        future = None
        if torch.rand(()) < _WITH_HINDSIGHT:
            # The posterior explains actions, so it learns the thought acted on, even a wrong one.
            batch = replace(batch, targets=np.where(batch.imitated, batch.heard, batch.targets))
            future = self.model.future(batch, layout)
        state = torch.zeros(layout.episodes, self.model.state_size)
        return self._loss(self.model.score(batch, layout, state, True, future), batch, layout, 1.0)

    def _frames(self, position: int) -> Frames:
        number, index = divmod(position, self._block_size)
        return self.model.frames_of(self._block(number)[index])

    def _label_block(self, number: int) -> list[Episode]:
        size = self._block_size
        episodes = [self.data.episodes[number * size + index] for index in range(size)]
        with torch.autocast(self.model.info.device.type, enabled=False):
            return list(label(self.model, episodes))


class SubtasksObjective(CloningObjective):
    """The segmenter is fitted at once, so the whole run is spent on the agent."""

    model: SegmentingModel
    recipe: LayeredRecipe

    def __init__(self, recipe: LayeredRecipe, data: TrainingData, model: SegmentingModel) -> None:
        super().__init__(recipe, data, model)
        model.segmenter.fit(labelled_episodes(data))

    def completed(self, episode: Episode) -> Episode:
        return next(label(self.model, [episode]))

    def _frames(self, position: int) -> Frames:
        episode = self.completed(self.data.episodes[position])
        frames = self.model.frames_of(episode)
        if self._controllers is None:
            return frames
        random, share = Random(f"{self.data.seed} {position}"), self.recipe.call_backs
        return self._controllers.called_back(frames, episode, self.model.head, share, random)

    @cached_property
    def _controllers(self) -> Controllers | None:
        """Fitted late, since a resumed run first restores its segmenter."""
        spaces = self.model.info.spaces
        if not (self.recipe.call_backs and controlled_fields(spaces)):
            return None
        return Controllers(spaces, map(self.completed, self.data.episodes))


def _labelled_span(frames: Frames, length: int) -> tuple[Frames, int, int]:
    """Up to `length` steps, around a labelled one."""
    known = np.flatnonzero(frames.heard.astype(bool) | frames.targets.astype(bool))
    middle = int(known[int(torch.randint(len(known), ()))]) if len(known) else 0
    start = max(0, min(middle - length // 2, len(frames) - length))
    return frames, start, min(start + length, len(frames))
