import numpy as np
import pytest
import torch
from torch import nn

from thinkaloud.nets.packed_lstm import read_words
from thinkaloud.nets.traits import Traits


def assert_same_with_gradients(ours, reference, leaves):
    torch.testing.assert_close(ours, reference, atol=1e-5, rtol=1e-4)
    direction = torch.randn_like(ours)
    gradients = [torch.autograd.grad(each, leaves, direction) for each in (ours, reference)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_reading_words_equals_pytorchs_lstm(seed, backwards):
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    lstm, embedding = nn.LSTM(6, 4), nn.Embedding(9, 6)
    words, lengths = random.integers(9, size=(7, 5)), random.integers(1, 6, size=7)
    prompts = torch.randn(7, 6, requires_grad=True)
    reference = torch.zeros(7, 5, 4)
    for row, length in enumerate(lengths):
        order = torch.arange(length).flip(0) if backwards else torch.arange(length)
        reference[row, order] = lstm(embedding(torch.tensor(words[row])[order]) + prompts[row])[0]
    ours = read_words(lstm, embedding, words, lengths, prompts, backwards)
    assert_same_with_gradients(ours, reference, [prompts, embedding.weight, *lstm.parameters()])


@pytest.mark.parametrize("seed", range(3))
def test_sparse_products_equal_the_dense_ones_that_a_gpu_takes(seed):
    torch.manual_seed(seed)
    random, sizes = np.random.default_rng(seed), (3, 5, 2)
    traits = Traits(random.integers(sizes, size=(4, 6, 3)), random.integers(7, size=4), sizes)
    dense = traits.dense(torch.device("cpu"))
    queries, weights = (torch.randn(4, 2, size, requires_grad=True) for size in (10, 6))
    assert_same_with_gradients(traits.score(queries), queries @ dense.mT, [queries])
    assert_same_with_gradients(traits.blend(weights), weights @ dense, [weights])
