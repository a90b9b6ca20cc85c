"""Text as a bag of words and pairs of words. They are hashed, so a model holds none of them."""

from collections.abc import Sequence
from itertools import accumulate, chain

import torch
from torch import Tensor, nn

from thinkaloud.acting.vocabulary import BUCKETS, text_buckets
from thinkaloud.core.spaces import Columns


class HashedTextEncoder(nn.Module):
    """For one field. It is called as an `ObservationEncoder` is."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bag = nn.EmbeddingBag(BUCKETS, width)
        nn.init.normal_(self.bag.weight, std=0.05)  # so that unseen words count for little

    def collate(self, columns: Columns) -> list[Tensor]:
        (texts,) = columns.values()
        bags = [text_buckets(text) for text in texts]
        return [torch.tensor([*chain(*bags)]), torch.tensor([0, *accumulate(map(len, bags[:-1]))])]

    def forward(self, tensors: Sequence[Tensor]) -> Tensor:
        return self.bag(*tensors)
