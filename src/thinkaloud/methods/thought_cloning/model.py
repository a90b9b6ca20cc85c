"""The default model: a stack of levels, each of which hands a clause to the one below.

    mission -> intention -> plan -> action

A level that speaks keeps its clause until its gate says otherwise, so few steps need decoding.
With no clauses this is behaviour cloning: the same levels hand down vectors.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.spaces import Columns, Kind
from thinkaloud.core.text import SEPARATOR
from thinkaloud.methods.thought_cloning.blueprint import (
    Blueprint,
    input_fields,
    split_clauses,
)
from thinkaloud.methods.thought_cloning.clause_loss import clause_surprise
from thinkaloud.methods.thought_cloning.level import Level
from thinkaloud.methods.thought_cloning.network import Network, Scored
from thinkaloud.methods.thought_cloning.recipe import LayeredRecipe
from thinkaloud.methods.thought_cloning.speaker import Cue, Speaker
from thinkaloud.methods.thought_cloning.windows import Frames, Layout
from thinkaloud.nets.actions import ActionHead
from thinkaloud.nets.fields import FieldEncoder
from thinkaloud.nets.method import Setting
from thinkaloud.nets.sampling import Streak, draw
from thinkaloud.nets.sentences import Reading, SentenceEncoder
from thinkaloud.nets.things import Things, ThingSource
from thinkaloud.nets.vocabulary import Vocabulary

_ALTERNATIVES = 32
_LOOSE_CUTOFF = 0.01  # for words, when the aim is another thought
_IMAGINATION = 1.5  # the temperature at which they are sampled


@dataclass
class Moment:
    """What the levels share about a batch of frames, and what they have made of it so far."""

    seen: Sequence[Tensor]  # for each level
    things: Things | None
    texts: list[np.ndarray]  # the observed ones, by field
    text_cues: list[Tensor]
    memories: list[Tensor]
    confidence: np.ndarray  # the probability of the choices that made each thought
    planning: Cue | None = None  # the last upper level's outputs

    def take(self, rows: np.ndarray) -> Moment:
        """Copies of some frames, once they have been thought about, with their confidence reset."""
        assert self.planning is not None
        return Moment(
            [each[rows] for each in self.seen],
            self.things and self.things.take(rows),
            [each[rows] for each in self.texts],
            [each[rows] for each in self.text_cues],
            [each[rows] for each in self.memories],
            np.ones(len(rows)),
            self.planning.take(rows),
        )


class LayeredModel(Network):
    def __init__(self, recipe: LayeredRecipe, setting: Setting, blueprint: Blueprint) -> None:
        super().__init__()
        self.recipe, self.blueprint, self.clauses = recipe, blueprint, blueprint.clauses
        fields, width = input_fields(setting), recipe.width
        self.text_names = [field.name for field in fields if field.kind is Kind.TEXT]
        self.source = ThingSource.among(fields)
        self.words, vocabulary = blueprint.words, Vocabulary(blueprint.words)
        self.sentences = SentenceEncoder(vocabulary, width)

        uppers = self.clauses or 2
        self.fields = FieldEncoder(fields, blueprint.scales, 2 * width)
        self.spread = nn.Linear(2 * width, (uppers + 1) * width)
        self.levels = nn.ModuleList(
            Level(
                width,
                len(self._cues(depth, self.text_names, ["clause"] * uppers, "previous")),
                self.source,
                recipe.heads,
                glances=recipe.glances if depth == uppers - 1 else 1,
                rounds=recipe.graph_rounds if depth == uppers - 1 else 0,
            )
            for depth in range(uppers + 1)
        )
        self.speakers = nn.ModuleList(
            Speaker(vocabulary, width, self.source if depth == uppers - 1 else None, recipe.heads)
            for depth in range(self.clauses)
        )
        self.head = ActionHead(setting.spaces, blueprint.action_scales, width)
        self.reads_thoughts = self.clauses > 0
        self.state_size = 2 * width * len(self.levels)

    def _cues(self, depth: int, texts: list, above: list, previous: object) -> list:
        """What a level is told: the observed texts, the clauses above, and its own last clause."""
        told = [*texts, *above[:depth]]
        if depth and not self.blueprint.actor_sees_all:
            told = told[-1:]
        return [*told, previous] if depth < self.clauses else told

    def _moment(
        self, inputs: Columns, text_cues: list[Tensor], state: Tensor, hindsight: Tensor | None
    ) -> Moment:
        encoded = self.fields(inputs)
        seen = list(self.spread(encoded.relu()).chunk(len(self.levels), 1))
        for depth, future in enumerate(
            () if hindsight is None else hindsight.chunk(self.clauses, 1)
        ):
            seen[depth] = seen[depth] + future
        things = self.source(inputs, encoded.device) if self.source else None
        texts = [inputs[name] for name in self.text_names]
        memories = list(state.to(encoded.device).chunk(len(self.levels), 1))
        return Moment(seen, things, texts, text_cues, memories, np.ones(len(encoded)))

    def _run(
        self,
        depth: int,
        moment: Moment,
        above: list[Tensor],
        previous: Tensor | None = None,
        layout: Layout | None = None,
    ) -> tuple[Tensor, Things | None]:
        cues = self._cues(depth, moment.text_cues, above, previous)
        features, things, moment.memories[depth] = self.levels[depth](
            moment.seen[depth], cues, moment.things, moment.memories[depth], layout
        )
        return features, things

    def _run_silently(self, moment: Moment, layout: Layout | None) -> Tensor:
        above: list[Tensor] = []
        for depth in range(len(self.levels)):
            above.append(self._run(depth, moment, above, None, layout)[0])
        return above[-1]

    def _split(self, thoughts: Sequence[str | None] | np.ndarray) -> np.ndarray:
        """[clauses, thoughts]"""
        return np.array([split_clauses(each, self.clauses) for each in thoughts], object).T

    def score(
        self,
        frames: Frames,
        layout: Layout,
        state: Tensor,
        forced: bool,
        hindsight: Tensor | None = None,
    ) -> Scored:
        texts = [self.sentences(frames.inputs[name]) for name in self.text_names]
        moment = self._moment(frames.inputs, [_summaries(each) for each in texts], state, hindsight)
        surprise = moment.seen[0].new_zeros((), dtype=torch.float32)
        metrics: dict[str, float] = {}
        if not self.clauses:
            features = self._run_silently(moment, layout)
            return Scored(surprise, features, torch.cat(moment.memories, 1), metrics)

        if not forced:
            frames = self._with_own_thoughts(frames, layout, state)
        history, targets, heard = map(self._split, (frames.history, frames.targets, frames.heard))
        told = np.where(targets.astype(bool), targets, heard)
        clauses = self.sentences(np.concatenate([history, told, heard], None))
        rows = clauses.rows.view(3, self.clauses, -1)
        earlier, above, followed = (
            [clauses.summaries.index_select(0, each) for each in group] for group in rows
        )
        for depth in range(self.clauses):
            features, things = self._run(depth, moment, above, earlier[depth], layout)
            spoken = [clauses._replace(rows=each) for each in rows[1]]
            contexts = self._cues(depth, texts, spoken, None)[:-1]
            loss, accuracy = clause_surprise(
                self.speakers[depth],  # type: ignore[arg-type]
                Cue(features, things, contexts),
                history[depth],
                targets[depth],
                self.recipe.rehearsal,
            )
            surprise = surprise + loss
            name = ("intention", "plan")[depth] if self.clauses == 2 else "thought"
            metrics |= {f"{name}_{what}": value for what, value in accuracy.items()}
        features = self._run(self.clauses, moment, followed, None, layout)[0]
        return Scored(surprise, features, torch.cat(moment.memories, 1), metrics)

    def _with_own_thoughts(self, frames: Frames, layout: Layout, state: Tensor) -> Frames:
        random, cutoff = Random(int(torch.randint(1 << 31, ()))), self.recipe.thought_cutoff
        self.sentences.eval()
        with torch.no_grad(), torch.autocast(self.head.output.weight.device.type, enabled=False):
            history, own, _ = self.think_through(frames, layout, state.clone(), random, cutoff)
        self.sentences.train()
        heard = own if self.recipe.actor_hears_own else frames.heard
        return replace(frames, history=history, heard=heard)

    def think_through(
        self,
        frames: Frames,
        layout: Layout,
        state: Tensor,
        random: Random,
        cutoff: float,
        hindsight: Tensor | None = None,
        revise: Callable[[np.ndarray, np.ndarray, Moment], np.ndarray] | None = None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Think through recorded steps as the agent would.

        Returns each step's previous thought, its thought, and the confidence in that. At each step,
        `revise` gets the rows, their thoughts and the moment, and may change the last two.
        """
        steps, lanes = np.divmod(layout.cells[: layout.real], layout.lanes)
        history, own, sure = frames.history.copy(), frames.heard.copy(), np.ones(len(frames))
        for step in range(layout.steps):
            rows = np.flatnonzero(steps == step)
            if step:
                history[rows] = own[rows - 1]
            own[rows], moment = self.think(
                {name: values[rows] for name, values in frames.inputs.items()},
                history[rows],
                state[lanes[rows]],
                [random] * len(rows),
                (),
                cutoff,
                None if hindsight is None else hindsight[rows],
            )
            # Keeping a thought is no surer than having chosen it.
            kept = (own[rows] == history[rows]) & (step > 0)
            moment.confidence = np.minimum(moment.confidence, np.where(kept, sure[rows - 1], 1))
            if revise is not None:
                own[rows] = revise(rows, own[rows], moment)
            state[lanes[rows]], sure[rows] = torch.cat(moment.memories, 1).cpu(), moment.confidence
        return history, own, sure

    def think(
        self,
        inputs: Columns,
        history: Sequence[str | None] | np.ndarray,
        state: Tensor,
        randoms: Sequence[Random],
        streaks: Sequence[Sequence[Streak]],
        cutoff: float | None = None,
        hindsight: Tensor | None = None,
    ) -> tuple[list[str | None], Moment]:
        recall = self.sentences.recall
        text_cues = [recall(inputs[name]) for name in self.text_names]
        moment = self._moment(inputs, text_cues, state, hindsight)
        if not self.clauses:
            return [None] * len(history), moment
        clauses, cutoff = self._split(history), cutoff or self.recipe.thought_cutoff
        above: list[Tensor] = []
        for depth, speaker in enumerate(self.speakers):
            moment.planning = Cue(*self._run(depth, moment, above, recall(clauses[depth])), [])
            odds = speaker.gate(moment.planning.features).float().cpu().numpy()  # type: ignore[operator]
            options = np.hstack([np.zeros_like(odds), odds])
            options[clauses[depth] == "", 0] = -np.inf  # there is nothing to keep
            runs, before = [each[depth] for each in streaks], clauses[depth].copy()
            overdue = np.array([run.overdue for run in runs] or False)
            changes, likelihood = draw(options, randoms, cutoff, runs)
            moment.confidence *= likelihood
            for wanted, least in ((~overdue, cutoff), (overdue, _LOOSE_CUTOFF)):
                if len(rows := np.flatnonzero(changes & wanted)):
                    chance = [randoms[row] for row in rows.tolist()]
                    clauses[depth, rows] = self._write(depth, moment, clauses, rows, chance, least)
            for row in np.flatnonzero(overdue & (clauses[depth] == before)).tolist():
                runs[row].option, runs[row].denied = 0, 1.0  # it only repeated itself
            if depth + 1 < self.clauses:
                above.append(recall(clauses[depth]))
        return [SEPARATOR.join(each) for each in clauses.T], moment

    def _write(
        self,
        depth: int,
        moment: Moment,
        clauses: np.ndarray,
        rows: np.ndarray,
        randoms: Sequence[Random],
        cutoff: float,
        temperature: float = 1.0,
    ) -> list[str]:
        def pick(logits: np.ndarray, going: np.ndarray) -> np.ndarray:
            words, likelihood = draw(
                logits / temperature, [randoms[row] for row in going.tolist()], cutoff
            )
            moment.confidence[rows[going]] *= likelihood
            return words

        speaker = self.speakers[depth]
        assert moment.planning is not None and isinstance(speaker, Speaker)
        contexts = self._cues(depth, moment.texts, list(clauses), None)[:-1]
        quotable = [self.sentences.reread(texts[rows]) for texts in contexts]
        cue = moment.planning.take(rows)._replace(contexts=quotable)
        return speaker.write(cue, pick, self.blueprint.longest_clause)

    def imagine(self, moment: Moment, thoughts: Sequence[str], random: Random) -> list[str]:
        """Another plan for each frame, sampled more freely than the agent would."""
        clauses, rows = self._split(thoughts), np.arange(len(thoughts))
        randoms = [random] * len(rows)
        clauses[-1] = self._write(
            self.clauses - 1, moment, clauses, rows, randoms, _LOOSE_CUTOFF, _IMAGINATION
        )
        return [SEPARATOR.join(each) for each in clauses.T]

    def alternatives(self, moment: Moment, row: int, thought: str, random: Random) -> list[str]:
        copies = moment.take(np.full(_ALTERNATIVES, row))
        return list(dict.fromkeys(self.imagine(copies, [thought] * _ALTERNATIVES, random)))

    def act(self, moment: Moment, thoughts: Sequence[str | None]) -> tuple[Tensor, Tensor]:
        moment = replace(moment, memories=list(moment.memories))
        if self.clauses:
            above = [self.sentences.recall(clause) for clause in self._split(thoughts)]
            features = self._run(self.clauses, moment, above)[0]
        else:
            features = self._run_silently(moment, None)
        return features, torch.cat(moment.memories, 1)


def _summaries(reading: Reading) -> Tensor:
    return reading.summaries.index_select(0, reading.rows)
