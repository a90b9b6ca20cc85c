"""Scoring and sampling the texts of a decoder that copies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.lexicon import SHAPES, TOKEN
from thinkaloud.acting.padding import round_up
from thinkaloud.acting.sampling import Pick
from thinkaloud.acting.sources import SourceTokens
from thinkaloud.acting.vocabulary import END, PAD, UNKNOWN
from thinkaloud.acting.writing import Completion, Written, collate_written, sample_copying
from thinkaloud.nets.copying import CopyDecoder, NextToken
from thinkaloud.nets.decoder import DecoderContext, previous_words

_SAMPLED_WORDS = 2048  # in training, these stand for a lexicon that is much larger
_MOST_CELLS = 4_000_000  # texts x tokens x sources that are scored at once
_SPARE_CELLS = 60_000  # of padding, which cost about as much as one more batch


class TextScores(NamedTuple):
    nll: Tensor  # of each text's tokens
    spacing: Tensor  # and of the spaces between them
    right: np.ndarray  # whether each of its tokens was likelier than not


def score_texts(
    decoder: CopyDecoder,
    context: DecoderContext,
    texts: Sequence[str] | np.ndarray,
    rows: np.ndarray,
) -> TextScores:
    """Text i is written in row `rows[i]` of the context. Those of like length go together."""
    tokens = [decoder.lexicon.tokenise(text).tokens for text in texts]
    order = np.argsort(list(map(len, tokens)), kind="stable")
    device, parts = context.features.device, []
    for group in _groups(order, list(map(len, tokens)), _tokens_behind(context).places.shape[1]):
        padded = np.resize(group, round_up(len(group), 8 if len(group) > 8 else 2))
        written = np.zeros((len(padded), round_up(len(tokens[group[-1]]), 2)), TOKEN)
        for row, at in zip(written.view(np.uint8), group, strict=False):
            row[: tokens[at].nbytes] = tokens[at].view(np.uint8)
        own = context.take(torch.from_numpy(rows[padded]).to(device))
        arrays = collate_written(decoder.lexicon, _tokens_behind(own), written)
        tensors = Written(*(torch.from_numpy(each).to(device) for each in arrays))
        parts.append(torch.stack(score_tokens(decoder, own, tensors))[:, : len(group)])
    nll, spacing, worst = torch.cat(parts, 1)[:, order.argsort()]
    return TextScores(nll, spacing, (worst < np.log(2)).cpu().numpy())


def _groups(order: np.ndarray, lengths: list[int], sources: int) -> list[np.ndarray]:
    groups, stop = [], len(order)
    for at in reversed(range(len(order) - 1)):
        longest = lengths[order[stop - 1]]
        spare = (longest - lengths[order[at]]) * (at + 1) * sources  # if all the rest join it
        is_shorter = 3 * lengths[order[at]] < 2 * longest and spare > _SPARE_CELLS
        if is_shorter or (stop - at) * longest * sources > _MOST_CELLS:
            groups.append(order[at + 1 : stop])
            stop = at + 1
    return [order[:stop], *reversed(groups)]


def score_tokens(
    decoder: CopyDecoder, context: DecoderContext, written: Written
) -> tuple[Tensor, Tensor, Tensor]:
    """Each text's loss on its tokens, on its spaces, and on its worst token."""
    codes, hints, equal, outputs, inputs, spaced = written
    device = context.features.device
    found = decoder(decoder.prepare(context), previous_words(inputs), hints, codes)
    # What is neither known nor there to copy is taken in another case, or else as UNKNOWN.
    nearest = torch.where((inputs > UNKNOWN) & (inputs < SHAPES.stop), UNKNOWN, inputs)
    logits, targets = _word_logits(decoder, found, nearest)
    of_words, of_sources = (
        torch.cat([logits.float(), found.sources], 2).softmax(2).tensor_split([logits.shape[2]], 2)
    )
    from_lexicon = of_words.gather(2, targets[..., None])[..., 0] * ((outputs > 0) | ~equal.any(2))
    losses = -(from_lexicon + (of_sources * equal).sum(2) + 1e-20).log() * (inputs != PAD)
    has_space = (inputs[:, :-1] > END) & (torch.arange(inputs.shape[1] - 1, device=device) > 0)
    spacing = nn.functional.binary_cross_entropy_with_logits(
        found.spaced[:, 1:], spaced[:, :-1].float(), has_space.float(), reduction="none"
    )
    return losses.sum(1), spacing.sum(1), losses.detach().amax(1)


def _word_logits(decoder: CopyDecoder, found: NextToken, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Training samples a large lexicon (Jean et al., 2015), and renumbers the targets."""
    count = decoder.lexicon.writable
    if not (torch.is_grad_enabled() and count > 2 * _SAMPLED_WORDS):
        return decoder.words(found.features), targets
    half = _SAMPLED_WORDS // 2  # the commonest are always there
    sure = torch.zeros(count, dtype=torch.bool, device=targets.device)
    sure[:half] = sure[targets] = True
    others = (~sure).nonzero()[:, 0]
    size = min(len(others), round_up(count - len(others) + half, 256) - count + len(others))
    drawn = others[torch.randperm(len(others))[:size]]
    words = torch.cat([sure.nonzero()[:, 0], drawn])
    bias = decoder.words.bias[words] + ~sure[words] * np.log(max(len(others), 1) / max(size, 1))
    logits = nn.functional.linear(found.features, decoder.words.weight.index_select(0, words), bias)
    return logits, (sure.cumsum(0) - 1)[targets]


def _tokens_behind(context: DecoderContext) -> SourceTokens:
    assert context.sources and context.sources.sources.behind
    return context.sources.sources.behind


def write_copying(
    decoder: CopyDecoder,
    context: DecoderContext,
    pick: Pick,
    longest: int,
    completion: Completion | None = None,
) -> list[str]:
    """A text for each row of the context."""
    cache, state = decoder.prepare(context), None

    def step(going: np.ndarray, *arrays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nonlocal state
        words, hints, codes = (torch.from_numpy(x).to(context.features.device) for x in arrays)
        found, state = decoder.step(cache, words, hints, codes, state)
        probs, spaced = (each.cpu().numpy()[going, 0] for each in decoder.for_sampling(found))
        return probs, spaced

    return sample_copying(step, decoder.lexicon, _tokens_behind(context), pick, longest, completion)
