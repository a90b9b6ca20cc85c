"""The head of text actions: commands, replies and tool calls."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from thinkaloud.acting.call_grammar import CallGrammar, measure_tools
from thinkaloud.acting.sampling import Sampler, draw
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
_TOKENS_PER_CHOICE = 4  # a command is several draws, so each one's cutoff is stricter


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
        cutoff **= 1 / _TOKENS_PER_CHOICE
        free = [row for row, sampler in enumerate(samplers) if sampler.candidates is None]

        def pick(logits: np.ndarray, going: np.ndarray) -> np.ndarray:
            return draw(logits, [samplers[free[each]] for each in going], cutoff)[0]

        actions = {}
        if free:
            own = outputs.take(torch.tensor(free, device=outputs.features.device))
            texts = write_copying(self.decoder, own, pick, self.config["longest"], self.completion)
            actions = dict(zip(free, map(canonical, texts), strict=True))
        for row, sampler in enumerate(samplers):
            if (given := sampler.candidates) is not None:
                rows, texts = np.full(len(given), row), list(map(canonical, given))
                nll = score_texts(self.decoder, outputs, texts, rows).nll.cpu().numpy()
                actions[row] = given[draw(-nll[None], [sampler], cutoff)[0][0]]
        return [Choice(actions[row]) for row in range(len(samplers))]
