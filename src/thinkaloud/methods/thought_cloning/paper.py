"""The architecture of the paper's supplement, Figure 1.

Three LSTMs carry state: the upper level's, the thought history's and the lower level's. Each step's
attention depends on the last step's state, so a window is computed one step at a time.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.sampling import Sampler, pick_likeliest
from thinkaloud.acting.thinking import Thoughts
from thinkaloud.acting.vocabulary import END, PAD
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Columns, Kind
from thinkaloud.methods.base import TaskInfo
from thinkaloud.methods.thought_cloning.block import BatchLayout
from thinkaloud.methods.thought_cloning.network import ActionOutput, Network, Scored
from thinkaloud.methods.thought_cloning.recipe import PaperRecipe
from thinkaloud.methods.thought_cloning.spec import ModelSpec
from thinkaloud.methods.thought_cloning.windows import Frames
from thinkaloud.nets.decoder import previous_words, text_nll, write_texts
from thinkaloud.nets.layers import multi_hot
from thinkaloud.nets.text import distinct_texts

_ACTOR_WIDTH = 64


class Words(NamedTuple):
    states: Tensor  # [texts, words, width]
    present: Tensor  # [texts, words]

    def take(self, rows: Tensor) -> Words:
        return Words(self.states.index_select(0, rows), self.present[rows])


class PaperCache(NamedTuple):
    """A step after its upper level. The LSTMs' states are each [hidden; cell]."""

    image: Tensor
    mission: Words
    upper: Tensor
    history: Tensor
    lower: Tensor


def attend(query: Tensor, words: Words) -> Tensor:
    keys, present = words.states[:, None], words.present[:, None, None]
    found = nn.functional.scaled_dot_product_attention(query[:, None, None], keys, keys, present)
    return found[:, 0, 0]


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
        self.feed_forward = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def forward(self, query: Tensor, words: Words) -> Tensor:
        found = self.attention(query[:, None], words.states, words.states, ~words.present, False)[0]
        query = self.norms[0](query + found[:, 0])
        return self.norms[1](query + self.feed_forward(query))


