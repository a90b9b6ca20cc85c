"""The loss on one clause of the thoughts: its gate at every step, its words where it changes."""

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.methods.thought_cloning.speaker import Cue, Speaker
from thinkaloud.nets.vocabulary import round_up

_REPEATS = 0.25  # of a run of steps that all correct one wrong thought, this share is written out
_ROWS = 32  # batches of clauses come in multiples of this
_LONG_SHARE = 5  # one clause in so many is in the batch of long ones


def clause_surprise(
    speaker: Speaker, cue: Cue, history: np.ndarray, targets: np.ndarray, rehearsal: float
) -> tuple[Tensor, dict[str, float]]:
    """The summed negative log-likelihood, and accuracies. An unknown clause is ""."""
    known, changed = targets.astype(bool), targets != history
    has_choice = known & history.astype(bool)
    odds = speaker.gate(cue.features)[:, 0].float()
    truth, weights = (torch.from_numpy(each).to(odds) for each in (changed, has_choice))
    loss = nn.functional.binary_cross_entropy_with_logits(odds, truth, weights, reduction="sum")
    if not known.any():
        return loss, {}
    metrics = {"gate_error": (((odds > 0) != truth) * weights).sum().item() / known.sum()}

    luck = torch.rand(len(targets)).numpy()
    repeats = has_choice & np.roll(changed, 1) & (targets == np.roll(targets, 1))
    rows = np.flatnonzero(known & changed & ~(repeats & (luck > _REPEATS)))
    if rehearsal:
        # These teach the speaker to repeat itself when the gate opens needlessly.
        kept = np.flatnonzero(known & ~changed)
        extra = round_up(len(rows) + max(1, int(rehearsal * len(kept))), _ROWS) - len(rows)
        rows = np.concatenate([rows, kept[luck[kept].argsort()[:extra]]])

    # Most clauses are short, and shouldn't be padded to the length of the few long ones.
    lengths = [len(speaker.vocabulary.encode(clause)) for clause in targets[rows]]
    rows = rows[np.argsort(lengths, kind="stable")]
    long_ones = len(rows) // _LONG_SHARE // _ROWS * _ROWS
    hits: list[bool] = []
    for group in filter(len, np.split(rows, [len(rows) - long_ones])):
        padded = np.resize(group, round_up(len(group), _ROWS))
        losses, right = speaker.surprise(cue.take(padded), targets[padded].tolist())
        loss = loss + losses[: len(group)].sum()
        hits += right[: len(group)].cpu().numpy()[changed[group]].tolist()
    return loss, metrics | ({"accuracy": float(np.mean(hits))} if hits else {})
