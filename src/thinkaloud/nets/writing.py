"""Scoring and sampling the texts of a decoder that copies."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.lexicon import SHAPES, TOKEN, Lexicon
from thinkaloud.acting.padding import round_up
from thinkaloud.acting.vocabulary import END, PAD, UNKNOWN
from thinkaloud.core.text import SPACED_WORD
from thinkaloud.nets.copying import CopyDecoder, NextToken
from thinkaloud.nets.decoder import DecoderContext, Pick, previous_words
from thinkaloud.nets.sources import SourceTokens

type Completion = Callable[[str], str | None]
"""What would make a text that starts like this well formed, or None if nothing could."""

_SAMPLED_WORDS = 2048  # in training, these stand for a lexicon that is much larger
_MOST_CELLS = 4_000_000  # texts x tokens x sources that are scored at once
_SPARE_CELLS = 60_000  # of padding, which cost about as much as one more batch
_TRIED = 200  # tokens, for one that keeps a text well formed
_LONGEST_LIST = 64  # tokens
_NEGLIGIBLE = 1e-3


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
        parts.append(_score(decoder, own, written)[:, : len(group)])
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


def _score(decoder: CopyDecoder, context: DecoderContext, written: np.ndarray) -> Tensor:
    """[3, texts]: the loss on the tokens, on the spaces, and on the worst token."""
    lexicon, device = decoder.lexicon, context.features.device
    codes, hints, equal, outputs, inputs, spaced = (
        torch.from_numpy(np.ascontiguousarray(each)).to(device)
        for each in (
            *_tokens_behind(context).match(written),
            written["output"].astype(np.int64),
            _as_input(lexicon, written["word"]),
            written["spaced"],
        )
    )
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
    return torch.stack([losses.sum(1), spacing.sum(1), losses.detach().amax(1)])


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


def _as_input(lexicon: Lexicon, words: np.ndarray) -> np.ndarray:
    return np.where(words < lexicon.writable, words, UNKNOWN).astype(np.int64)


def _tokens_behind(context: DecoderContext) -> SourceTokens:
    assert context.sources and context.sources.sources.behind
    return context.sources.sources.behind


class _Draft:
    """A text under way. The space before its last token is settled a step late."""

    def __init__(self, completion: Completion | None) -> None:
        self.completion, self.text = completion, ""
        self.tokens: list[str] = []

    def joinings(self, token: str, last: str, spaced: bool = False) -> list[str]:
        """The well-formed ways to add a token after the last, best first."""
        gaps = [" ", ""] if spaced else ["", " "]
        if not last or "\n" in (last[0], token[0]):
            gaps = [""]
        elif SPACED_WORD.fullmatch(last) and SPACED_WORD.fullmatch(token):
            gaps = [" "]
        texts = [self.text + gap + token for gap in gaps]
        return [x for x in texts if self.completion is None or self.completion(x) is not None]

    def settle(self, spaced: bool) -> None:
        *_, last, token = "", *self.tokens
        self.text = self.joinings(token, last, spaced)[0]

    def allows(self, token: str) -> bool:
        assert self.completion is not None
        if not token:
            return self.completion(self.text) == ""
        return bool(self.joinings(token, "".join(self.tokens[-1:])))

    def is_looping(self) -> bool:
        """Whether it has just said one phrase three times, after which it would never stop.

        A phrase of a few different tokens may be a list, such as "0, 0, 0", so it gets longer.
        """
        tokens = self.tokens
        for period in range(1, len(tokens) // 3 + 1):
            if tokens[-1] == tokens[-1 - period]:
                phrase = tokens[-period:]
                times = 3 if len(set(phrase)) > 3 else max(3, ceil(_LONGEST_LIST / period))
                if tokens[-times * period :] == phrase * times:
                    return True
        return False

    def finished(self) -> str:
        return (self.text + ((self.completion and self.completion(self.text)) or "")).strip()


def write_copying(
    decoder: CopyDecoder,
    context: DecoderContext,
    pick: Pick,
    longest: int,
    completion: Completion | None = None,
) -> list[str]:
    """A text for each row of the context."""
    lexicon, behind, device = decoder.lexicon, _tokens_behind(context), context.features.device
    options = torch.from_numpy(_options(lexicon, behind)).to(device)
    drafts = [_Draft(completion) for _ in behind.places]
    written = np.zeros((len(drafts), longest + 1), TOKEN)
    previous = np.full((len(drafts), 1), END)
    cache, state, going = decoder.prepare(context), None, np.arange(len(drafts))

    def spelling(row: int, option: int) -> str:
        at = option - lexicon.writable
        return lexicon.words[option] if at < 0 else behind.spellings[behind.places[row, at]]

    def allows(row: int, option: int) -> bool:
        return drafts[row].allows(spelling(row, option))

    for position in range(longest + 1):
        for row in going.tolist():
            written[row, : position + 1] = lexicon.link([*drafts[row].tokens, ""])
        codes, hints, _ = behind.match(written[:, : position + 1].copy(), position)
        word, hint, code = (torch.from_numpy(x).to(device) for x in (previous, hints, codes))
        found, state = decoder.step(cache, word, hint, code, state)
        spaced = (found.spaced[:, 0] > 0).tolist()
        for row in going.tolist() if position else ():
            drafts[row].settle(spaced[row])
        if position == longest:
            break
        each = torch.cat([decoder.words(found.features).float(), found.sources], 2)[:, 0].softmax(1)
        probs = torch.zeros_like(each).scatter_add_(1, options, each).cpu().numpy()[going]
        probs[:, [PAD, *SHAPES] + [END] * (not position)] = 0
        if completion:
            for row, own in zip(going.tolist(), probs, strict=True):
                _keep_well_formed(own, partial(allows, row))
        probs[[drafts[row].is_looping() for row in going]] = 0
        probs[~probs.any(1), END] = 1
        with np.errstate(divide="ignore"):
            picked = pick(np.log(probs), going)
        going, picked = going[picked != END], picked[picked != END]
        for row, option in zip(going.tolist(), picked.tolist(), strict=True):
            drafts[row].tokens.append(spelling(row, option))
            previous[row] = lexicon.number(drafts[row].tokens[-1])
        previous = _as_input(lexicon, previous)
        if not len(going):
            break
    return [draft.finished() for draft in drafts]


def _options(lexicon: Lexicon, behind: SourceTokens) -> np.ndarray:
    """[frames, words + sources]: for each, the first of them that has its spelling."""
    options = np.tile(np.arange(lexicon.writable + behind.places.shape[1]), (len(behind.places), 1))
    for own, places in zip(options[:, lexicon.writable :], behind.places, strict=True):
        places = places[places >= 0]
        _, firsts, which = np.unique(behind.tokens["spelling"][places], True, True)
        known = behind.tokens["output"][places[firsts]]
        own[: len(places)] = np.where(known, known, lexicon.writable + firsts)[which]
    return options


def _keep_well_formed(probs: np.ndarray, allows: Callable[[int], bool]) -> None:
    kept = np.zeros_like(probs)
    for option in np.argsort(-probs)[:_TRIED].tolist():
        if probs[option] <= _NEGLIGIBLE * kept.max():
            break
        kept[option] = probs[option] * allows(option)
    probs[:] = kept