class PaperModel(Network):
    def __init__(self, recipe: PaperRecipe, info: TaskInfo, spec: ModelSpec) -> None:
        super().__init__(info, spec, _ACTOR_WIDTH)
        by_kind = {field.kind: field for field in info.spaces.observation}
        if Kind.GRID not in by_kind or Kind.TEXT not in by_kind:
            raise UserError("The paper's model needs a symbolic grid and a text, as BabyAI has.")
        self.grid, self.mission = by_kind[Kind.GRID], by_kind[Kind.TEXT]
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
        if not self.clauses:
            return
        self.upper, self.upper_fusion = nn.LSTMCell(image, memory), Fusion(image, text)
        self.history = nn.LSTMCell(text, memory)
        self.transformer = nn.ModuleList(CrossAttention(text) for _ in range(2))
        self.decoder = nn.LSTMCell(text, memory)
        self.decoder_output = nn.Linear(memory, len(self.vocabulary))
        self.thought_gru = nn.GRU(text, text // 2, batch_first=True, bidirectional=True)
        (
            self.upper_to_mission,
            self.upper_to_thought,
            self.history_to_mission,
            self.lower_to_thought,
        ) = (nn.Linear(2 * memory, text) for _ in range(4))
        self.mix_thought, self.mix_mission = nn.Linear(text, text), nn.Linear(text, text)

    def forward(
        self, image: Tensor, mission: Words, thought: Words | None, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One step. An agent makes the same two calls, and writes its thought between them."""
        return self.lower_step(self.upper_step(image, mission, state), thought)

    def upper_step(self, image: Tensor, mission: Words, state: Tensor) -> PaperCache:
        upper, history, lower = state.chunk(3, 1)
        if self.clauses:
            query = self.history_to_mission(history)
            for layer in self.transformer:
                query = layer(query, mission)
            query = query + attend(self.upper_to_mission(upper), mission)
            upper = advance(self.upper, self.upper_fusion(image, query), upper)
        return PaperCache(image, mission, upper, history, lower)

    def lower_step(self, cache: PaperCache, thought: Words | None) -> tuple[Tensor, Tensor]:
        """Features for the head, and the next state. The ablation is given no thought."""
        image, mission, upper, history, lower = cache
        text = attend(self.lower_to_mission(lower), mission)
        if self.clauses:
            thought = thought or self._soft_decode(upper)
            history = advance(self.history, attend(self.upper_to_thought(upper), thought), history)
            heard = attend(self.lower_to_thought(lower), thought)
            text = self.mix_thought(heard) + self.mix_mission(text)
        lower = advance(self.lower, self.lower_fusion(image, text), lower)
        return self.actor(lower.chunk(2, 1)[0]), torch.cat([upper, history, lower], 1)

    def decoder_step(
        self, upper: Tensor, word: Tensor, state: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        embedded = word if word.is_floating_point() else self.embedding(word)
        state = advance(self.decoder, embedded, upper if state is None else state)
        return self.decoder_output(state.chunk(2, 1)[0]), state

    def _soft_decode(self, upper: Tensor) -> Words:
        """Expected word embeddings go down in place of words, and pass gradients."""
        words, state = [self.embedding.weight[END].expand(len(upper), -1)], None
        for _ in range(self.spec.longest_clause):
            logits, state = self.decoder_step(upper, words[-1], state)
            words.append(logits.softmax(1) @ self.embedding.weight)
        states = self.thought_gru(torch.stack(words[1:], 1))[0]
        return Words(states, torch.ones_like(states[..., 0], dtype=torch.bool))

    def _read(self, gru: nn.GRU, texts: Thoughts) -> Words:
        distinct, rows = distinct_texts([text or "" for text in texts])
        words = torch.from_numpy(self.vocabulary.collate(distinct)).to(self.info.device)
        present = words != PAD
        packed = nn.utils.rnn.pack_padded_sequence(
            self.embedding(words), present.sum(1).cpu(), batch_first=True, enforce_sorted=False
        )
        states = nn.utils.rnn.pad_packed_sequence(gru(packed)[0], True, 0, words.shape[1])[0]
        return Words(states, present).take(rows.to(words.device))

    def see(self, symbols: Tensor) -> Tensor:
        grid = symbols.reshape(-1, *self.grid.shape[:2], len(self.grid.sizes))
        cells = multi_hot(grid, self.grid.sizes) @ self.cells.weight
        return self.vision(cells.permute(0, 3, 1, 2))

    def _observe(self, inputs: Columns) -> tuple[Tensor, Words]:
        symbols = torch.tensor(inputs[self.grid.name], dtype=torch.int64, device=self.info.device)
        return self.see(symbols), self._read(self.mission_gru, inputs[self.mission.name])

    @torch.no_grad()
    def _write(self, upper: Tensor) -> list[str]:
        step, longest = partial(self.decoder_step, upper), self.spec.longest_clause
        return write_texts(step, upper, pick_likeliest, self.vocabulary, longest)

    def score(self, frames: Frames, layout: BatchLayout, state: Tensor, forced: bool) -> Scored:
        images, missions = self._observe(frames.inputs)
        state = state.to(images.device)
        given = (
            self._read(self.thought_gru, frames.heard) if forced and self.reads_thoughts else None
        )
        steps = [torch.from_numpy(np.stack(each)).to(state.device) for each in layout.by_step()]
        order, features, uppers = torch.cat(steps, 1)[0], [], []
        images_by_step = images[order].split([each.shape[1] for each in steps])
        for (rows, episodes), image in zip(steps, images_by_step, strict=True):
            mission, before = missions.take(rows), state[episodes]
            if forced or not self.reads_thoughts:
                acting, after = self(image, mission, given and given.take(rows), before)
            else:
                cache = self.upper_step(image, mission, before)
                own = self._read(self.thought_gru, self._write(cache.upper))
                acting, after = self.lower_step(cache, own)
            state = state.index_copy(0, episodes, after.to(state.dtype))
            features.append(acting)
            uppers.append(after.chunk(3, 1)[0])

        places = order.argsort()[torch.arange(len(frames)) % layout.real]
        known = np.flatnonzero(frames.targets.astype(bool))
        nll, metrics = state.new_zeros(()), {}
        if self.reads_thoughts and len(known):
            # The decoder is always scored after the true prefix, even in a free batch.
            written = self.vocabulary.collate(frames.targets[known], to_write=True)
            words = torch.from_numpy(written).to(state.device)
            upper, memory, logits = torch.cat(uppers)[places[known]], None, []
            for previous in previous_words(words).T:
                output, memory = self.decoder_step(upper, previous, memory)
                logits.append(output)
            losses, right = text_nll(torch.stack(logits, 1), words)
            nll, metrics = losses.sum(), {"thought_accuracy": right.float().mean().item()}
        return Scored(nll, self.action_output(torch.cat(features)[places]), state, metrics)

    def think(
        self,
        inputs: Columns,
        history: Thoughts,
        state: Tensor,
        samplers: Sequence[Sampler],
        cutoff: float | None = None,
    ) -> tuple[list[str | None], PaperCache]:
        cache = self.upper_step(*self._observe(inputs), state.to(self.info.device))
        return [*self._write(cache.upper)] if self.reads_thoughts else [None] * len(state), cache

    def act(self, cache: PaperCache, thoughts: Thoughts) -> tuple[ActionOutput, Tensor]:
        thought = self._read(self.thought_gru, thoughts) if self.reads_thoughts else None
        features, state = self.lower_step(cache, thought)
        return self.action_output(features), state
