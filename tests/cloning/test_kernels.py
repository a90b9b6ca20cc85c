import numpy as np
import pytest
import torch
from torch import nn

from thinkaloud.nets.packed_lstm import read_words
from thinkaloud.nets.sentences import SentenceEncoder
from thinkaloud.nets.traits import Traits
from thinkaloud.nets.vocabulary import Vocabulary


def assert_same_with_gradients(ours, reference, leaves):
    torch.testing.assert_close(ours, reference, atol=1e-5, rtol=1e-4)
    direction = torch.randn_like(ours)
    gradients = [torch.autograd.grad(each, leaves, direction) for each in (ours, reference)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("directions", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_reading_words_equals_pytorchs_lstm(seed, directions):
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    lstms, embedding = nn.ModuleList(nn.LSTM(6, 4) for _ in range(directions)), nn.Embedding(9, 6)
    words, lengths = random.integers(9, size=(7, 5)), random.integers(1, 6, size=7)
    prompts = torch.randn(7, 6, requires_grad=True)
    reference = torch.zeros(7, 5, directions, 4)
    for row, length in enumerate(lengths):
        inputs = embedding(torch.tensor(words[row])) + prompts[row]
        for backwards, lstm in enumerate(lstms):
            order = torch.arange(length).flip(0) if backwards else torch.arange(length)
            reference[row, order, backwards] = lstm(inputs[order])[0]
    ours = read_words(lstms, embedding, words, lengths, prompts)
    leaves = [prompts, embedding.weight, *lstms.parameters()]
    assert_same_with_gradients(ours, reference.flatten(2), leaves)


def test_remembered_sentences_are_as_if_read_afresh():
    encoder = SentenceEncoder(Vocabulary([" go", " to", " it"]), 8).eval()
    encoder.recall(["go to it to go", "it"])
    texts = ["it", "go to", "it", "go to it to go"]
    fresh, remembered = encoder(texts), encoder.reread(texts)
    torch.testing.assert_close(encoder.recall(texts), fresh.summaries[fresh.rows])
    one, other = (each.words.take(each.rows) for each in (fresh, remembered))
    assert one.present.sum(1).tolist() == other.present.sum(1).tolist() == [2, 3, 2, 6]
    torch.testing.assert_close(one.states[one.present], other.states[other.present])


@pytest.mark.parametrize(("seed", "count"), [(0, 1), (1, 2), (2, 4), (3, 7)])
def test_sparse_products_equal_the_dense_ones_that_a_gpu_takes(seed, count):
    torch.manual_seed(seed)
    random, sizes = np.random.default_rng(seed), (3, 5, 2)
    traits = Traits(random.integers(sizes, size=(4, 6, 3)), random.integers(7, size=4), sizes)
    dense = traits.dense(torch.device("cpu"))
    queries, weights = (torch.randn(4, count, size, requires_grad=True) for size in (10, 6))
    assert_same_with_gradients(traits.score(queries), queries @ dense.mT, [queries])
    assert_same_with_gradients(traits.blend(weights), weights @ dense, [weights])
