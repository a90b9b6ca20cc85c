"""The default model's dealings in text: collating frames for its core, and driving its decoders."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor

from thinkaloud.acting.inputs import TRANSCRIPT
from thinkaloud.acting.sampling import Pick, Sampler
from thinkaloud.acting.thinking import Thinker, Thoughts, copied_clauses
from thinkaloud.core.spaces import Columns
from thinkaloud.core.text import excerpt
from thinkaloud.methods.thought_cloning.block import BatchLayout
from thinkaloud.methods.thought_cloning.clause_loss import decoder_loss, gate_loss
from thinkaloud.methods.thought_cloning.core import EncodedObservation, LayeredCore, StepInput
from thinkaloud.methods.thought_cloning.network import ActionOutput, Scored
from thinkaloud.methods.thought_cloning.windows import Frames
from thinkaloud.nets.copying import CopyDecoder
from thinkaloud.nets.decoder import DecoderContext, write_texts
from thinkaloud.nets.source_attention import EncodedSources
from thinkaloud.nets.sources import Sources, collate_sources
from thinkaloud.nets.text import EncodedText
from thinkaloud.nets.writing import write_copying


@dataclass
class StepCache:
    """A step whose thoughts are chosen, and whose action is yet to be."""

    seen: EncodedObservation
    states: list[Tensor]  # of each level, of the sightings, and of the numbers that the head reads
    confidence: np.ndarray  # the probability of the choices that made each thought
    transcripts: np.ndarray | None  # if it copies
    context: DecoderContext | None = None  # of the last clause

    def take(self, rows: np.ndarray) -> StepCache:
        """Copies of some frames, with their confidence reset."""
        index = torch.from_numpy(rows).to(self.states[0].device)
        vectors, entities, texts, numbers, slots = self.seen
        seen = EncodedObservation(
            [each[index] for each in vectors],
            entities and entities.take(index),
            [each.take(index) for each in texts],
            [each[index] for each in numbers],
            slots and slots.take(index),
        )
        states = [each[index] for each in self.states]
        transcripts = None if self.transcripts is None else self.transcripts[rows]
        context = self.context and self.context.take(index)
        return StepCache(seen, states, np.ones(len(rows)), transcripts, context)


class LayeredModel(Thinker[StepCache], LayeredCore):
    @property
    def most_tokens(self) -> int:
        """Of a clause. What it copies may be longer than any in training."""
        longest = self.spec.longest_clause
        return longest if self.sources is None else 2 * longest + 8

    def collate(self, inputs: Columns, clauses: Sequence[np.ndarray] | np.ndarray) -> StepInput:
        """Each of the clauses is [3, frames], as `StepInput` describes."""
        texts = [self.text.collate_distinct(self._short(inputs[name])) for name in self.text_names]
        flat = [self.text.collate_distinct(self._short(each.ravel())) for each in clauses]
        thoughts = [(tokens, rows.view(3, -1)) for tokens, rows in flat]
        previous, spoken, heard = ([each[role] for each in clauses] for role in range(3))
        levels = [(spoken[:depth], previous[depth]) for depth in range(self.clauses)]
        sources = self._sources(inputs.get(TRANSCRIPT), [*levels, (heard, None)])
        return StepInput(*self._collate_fields(inputs), texts, thoughts, sources)

    def _short(self, texts: Any) -> Any:
        """A model that copies attends to whole texts, so their summaries can do with less."""
        if self.sources is None:
            return texts
        return [excerpt(text, self.text.most_characters) for text in texts]

    def _cached(self, texts: Any) -> EncodedText:
        return self.text.cached(self._short(texts))

    def _sources(self, transcripts: Any, levels: Sequence[tuple[Any, Any]]) -> Sources | None:
        """What each level may copy, given the clauses above it and, if it speaks, its own last."""
        if self.sources is None:
            return None
        thoughts, others = list[str](), list[str]()
        for above, previous in levels:
            nearest, other = copied_clauses([""] * len(transcripts), above, previous)
            thoughts.extend(nearest)
            others.extend(other)
        repeated = [*transcripts] * len(levels)
        return collate_sources(self.sources.lexicon, repeated, thoughts, others, self.info.device)

    def _encoded_sources(
        self, cache: StepCache, above: Any, previous: Any = None
    ) -> EncodedSources | None:
        if self.sources is None:
            return None
        return self.sources(self._sources(cache.transcripts, [(above, previous)]))

    def _collate_fields(self, inputs: Columns) -> tuple[list[Tensor], Tensor | None]:
        fields, encoder = self.observation.collate(inputs), self.entities
        if encoder is None:
            return fields, None
        return fields, encoder.collate(inputs[encoder.field.name]).to(self.info.device)

    def score(
        self,
        frames: Frames,
        layout: BatchLayout,
        state: Tensor,
        forced: bool,
        future: Tensor | None = None,
    ) -> Scored:
        clauses: Any = ()
        if self.clauses:
            frames = frames if forced else self._with_own_thoughts(frames, layout, state)
            history, targets, heard = map(
                self.split, (frames.history, frames.targets, frames.heard)
            )
            clauses = np.stack([history, np.where(targets.astype(bool), targets, heard), heard], 1)
        inputs = self.collate(frames.inputs, clauses)
        output = self(inputs, state.to(self.info.device), layout, future)
        nll = torch.zeros((), device=self.info.device)
        metrics: dict[str, float] = {}
        for depth, (gate, context) in enumerate(zip(output.gates, output.contexts, strict=True)):
            name = ("intention", "plan")[depth] if self.clauses == 2 else "thought"
            before, after = history[depth], targets[depth]
            for loss, measured in (
                gate_loss(gate[:, 0], before, after),
                decoder_loss(
                    self.decoders[depth],
                    self.vocabulary,
                    context,
                    before,
                    after,
                    self.recipe.rehearsal,
                ),
            ):
                nll = nll + loss
                metrics |= {f"{name}_{what}": value for what, value in measured.items()}
        return Scored(nll, output.action, output.state, metrics, output.sighting_nll)

    def _with_own_thoughts(self, frames: Frames, layout: BatchLayout, state: Tensor) -> Frames:
        random = Random(int(torch.randint(1 << 31, ())))
        self.text.eval()
        with torch.no_grad(), torch.autocast(self.info.device.type, enabled=False):
            history, own, _ = self.think_through(frames, layout, state.clone(), random)
        self.text.train()
        heard = own if self.recipe.actor_hears_own else frames.heard
        return replace(frames, history=history, heard=heard)

    def think_through(
        self,
        frames: Frames,
        layout: BatchLayout,
        state: Tensor,
        random: Random,
        cutoff: float | None = None,
        future: Tensor | None = None,
        revise: Callable[[np.ndarray, np.ndarray, StepCache], np.ndarray] | None = None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Think through recorded steps as the agent would.

        Returns each step's previous thought, its thought, and the confidence in that. At each step,
        `revise` gets the rows, their thoughts and the cache, and may change the last two.
        """
        history, own, sure = frames.history.copy(), frames.heard.copy(), np.ones(len(frames))
        samplers = [Sampler(random) for _ in state]
        for step, (rows, episodes) in enumerate(layout.by_step()):
            if step:
                history[rows] = own[rows - 1]
            own[rows], cache = self.think(
                {name: values[rows] for name, values in frames.inputs.items()},
                history[rows],
                state[episodes],
                [samplers[each] for each in episodes],
                cutoff,
                None if future is None else future[rows],
            )
            # Keeping a thought is no surer than having chosen it.
            kept = (own[rows] == history[rows]) & (step > 0)
            cache.confidence = np.minimum(cache.confidence, np.where(kept, sure[rows - 1], 1))
            if revise is not None:
                own[rows] = revise(rows, own[rows], cache)
            state[episodes], sure[rows] = torch.cat(cache.states, 1).cpu(), cache.confidence
        return history, own, sure

    def think(
        self,
        inputs: Columns,
        history: Thoughts,
        state: Tensor,
        samplers: Sequence[Sampler],
        cutoff: float | None = None,
        future: Tensor | None = None,
    ) -> tuple[list[str | None], StepCache]:
        texts = [self._cached(inputs[name]) for name in self.text_names]
        state = state.to(self.info.device)
        seen, states, _ = self.observe(*self._collate_fields(inputs), texts, state, None, future)
        cache = StepCache(seen, states, np.ones(len(state)), inputs.get(TRANSCRIPT))
        cutoff = cutoff or self.recipe.thought_cutoff
        return self.choose_thoughts(cache, history, samplers, cutoff), cache

    def _gate(self, depth: int, cache: StepCache, clauses: np.ndarray) -> np.ndarray:
        *above, previous = map(self._cached, clauses[: depth + 1])
        sources = self._encoded_sources(cache, clauses[:depth], clauses[depth])
        gate, cache.context, cache.states[depth] = self.upper_step(
            depth, cache.seen, above, previous, cache.states[depth], sources=sources
        )
        return gate.cpu().numpy()

    def _decode(self, depth: int, cache: StepCache, rows: np.ndarray, pick: Pick) -> list[str]:
        decoder: Any = self.decoders[depth]
        assert cache.context is not None
        context = cache.context.take(torch.from_numpy(rows).to(self.info.device))
        if isinstance(decoder, CopyDecoder):
            return write_copying(decoder, context, pick, self.most_tokens)
        step = partial(decoder.step, decoder.prepare(context))
        return write_texts(step, context.features, pick, self.vocabulary, self.most_tokens)

    def act(self, cache: StepCache, thoughts: Thoughts) -> tuple[ActionOutput, Tensor]:
        clauses = self.split(thoughts)[: self.clauses]
        heard, sources = list(map(self._cached, clauses)), self._encoded_sources(cache, clauses)
        return self.lower_step(cache.seen, heard, cache.states, sources=sources)
