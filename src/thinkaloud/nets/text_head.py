"""The head of text actions: commands, replies and tool calls."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from thinkaloud.acting.call_grammar import CallGrammar, measure_tools
from thinkaloud.acting.choosing import choose_texts
from thinkaloud.acting.sampling import Pick, Sampler
from thinkaloud.acting.vocabulary import fewest_episodes
from thinkaloud.core.episode import Episode
from thinkaloud.core.policy import Choice
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.core.text import split_tokens
from thinkaloud.core.tool_calls import canonical
from thinkaloud.nets.copying import CopyDecoder
from thinkaloud.nets.decoder import DecoderContext
from thinkaloud.nets.heads import Head, register_head
from thinkaloud.nets.source_attention import EncodedSources, SourceEncoder
from thinkaloud.nets.writing import score_texts, write_copying

_LONGER = 64  # tokens, since what it copies may be longer than any action in training


@register_head("text")
class TextHead(Head):
    """In place of encoded texts, `forward` takes the sources that it may copy."""

    def __init__(self, field: Field, config: Any, width: int, encoder: SourceEncoder) -> None:
        super().__init__(field, config, width)
        self.decoder = CopyDecoder(encoder, width)
        self.completion = CallGrammar(config).completion if config["calls"] else None

    @classmethod
    def accepts(cls, field: Field) -> bool:
        return field.kind is Kind.TEXT

    @staticmethod
    def measure(field: Field, episodes: Iterable[Episode]) -> Any:
        actions = [list(map(canonical, episode.actions)) for episode in episodes]
        longest = max((len(split_tokens(text)) for text in set().union(*actions)), default=0)
        return measure_tools(actions, fewest_episodes(len(actions))) | {
            "longest": longest + _LONGER
        }

    def targets(self, actions: np.ndarray) -> np.ndarray:
        return np.array(list(map(canonical, actions)), object)

    def forward(self, features: Tensor, texts: EncodedSources) -> DecoderContext:
        return DecoderContext(features, None, sources=texts)

    def nll(self, outputs: DecoderContext, targets: np.ndarray) -> Tensor:
        texts = [each or "" for each in targets]  # a self-ending agent's last frame has none
        scores = score_texts(self.decoder, outputs, texts, np.arange(len(texts)))
        return scores.nll + scores.spacing

    def choose(
        self, outputs: DecoderContext, samplers: Sequence[Sampler], cutoff: float
    ) -> list[Choice]:
        def write(rows: list[int], pick: Pick) -> list[str]:
            own = outputs.take(torch.tensor(rows, device=outputs.features.device))
            return write_copying(self.decoder, own, pick, self.config["longest"], self.completion)

        def nll(row: int, texts: list[str]) -> np.ndarray:
            rows = np.full(len(texts), row)
            return score_texts(self.decoder, outputs, texts, rows).nll.cpu().numpy()

        return choose_texts(write, nll, samplers, cutoff)
