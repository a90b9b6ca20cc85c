"""The default model, on tensors alone: a stack of levels, each of which hands a clause down.

    mission -> intention -> plan -> action

A level that speaks keeps its clause until its gate says otherwise, so few steps need decoding.
With no clauses this is behaviour cloning: the same levels hand down vectors.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from thinkaloud.methods.base import TaskInfo
from thinkaloud.methods.thought_cloning.block import BatchLayout, RecurrentBlock, last_change
from thinkaloud.methods.thought_cloning.network import ActionOutput, Network
from thinkaloud.methods.thought_cloning.recipe import LayeredRecipe
from thinkaloud.methods.thought_cloning.sightings import FEATURES, Sightings
from thinkaloud.methods.thought_cloning.spec import TEXT, ModelSpec, input_fields
from thinkaloud.methods.thought_cloning.symbols import Symbols
from thinkaloud.nets.copying import CopyDecoder
from thinkaloud.nets.decoder import DecoderContext, TextDecoder
from thinkaloud.nets.encoders import ENCODERS, is_small_grid
from thinkaloud.nets.entities import Entities, EntityEncoder
from thinkaloud.nets.observation import ObservationEncoder, encoded_by
from thinkaloud.nets.source_attention import EncodedSources
from thinkaloud.nets.sources import Sources
from thinkaloud.nets.text import EncodedText, TextEncoder


class StepInput(NamedTuple):
    """Frames, collated. A text is the tokens of the distinct ones, and which each frame has."""

    fields: list[Tensor]
    entities: Tensor | None
    texts: list[tuple[Tensor, Tensor]]
    # The rows of each are [3, frames]: the last clause, the new one, and the one acted on.
    clauses: list[tuple[Tensor, Tensor]]
    # If it copies: all the frames for each level that speaks, and then for the rest.
    sources: Sources | None = None


class StepOutput(NamedTuple):
    gates: list[Tensor]  # for each clause, the log-odds that it changes
    contexts: list[DecoderContext]  # and what its decoder writes the new one from
    action: ActionOutput
    state: Tensor
    sighting_nll: Tensor | None = None  # see `Sightings`


class EncodedObservation(NamedTuple):
    vectors: list[Tensor]  # for each level
    entities: Entities | None
    texts: list[EncodedText]
    numbers: list[Tensor]  # of the fields that the head reads
    slots: Entities | None = None  # of the sightings


class LayeredCore(Network):
    def __init__(self, recipe: LayeredRecipe, info: TaskInfo, spec: ModelSpec) -> None:
        super().__init__(info, spec, recipe.width)
        self.recipe, self.reads_thoughts = recipe, self.clauses > 0
        fields, width = input_fields(info, spec.symbols is not None), recipe.width
        uppers = self.clauses or (1 if self.head.horizon > 1 else 2)  # a head of chunks is deep
        self.observation = ObservationEncoder(fields, spec.encoders, 2 * width)
        self.to_levels = nn.Linear(2 * width, (uppers + 1) * width)
        self.text_names = [each.name for each in encoded_by(TextEncoder, fields, spec.encoders)]
        self.text: TextEncoder = ENCODERS.build(
            TEXT, spec.encoders[TEXT.name], width, self.vocabulary
        )
        self.entities: EntityEncoder | None = None
        if sets := encoded_by(EntityEncoder, fields, spec.encoders):
            self.entities = ENCODERS.build(sets[0], spec.encoders[sets[0].name], width)
        elif grids := list(filter(is_small_grid, fields)):
            self.entities = EntityEncoder(grids[0], None, width)
        plain: list[Any] = list(self.observation.plain)
        self.sightings = Sightings(Symbols(**spec.symbols), plain) if spec.symbols else None

        self.levels, self.decoders = nn.ModuleList(), nn.ModuleList()
        self.gates = nn.ModuleList(nn.Linear(width, 1) for _ in range(self.clauses))
        for depth in range(uppers + 1):
            plans, speaks = depth == uppers - 1, depth < self.clauses
            conditions = len(self._visible(depth, self.text_names, range(uppers))) + speaks
            rounds, recalls = recipe.glances if plans else 1, 0
            if self.sightings:  # all but the first look is at what it remembers
                rounds, recalls = 1, max(1, rounds - 1)
            effort = rounds, recipe.graph_rounds * plans
            self.levels.append(
                RecurrentBlock(
                    width,
                    conditions,
                    self.entities,
                    recipe.heads,
                    *effort,
                    self.sources,
                    [FEATURES] * recalls,
                )
            )
            if speaks:
                features = self.entities.features if self.entities else 0
                features = (FEATURES if self.sightings else features) * plans
                self.decoders.append(
                    TextDecoder(len(self.vocabulary), width, features, recipe.heads)
                    if self.sources is None
                    else CopyDecoder(self.sources, width, features, recipe.heads)
                )
        self._read = [[each.field.name for each in plain].index(name) for name in self.head.reads]
        self.state_sizes = [2 * width] * len(self.levels)
        if self.sightings:
            self.state_sizes.append(sum(self.sightings.state_sizes))
        if self._read:
            self.state_sizes.append(1 + sum(plain[i].size for i in self._read))
        self.state_size = sum(self.state_sizes)

    def forward(
        self,
        inputs: StepInput,
        state: Tensor,
        layout: BatchLayout | None = None,
        future: Tensor | None = None,
    ) -> StepOutput:
        """One step of each episode, or with a layout a window of steps."""
        texts = [self.text.encode(*each) for each in inputs.texts]
        seen, states, nll = self.observe(
            inputs.fields, inputs.entities, texts, state, layout, future
        )
        clauses = [self.text.encode(*each) for each in inputs.clauses]
        previous, spoken, heard = ([each.take(role) for each in clauses] for role in range(3))
        sources: Sequence[EncodedSources | None] = [None] * (self.clauses + 1)
        if self.sources is not None:
            sources = self.sources(inputs.sources).chunk(self.clauses + 1)
        return self.step(seen, previous, spoken, heard, sources, states, layout)._replace(
            sighting_nll=nll
        )

    def step(
        self,
        seen: EncodedObservation,
        previous: Sequence[EncodedText],
        spoken: Sequence[EncodedText],
        heard: Sequence[EncodedText],
        sources: Sequence[EncodedSources | None],
        states: Sequence[Tensor],
        layout: BatchLayout | None = None,
    ) -> StepOutput:
        """All the levels. An agent makes the same calls, and samples its clauses between them."""
        states, gates, contexts = list(states), [], []
        for depth in range(self.clauses):
            gate, context, states[depth] = self.upper_step(
                depth, seen, spoken, previous[depth], states[depth], layout, sources[depth]
            )
            gates.append(gate)
            contexts.append(context)
        return StepOutput(
            gates, contexts, *self.lower_step(seen, heard, states, layout, sources[-1])
        )

    def observe(
        self,
        fields: list[Tensor],
        entities: Tensor | None,
        texts: list[EncodedText],
        state: Tensor,
        layout: BatchLayout | None = None,
        future: Tensor | None = None,
    ) -> tuple[EncodedObservation, list[Tensor], Tensor | None]:
        """Also the state in its parts, with what was seen written in, and the sightings' loss."""
        vector, plain = self.observation.encode(fields)
        vectors = list(self.to_levels(vector.relu()).chunk(len(self.levels), 1))
        for depth, summary in enumerate(() if future is None else future.chunk(self.clauses, 1)):
            vectors[depth] = vectors[depth] + summary
        encoded = self.entities(entities) if self.entities else None
        states, slots, nll = list(state.split(self.state_sizes, 1)), None, None
        if self.sightings:
            at = len(self.levels)
            slots, states[at], nll = self.sightings(fields, plain, states[at], layout)
        numbers = [plain[i].float() for i in self._read]
        return EncodedObservation(vectors, encoded, texts, numbers, slots), states, nll

    def upper_step(
        self,
        depth: int,
        seen: EncodedObservation,
        above: Sequence[EncodedText],
        previous: EncodedText,
        state: Tensor,
        layout: BatchLayout | None = None,
        sources: EncodedSources | None = None,
    ) -> tuple[Tensor, DecoderContext, Tensor]:
        """A level that speaks: its gate, its decoder's context and its next state."""
        texts = self._visible(depth, seen.texts, above)
        conditions = [each.vectors() for each in (*texts, previous)]
        features, entities, state = self.levels[depth](
            seen.vectors[depth], conditions, seen.entities, state, layout, sources, seen.slots
        )
        context = DecoderContext(
            features, seen.slots or entities, () if sources else texts, sources
        )
        return self.gates[depth](features).float(), context, state

    def lower_step(
        self,
        seen: EncodedObservation,
        heard: Sequence[EncodedText],
        states: Sequence[Tensor],
        layout: BatchLayout | None = None,
        sources: EncodedSources | None = None,
    ) -> tuple[ActionOutput, Tensor]:
        """The levels that don't speak: the action, and the next state of all the levels."""
        texts, above = ([each.vectors() for each in group] for group in (seen.texts, heard))
        states = list(states)
        for depth in range(self.clauses, len(self.levels)):
            conditions = self._visible(depth, texts, above)
            features, _, states[depth] = self.levels[depth](
                seen.vectors[depth],
                conditions,
                seen.entities,
                states[depth],
                layout,
                sources,
                seen.slots,
            )
            above.append(features)
        direct = []
        if seen.numbers:
            numbers = torch.cat(seen.numbers, 1)
            change, states[-1] = last_change(numbers, states[-1], layout)
            direct = [numbers, change]
        read = sources if self.writes_actions else self._visible(depth, seen.texts, heard)
        action = self.action_output(features, read, direct)
        return action, torch.cat(states, 1)

    def _visible(self, depth: int, texts: Sequence[Any], above: Sequence[Any]) -> list[Any]:
        """What a level reads, of the observed texts and of what the levels above hand down."""
        every = [*texts, *above[:depth]]
        return every[-1:] if depth and not self.spec.actor_sees_all else every
