"""What the objective and the policy need from a model that thinks and acts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.inputs import TRANSCRIPT, transcribe
from thinkaloud.acting.lexicon import Lexicon
from thinkaloud.acting.sampling import Sampler
from thinkaloud.acting.thinking import Thoughts
from thinkaloud.acting.transcript import Transcript
from thinkaloud.acting.vocabulary import Vocabulary
from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Columns
from thinkaloud.methods.base import TaskInfo
from thinkaloud.methods.thought_cloning.block import BatchLayout
from thinkaloud.methods.thought_cloning.spec import ModelSpec
from thinkaloud.methods.thought_cloning.windows import Frames, frames_of
from thinkaloud.nets.heads import HEADS, Head
from thinkaloud.nets.layers import FullPrecisionLinear
from thinkaloud.nets.source_attention import SourceEncoder
from thinkaloud.nets.text_head import TextHead


class ActionOutput(NamedTuple):
    head: Any
    stop: Tensor | None  # the log-odds that a self-ending agent is done


class Scored(NamedTuple):
    thought_nll: Tensor  # summed over frames
    action: ActionOutput
    state: Tensor  # of each episode, after its last frame
    metrics: dict[str, float]
    sighting_nll: Tensor | None = None  # summed over frames


class Network(nn.Module, ABC):
    """Its recurrent state is one row of `state_size` numbers for each episode, zero at first."""

    state_size: int
    reads_thoughts: bool  # the recorded ones, in training

    def __init__(self, info: TaskInfo, spec: ModelSpec, width: int) -> None:
        super().__init__()
        self.info, self.spec, self.clauses = info, spec, spec.clauses
        self.vocabulary = Vocabulary(spec.words)
        self.sources: SourceEncoder | None = None
        if spec.copying:
            lexicon = Lexicon(spec.copying["lexicon"])
            self.sources = SourceEncoder(lexicon, len(spec.copying["fields"]))
        self.writes_actions = issubclass(HEADS.find(spec.head), TextHead)
        extra = [self.sources] * self.writes_actions
        self.head: Head = HEADS.build(info.spaces.action, spec.head, width, *extra)
        self.stop = FullPrecisionLinear(width, 1) if info.spaces.self_ending else None

    def action_output(
        self, features: Tensor, texts: Any = (), direct: Sequence[Tensor] = ()
    ) -> ActionOutput:
        stop = self.stop(features)[:, 0] if self.stop else None
        return ActionOutput(self.head(torch.cat([features, *direct], 1), texts), stop)

    def action_nll(
        self, action: ActionOutput, frames: Frames, rows: np.ndarray | slice = slice(None)
    ) -> tuple[Tensor, Tensor | float]:
        """The negative log-likelihood of what these frames did, and the entropy."""
        nll = self.head.nll(action.head, frames.action_targets[rows])
        entropy = self.head.entropy(action.head)
        if action.stop is None:
            return nll, entropy
        done = torch.from_numpy(frames.ended[rows]).to(action.stop)
        ending = nn.functional.binary_cross_entropy_with_logits(action.stop, done, reduction="none")
        return nll * (1 - done) + ending, entropy * (1 - done)

    def frames_of(self, episode: Episode) -> Frames:
        frames = frames_of(episode, self.info, self.head, self.reads_thoughts)
        if copying := self.spec.copying:
            transcripts, last = np.empty(len(frames), object), Transcript()
            for step in range(len(frames)):
                last = transcribe(self.info, copying["fields"], last, frames.inputs, step)
                transcripts[step] = last
            frames.inputs[TRANSCRIPT] = transcripts
        return frames

    @abstractmethod
    def score(self, frames: Frames, layout: BatchLayout, state: Tensor, forced: bool) -> Scored:
        """Score a window. Unless `forced`, the history is of the network's own thoughts."""

    @abstractmethod
    def think(
        self,
        inputs: Columns,
        history: Thoughts,
        state: Tensor,
        samplers: Sequence[Sampler],
        cutoff: float | None = None,
    ) -> tuple[list[str | None], Any]:
        """The thoughts for one step, and a cache that `act` goes on from."""

    @abstractmethod
    def act(self, cache: Any, thoughts: Thoughts) -> tuple[ActionOutput, Tensor]:
        """The action's outputs, and the next state."""

    def alternatives(self, cache: Any, row: int, thought: str, sampler: Sampler) -> list[str]:
        """Other thoughts that one episode might have had at this step."""
        return []
