"""The architecture of the paper's supplement, Figure 1.

Three LSTMs carry state: the upper level's, the thought history's and the lower level's. Each step's
attention depends on the last step's state, so a window is computed one step at a time.
"""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Columns, Kind
from thinkaloud.methods.thought_cloning.blueprint import Blueprint
from thinkaloud.methods.thought_cloning.network import Network, Scored
from thinkaloud.methods.thought_cloning.recipe import PaperRecipe
from thinkaloud.methods.thought_cloning.speaker import spell, spelling_surprise
from thinkaloud.methods.thought_cloning.windows import Frames, Layout
from thinkaloud.nets.actions import ActionHead
from thinkaloud.nets.fields import multi_hot
from thinkaloud.nets.method import Setting
from thinkaloud.nets.sampling import Streak
from thinkaloud.nets.sentences import Words
from thinkaloud.nets.vocabulary import END, PAD, Vocabulary

_ACTOR_WIDTH = 64


class Sight(NamedTuple):
    """One step's inputs and the states before it, each as [hidden; cell]."""

    image: Tensor
    mission: Words
    upper: Tensor
    history: Tensor
    lower: Tensor
    soft_thought: Words | None = None

    @classmethod
    def of(cls, image: Tensor, mission: Words, state: Tensor) -> Sight:
        upper, history, lower = state.chunk(3, 1)
        return cls(image, mission, upper, history, lower)


def attend(query: Tensor, words: Words) -> Tensor:
    return nn.functional.scaled_dot_product_attention(
        query[:, None], words.states, words.states, words.present[:, None]
    )[:, 0]


def advance(lstm: nn.LSTMCell, inputs: Tensor, state: Tensor) -> Tensor:
    return torch.cat(lstm(inputs, state.chunk(2, 1)), 1)


def normed_convolution(width: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width))


class Fusion(nn.Module):
    """Two residual FiLM blocks, and the maximum over the cells."""

    def __init__(self, image: int, text: int) -> None:
        super().__init__()
        self.firsts = nn.ModuleList(normed_convolution(image) for _ in range(2))
        self.seconds = nn.ModuleList(nn.Conv2d(image, image, 3, padding=1) for _ in range(2))
        self.films = nn.ModuleList(nn.Linear(text, 2 * image) for _ in range(2))
        self.norms = nn.ModuleList(nn.BatchNorm2d(image) for _ in range(2))

    def forward(self, image: Tensor, text: Tensor) -> Tensor:
        for first, second, film, norm in zip(
            self.firsts, self.seconds, self.films, self.norms, strict=True
        ):
            scale, shift = film(text)[..., None, None].chunk(2, 1)
            image = image + norm(second(first(image).relu()) * scale + shift).relu()
        return image.amax((2, 3)).relu()


