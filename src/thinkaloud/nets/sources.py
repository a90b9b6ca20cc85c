"""The tokens that each frame may attend to and copy, as tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from thinkaloud.acting.lexicon import Lexicon
from thinkaloud.acting.sources import SourceTokens, find_sources
from thinkaloud.acting.transcript import Transcript


class Sources(NamedTuple):
    """The tokens that each frame may attend to and copy."""

    contexts: Tensor  # [distinct, CONTEXT] word numbers; the first is padding
    numbers: Tensor  # [frames, sources], rows of `contexts`
    features: Tensor  # [frames, sources, features], as bytes
    behind: SourceTokens | None = None

    def take(self, rows: Tensor) -> Sources:
        behind, count = self.behind, self.numbers.shape[1]
        if behind is not None:
            behind = behind.take(rows.cpu().numpy())
            count = behind.places.shape[1]
        numbers, features = (each[:, :count].index_select(0, rows) for each in self[1:3])
        return Sources(self.contexts, numbers, features, behind)

    def span(self, rows: slice) -> Sources:
        """Without copying."""
        behind = self.behind and self.behind._replace(
            places=self.behind.places[rows], spans=self.behind.spans[rows]
        )
        return Sources(self.contexts, self.numbers[rows], self.features[rows], behind)


def collate_sources(
    lexicon: Lexicon,
    transcripts: Sequence[Transcript] | np.ndarray,
    thoughts: Sequence[str] | np.ndarray,
    other_thoughts: Sequence[str] | np.ndarray,
    device: torch.device,
) -> Sources:
    *arrays, behind = find_sources(lexicon, transcripts, thoughts, other_thoughts)
    return Sources._make((*(torch.from_numpy(each).to(device) for each in arrays), behind))
