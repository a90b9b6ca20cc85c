"""The paper's loss: CE(action) + alpha * NLL(thought) - beta * entropy(action), per frame."""

from collections.abc import Mapping
from random import Random

import torch
from torch import Tensor

from thinkaloud.acting.padding import round_up
from thinkaloud.methods.base import Loss, Objective, TrainingData
from thinkaloud.methods.thought_cloning.block import BatchLayout
from thinkaloud.methods.thought_cloning.copying import with_new_words
from thinkaloud.methods.thought_cloning.network import Network, Scored
from thinkaloud.methods.thought_cloning.recipe import CloningRecipe, LayeredRecipe
from thinkaloud.methods.thought_cloning.windows import Frames, Windows
from thinkaloud.nets.cameras import CameraEncoder

_BATCHES_PER_EPOCH = 300  # a small dataset gains more from many updates than from large ones
_FEWEST_FRAMES = 256
_CAMERA_COST = 8  # a camera's frame counts as so many
_FEWEST_CHUNKS = 1024  # those of neighbouring frames are much alike
# Of the rate and the weight decay. Chunks take hundreds of epochs, and gain from more of both.
_CHUNK_FACTORS, _CAMERA_CHUNK_FACTORS = (5 / 3, 10.0), (1.0, 4.0)
_SIGHTING_WEIGHT = 0.05  # it has weights of its own, so this only keeps it from the gradient clip
_FEWEST_CHARACTERS = 32_000  # read and written, in a batch of long texts


class CloningObjective(Objective):
    model: Network

    def __init__(self, recipe: CloningRecipe, data: TrainingData, model: Network) -> None:
        super().__init__()
        self.recipe, self.data, self.model = recipe, data, model
        chunked, window = model.head.horizon > 1, recipe.window
        fewest, most = _FEWEST_CHUNKS if chunked else _FEWEST_FRAMES, recipe.frames
        cameras = any(isinstance(each, CameraEncoder) for each in model.modules())
        if cameras:
            usual = max(_FEWEST_FRAMES, window, most // _CAMERA_COST)
            fewest, most = _FEWEST_FRAMES, min(most, usual)
        if chunked:  # so that a batch has many episodes
            window = -(-window // (4 if cameras else 2))
        if copying := model.spec.copying:
            fewest = min(
                fewest, round_up(_FEWEST_CHARACTERS // (1 + copying["characters"]) + 1, 32)
            )
            most = min(most, max(4 * fewest, recipe.window))
        fitting = round_up(max(data.steps // _BATCHES_PER_EPOCH, recipe.window), fewest)
        self.batch_frames = min(most, fitting)
        self.windows = Windows(self._frames, self.batch_frames, window)
        passes = int(recipe.epochs * data.steps / self.batch_frames)
        if chunked:
            self.rate_factor, self.decay_factor = (
                _CAMERA_CHUNK_FACTORS if cameras else _CHUNK_FACTORS
            )
        self.planned_updates = max(recipe.least_updates, passes, 1)

    def _frames(self, position: int) -> Frames:
        episode, model = self.data.episodes[position], self.model
        share = self.recipe.first_steps
        if share and Random(f"{self.data.seed} {position} cut").random() < share:
            episode = episode.first(1)
        if model.sources is not None and isinstance(self.recipe, LayeredRecipe):
            random = Random(f"{self.data.seed} {position}")
            if random.random() < self.recipe.renaming:
                episode = with_new_words(episode, model.sources.lexicon, random)
        return model.frames_of(episode)

    def forward(self, progress: float) -> Loss:
        forcing = self.recipe.forcing_at(progress)
        frames, layout, state = self.windows.next(self.model.state_size)
        scored = self.model.score(frames, layout, state, forced=torch.rand(()).item() < forcing)
        self.windows.carry(scored.state)
        return self._loss(scored, frames, layout, forcing)

    def _loss(self, scored: Scored, frames: Frames, layout: BatchLayout, forcing: float) -> Loss:
        recipe = self.recipe
        nll, entropy = self.model.action_nll(scored.action, frames)
        weights = torch.from_numpy(frames.imitated).to(nll) / layout.real
        action, entropy = (nll * weights).sum(), (entropy * weights).sum()
        thought = scored.thought_nll / layout.real
        metrics = {"action_loss": action.item(), "entropy": entropy.item(), **scored.metrics}
        if self.model.clauses:
            metrics |= {"thought_loss": thought.item(), "teacher_forcing": forcing}
        loss = action + recipe.thought_weight * thought - recipe.entropy_weight * entropy
        if scored.sighting_nll is not None:
            sighting = scored.sighting_nll / layout.real
            loss, metrics["sighting_loss"] = loss + _SIGHTING_WEIGHT * sighting, sighting.item()
        return Loss(loss, layout.real, metrics)

    def get_state(self) -> dict[str, Tensor]:
        return self.windows.get_state()

    def set_state(self, state: Mapping[str, Tensor]) -> None:
        self.windows.set_state(state)