class CrossAttention(nn.Module):
    """A Transformer layer whose query is the thought history and whose keys are the mission."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, 2, batch_first=True)
        self.digest = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def forward(self, query: Tensor, words: Words) -> Tensor:
        found = self.attention(query[:, None], words.states, words.states, ~words.present, False)[0]
        query = self.norms[0](query + found[:, 0])
        return self.norms[1](query + self.digest(query))


class PaperModel(Network):
    def __init__(self, recipe: PaperRecipe, setting: Setting, blueprint: Blueprint) -> None:
        super().__init__()
        by_kind = {field.kind: field for field in setting.spaces.observation}
        if Kind.GRID not in by_kind or Kind.TEXT not in by_kind:
            raise UserError("The paper's model needs a symbolic grid and a text, as BabyAI has.")
        self.grid, self.mission = by_kind[Kind.GRID], by_kind[Kind.TEXT]
        self.recipe, self.clauses, self.words = recipe, blueprint.clauses, blueprint.words
        self.vocabulary, self.longest = Vocabulary(blueprint.words), blueprint.longest_clause
        image, text, memory = recipe.image_width, recipe.text_width, recipe.memory_width
        self.state_size = 6 * memory
        self.reads_thoughts = self.clauses > 0 and recipe.imitates_thoughts

        self.embedding = nn.Embedding(len(self.vocabulary), text)
        self.mission_gru = nn.GRU(text, text // 2, batch_first=True, bidirectional=True)
        self.cells = nn.Embedding(sum(self.grid.sizes), image)
        self.vision = nn.Sequential(
            normed_convolution(image), nn.ReLU(), normed_convolution(image), nn.ReLU()
        )
        self.lower, self.lower_fusion = nn.LSTMCell(image, memory), Fusion(image, text)
        self.lower_to_mission = nn.Linear(2 * memory, text)
        self.actor = nn.Sequential(nn.Linear(memory, _ACTOR_WIDTH), nn.Tanh())
        self.head = ActionHead(setting.spaces, blueprint.action_scales, _ACTOR_WIDTH)
        if not self.clauses:
            return
        self.upper, self.upper_fusion = nn.LSTMCell(image, memory), Fusion(image, text)
        self.history = nn.LSTMCell(text, memory)
        self.transformer = nn.ModuleList(CrossAttention(text) for _ in range(2))
        self.decoder = nn.LSTMCell(text, memory)
        self.speech = nn.Linear(memory, len(self.vocabulary))
        self.thought_gru = nn.GRU(text, text // 2, batch_first=True, bidirectional=True)
        (
            self.upper_to_mission,
            self.upper_to_thought,
            self.history_to_mission,
            self.lower_to_thought,
        ) = (nn.Linear(2 * memory, text) for _ in range(4))
        self.mix_thought, self.mix_mission = nn.Linear(text, text), nn.Linear(text, text)

    def _numbers(self, texts: Sequence[str]) -> Tensor:
        return torch.from_numpy(self.vocabulary.matrix(texts)).to(self.embedding.weight.device)

    def _read(self, gru: nn.GRU, texts: Sequence[str | None] | np.ndarray) -> Words:
        distinct, rows = np.unique([text or "" for text in texts], return_inverse=True)
        numbers = self._numbers(distinct.tolist())
        present = numbers != PAD
        packed = nn.utils.rnn.pack_padded_sequence(
            self.embedding(numbers), present.sum(1).cpu(), batch_first=True, enforce_sorted=False
        )
        states = nn.utils.rnn.pad_packed_sequence(gru(packed)[0], True, 0, numbers.shape[1])[0]
        return Words(states, present).take(torch.from_numpy(rows).to(numbers.device))

    def _see(self, inputs: Columns) -> tuple[Tensor, Words]:
        grid = inputs[self.grid.name].reshape(-1, *self.grid.shape[:2], len(self.grid.sizes))
        cells = multi_hot(grid, self.grid.sizes, self.cells.weight.device) @ self.cells.weight
        return self.vision(cells.permute(0, 3, 1, 2)), self._read(
            self.mission_gru, inputs[self.mission.name]
        )

    def _ponder(self, sight: Sight) -> Sight:
        query = self.history_to_mission(sight.history)
        for layer in self.transformer:
            query = layer(query, sight.mission)
        query = query + attend(self.upper_to_mission(sight.upper), sight.mission)
        upper = advance(self.upper, self.upper_fusion(sight.image, query), sight.upper)
        soft_thought = None if self.recipe.imitates_thoughts else self._murmur(upper)
        return sight._replace(upper=upper, soft_thought=soft_thought)

    @torch.no_grad()
    def _speak(self, state: Tensor) -> list[str]:
        def next_logits(previous: np.ndarray) -> Tensor:
            nonlocal state
            embedded = self.embedding(torch.tensor(previous, device=state.device))
            state = advance(self.decoder, embedded, state)
            return self.speech(state.chunk(2, 1)[0])

        return spell(
            self.vocabulary,
            next_logits,
            lambda logits, _: logits.argmax(1),
            len(state),
            self.longest,
        )

    def _murmur(self, state: Tensor) -> Words:
        """The ablation: expected word embeddings go down in place of words, and pass gradients."""
        words = [self.embedding.weight[END].expand(len(state), -1)]
        for _ in range(self.longest):
            state = advance(self.decoder, words[-1], state)
            words.append(self.speech(state.chunk(2, 1)[0]).softmax(1) @ self.embedding.weight)
        states = self.thought_gru(torch.stack(words[1:], 1))[0]
        return Words(states, torch.ones_like(states[..., 0], dtype=torch.bool))

    def _obey(self, sight: Sight, thought: Words | None) -> tuple[Tensor, Tensor]:
        text, history = attend(self.lower_to_mission(sight.lower), sight.mission), sight.history
        if thought is not None:
            history = advance(
                self.history, attend(self.upper_to_thought(sight.upper), thought), history
            )
            heard = attend(self.lower_to_thought(sight.lower), thought)
            text = self.mix_thought(heard) + self.mix_mission(text)
        lower = advance(self.lower, self.lower_fusion(sight.image, text), sight.lower)
        return self.actor(lower.chunk(2, 1)[0]), torch.cat([sight.upper, history, lower], 1)

    def score(self, frames: Frames, layout: Layout, state: Tensor, forced: bool) -> Scored:
        images, missions = self._see(frames.inputs)
        state = state.to(images.device)
        forced = forced and self.clauses > 0 and self.recipe.imitates_thoughts
        given = self._read(self.thought_gru, frames.heard) if forced else None
        steps, lanes = np.divmod(layout.cells[: layout.real], layout.lanes)
        order = np.argsort(steps, kind="stable")
        counts = np.bincount(steps).tolist()
        chronological = torch.from_numpy(order).to(state.device)
        features, uppers = [], []
        for rows, image in zip(
            chronological.split(counts), images[chronological].split(counts), strict=True
        ):
            lane = torch.from_numpy(lanes).to(rows.device)[rows]
            sight = Sight.of(image, missions.take(rows), state[lane])
            thought = None
            if self.clauses:
                sight = self._ponder(sight)
                thought = given.take(rows) if given else sight.soft_thought
                thought = thought or self._read(self.thought_gru, self._speak(sight.upper))
            acting, after = self._obey(sight, thought)
            state = state.index_copy(0, lane, after.to(state.dtype))
            features.append(acting)
            uppers.append(sight.upper)

        places = torch.from_numpy(np.resize(np.argsort(order), len(frames))).to(state.device)
        known = np.flatnonzero(frames.targets.astype(bool))
        surprise, metrics = state.new_zeros(()), {}
        if self.clauses and self.recipe.imitates_thoughts and len(known):
            # The decoder is always scored after the true prefix, even in a free batch.
            words, memory = (
                self._numbers(self.vocabulary.sayable(frames.targets[known])),
                torch.cat(uppers)[places[known]],
            )
            logits = []
            for previous in nn.functional.pad(words[:, :-1], (1, 0), value=END).T:
                memory = advance(self.decoder, self.embedding(previous), memory)
                logits.append(self.speech(memory.chunk(2, 1)[0]))
            losses, right = spelling_surprise(torch.stack(logits, 1), words)
            surprise, metrics = losses.sum(), {"thought_accuracy": right.float().mean().item()}
        return Scored(surprise, torch.cat(features)[places], state, metrics)

    def think(
        self,
        inputs: Columns,
        history: Sequence[str | None],
        state: Tensor,
        randoms: Sequence[Random],
        streaks: Sequence[Sequence[Streak]],
    ) -> tuple[list[str | None], Sight]:
        image, mission = self._see(inputs)
        sight = Sight.of(image, mission, state.to(image.device))
        sight = self._ponder(sight) if self.clauses else sight
        if not self.clauses or sight.soft_thought:
            return [None] * len(state), sight
        return [*self._speak(sight.upper)], sight

    def act(self, moment: Sight, thoughts: Sequence[str | None]) -> tuple[Tensor, Tensor]:
        if not self.clauses or moment.soft_thought:
            return self._obey(moment, moment.soft_thought)
        return self._obey(moment, self._read(self.thought_gru, thoughts))
