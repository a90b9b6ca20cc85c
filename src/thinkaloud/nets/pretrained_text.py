"""Texts through a frozen pretrained model, and then through a small learned one."""

from functools import cache
from itertools import batched, chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.vocabulary import Vocabulary
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Field
from thinkaloud.nets.encoders import register_encoder
from thinkaloud.nets.feature_cache import FeatureCache
from thinkaloud.nets.pretrained import Pretrained
from thinkaloud.nets.text import TextEncoder

_WINDOW = 256  # tokens; a longer text is read in parts
_BATCH = 32


class FrozenText:
    """Not a module, so that its weights stay out of checkpoints and optimisers."""

    def __init__(self, source: Pretrained) -> None:
        model = source.load()
        if model.main_input_name != "input_ids":
            raise UserError(f"{source.name} isn't a model of text.")
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model
        self.width = model.config.hidden_size
        self._tokenizer = source.tokenizer()
        self._tokenizer.no_padding()
        positions = getattr(model.config, "max_position_embeddings", 2 * _WINDOW)
        self._tokenizer.enable_truncation(min(_WINDOW, positions - 2))  # RoBERTa reserves two
        self._cache: FeatureCache | None = None

    def states(self, texts: list[str], device: torch.device, learning: bool) -> list[np.ndarray]:
        """[tokens, width] for each. An agent that only acts meets ever new ones, and keeps none."""
        texts = [text.encode(errors="replace").decode() for text in texts]  # half of an emoji
        if learning:
            self._cache = self._cache or FeatureCache()
        if self._cache is None:
            return self._encode(texts, device)
        return self._cache.features(
            (text.encode() for text in texts),
            lambda rows: self._encode([texts[row] for row in rows], device),
        )

    @torch.no_grad()
    def _encode(self, texts: list[str], device: torch.device) -> list[np.ndarray]:
        windows = [
            [tuple(each.ids or [0]) for each in (first, *first.overflowing)]
            for first in map(self._tokenizer.encode, texts)
        ]
        by_length = sorted(dict.fromkeys(chain(*windows)), key=len)
        states = {}
        for batch in batched(by_length, _BATCH, strict=False):
            ids = nn.utils.rnn.pad_sequence(list(map(torch.tensor, batch)), batch_first=True)
            mask = torch.arange(ids.shape[1]) < torch.tensor(list(map(len, batch)))[:, None]
            with torch.autocast(device.type, enabled=False):  # the same in training as in acting
                output = self.model.to(device)(ids.to(device), attention_mask=mask.to(device))
            normed = nn.functional.layer_norm(output.last_hidden_state, [self.width])
            for window, row in zip(batch, normed.half().cpu().numpy(), strict=True):
                states[window] = row[: len(window)]
        return [np.concatenate([states[each] for each in parts]) for parts in windows]


frozen_text = cache(FrozenText)


@register_encoder("pretrained text")
class PretrainedTextEncoder(TextEncoder):
    """Its config is a `Pretrained`. The frozen model runs in `collate`."""

    most_characters = 1000

    def __init__(self, field: Field, config: Any, width: int, vocabulary: Vocabulary) -> None:
        super().__init__(field, config, width, vocabulary)
        self.frozen = frozen_text(Pretrained(**config))
        self.tokens = nn.Sequential(
            nn.Linear(self.frozen.width, width),
            nn.GELU(),
            nn.Linear(width, width),
            nn.LayerNorm(width),
        )
        self.summary = nn.Sequential(
            nn.Linear(self.frozen.width + width, width), nn.LayerNorm(width)
        )

    @classmethod
    def accepts(cls, field: Field) -> bool:
        return False  # only the setting `text_encoder` chooses it

    def collate(self, values: np.ndarray) -> Tensor:
        """[texts, tokens, width], with zeros as padding."""
        device = next(self.parameters()).device
        states = self.frozen.states(values.tolist(), device, self.training)
        return nn.utils.rnn.pad_sequence(list(map(torch.from_numpy, states)), batch_first=True)

    def forward(self, frozen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        present, frozen = frozen.any(2), frozen.float()
        states = self.tokens(frozen)
        # Sentence encoders are trained to be averaged. The maximum keeps single words.
        mean = frozen.sum(1) / present.sum(1, keepdim=True)
        peak = states.masked_fill(~present[..., None], -torch.inf).amax(1)
        return self.summary(torch.cat([mean, peak], 1)), states, present


def pretrained_text_spec(name: str) -> dict[str, Any]:
    return {"name": "pretrained text", "module": None, "config": Pretrained.named(name)._asdict()}
