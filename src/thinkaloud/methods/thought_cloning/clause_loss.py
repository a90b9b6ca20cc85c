"""The loss on one clause of the thoughts: its gate at every step, its words where it changes.

Each is a summed negative log-likelihood, with metrics. An unknown clause is "".
"""

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.padding import round_up
from thinkaloud.acting.vocabulary import Vocabulary
from thinkaloud.nets.copying import CopyDecoder
from thinkaloud.nets.decoder import DecoderContext, text_nll
from thinkaloud.nets.writing import score_texts

_REPEATS = 0.25  # of a run of steps that all correct one wrong thought, this share is written out
_ROWS = 32  # batches of clauses come in multiples of this
_LONGER = (2, 6)  # the longest half, and the longest sixth, each start another batch


def gate_loss(gate: Tensor, history: np.ndarray, targets: np.ndarray) -> tuple[Tensor, dict]:
    known = targets.astype(bool)
    changed, has_choice = (
        torch.from_numpy(each).to(gate)
        for each in (targets != history, known & history.astype(bool))
    )
    loss = nn.functional.binary_cross_entropy_with_logits(
        gate, changed, has_choice, reduction="sum"
    )
    wrong = (((gate > 0) != changed) * has_choice).sum().item()
    return loss, {"gate_error": wrong / known.sum()} if known.any() else {}


def decoder_loss(
    decoder: nn.Module,
    vocabulary: Vocabulary,
    context: DecoderContext,
    history: np.ndarray,
    targets: np.ndarray,
    rehearsal: float,
) -> tuple[Tensor, dict]:
    known, changed = targets.astype(bool), targets != history
    uniform = torch.rand(len(targets)).numpy()
    repeats = history.astype(bool) & np.roll(changed, 1) & (targets == np.roll(targets, 1))
    rows = np.flatnonzero(known & changed & ~(repeats & (uniform > _REPEATS)))
    if rehearsal:
        # These teach the decoder to repeat itself when the gate opens needlessly.
        kept = np.flatnonzero(known & ~changed)
        extra = round_up(len(rows) + max(1, int(rehearsal * len(kept))), _ROWS) - len(rows)
        rows = np.concatenate([rows, kept[uniform[kept].argsort()[:extra]]])

    if not len(rows):
        return context.features.new_zeros(()), {}
    if isinstance(decoder, CopyDecoder):
        scores = score_texts(decoder, context, targets[rows], rows)
        loss, hits = (scores.nll + scores.spacing).sum(), scores.right[changed[rows]].tolist()
    else:
        loss, hits = _score_words(decoder, vocabulary, context, targets, rows, changed)
    return loss, {"accuracy": float(np.mean(hits))} if hits else {}


def _score_words(
    decoder: nn.Module,
    vocabulary: Vocabulary,
    context: DecoderContext,
    targets: np.ndarray,
    rows: np.ndarray,
    changed: np.ndarray,
) -> tuple[Tensor, list[bool]]:
    """The loss on these rows, and of each that changed whether it was written rightly."""
    # Most clauses are short, and shouldn't be padded to the length of the few long ones.
    rows = rows[np.argsort([len(vocabulary.encode(each)) for each in targets[rows]], kind="stable")]
    starts = [len(rows) - len(rows) // part // _ROWS * _ROWS for part in _LONGER]
    loss, hits, device = context.features.new_zeros(()), [], context.features.device
    # Taken once, since the backward pass of each take fills a whole batch's gradient.
    context = context.take(torch.from_numpy(rows).to(device))
    targets, changed = targets[rows], changed[rows]
    for group in filter(len, np.split(np.arange(len(rows)), starts)):
        padded = np.resize(group, round_up(len(group), _ROWS))
        words = torch.from_numpy(vocabulary.collate(targets[padded], to_write=True)).to(device)
        logits = decoder(context.take(torch.from_numpy(padded).to(device)), words)
        losses, right = text_nll(logits, words)
        loss = loss + losses[: len(group)].sum()
        hits += right[: len(group)].cpu().numpy()[changed[group]].tolist()
    return loss, hits
