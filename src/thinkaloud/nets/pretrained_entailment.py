"""The pretrained model that reads thoughts in other words than an agent's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from thinkaloud.nets.pretrained import Pretrained

ENTAILMENT = Pretrained(
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    "06d6fd89edd4f978",
)
_NEAR = 64  # tokens


class EntailmentModel:
    """The `LanguageModel` of `guards.paraphrase`."""

    def __init__(self, bfloat16: bool) -> None:
        self._model = ENTAILMENT.load("MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING")
        _keep_near_positions(self._model.deberta.encoder)
        self._bfloat16 = bfloat16
        for module in self._model.deberta.modules():
            if bfloat16 and isinstance(module, torch.nn.Linear):
                module.bfloat16()  # once, where autocast would convert it at every call
        self._tokenizer = ENTAILMENT.tokenizer()
        self._embeddings = self._model.get_input_embeddings().weight
        # Of common words. All embeddings share this, which would make any two seem alike.
        self._centre = self._embeddings[1000:30_000].mean(0)

    def word_vectors(self, words: Sequence[str]) -> np.ndarray:
        pieces = [self._tokenizer.encode(word, add_special_tokens=False).ids for word in words]
        vectors = torch.stack([(self._embeddings[ids] - self._centre).sum(0) for ids in pieces])
        return torch.nn.functional.normalize(vectors).numpy()

    def entailment(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        encoded = self._tokenizer.encode_batch(list(pairs))
        ids = torch.tensor([each.ids for each in encoded])
        mask = torch.tensor([each.attention_mask for each in encoded])
        with torch.autocast("cpu", torch.bfloat16, enabled=self._bfloat16):
            logits = self._model(ids, attention_mask=mask).logits
        return logits.float().softmax(1).numpy()


def _keep_near_positions(encoder: Any) -> None:
    """Every call projects all 512 relative positions, which costs more than a few short texts do.

    The results stay the same for texts of up to `_NEAR` tokens.
    """
    table, middle = encoder.rel_embeddings.weight, encoder.position_buckets
    table.data = table[middle - _NEAR : middle + _NEAR]
    for module in encoder.modules():
        if hasattr(module, "position_buckets"):
            module.position_buckets = -1
            module.max_relative_positions = module.pos_ebd_size = _NEAR
