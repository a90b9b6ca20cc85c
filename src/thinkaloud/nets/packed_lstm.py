"""An LSTM over sentences that skips padding. PyTorch's packed sequences are slow on a CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear


def read_words(
    lstms: Sequence[nn.LSTM],
    embedding: nn.Embedding,
    words: np.ndarray,
    lengths: np.ndarray,
    prompts: Tensor | None = None,
) -> Tensor:
    """`lstm(embedding(words) + prompts[:, None])[0]`, with zeros past each sentence's length.

    A second LSTM reads backwards. The two run as one, which halves the number of steps.
    """
    device, directions, width = embedding.weight.device, len(lstms), lstms[0].hidden_size
    longest_first = np.argsort(-lengths, kind="stable")
    steps, ranks = np.nonzero(np.arange(lengths.max())[:, None] < lengths[longest_first])
    sentences = longest_first[ranks]
    positions = np.stack([steps, lengths[sentences] - 1 - steps][:directions], 1)
    distinct, which, sentence, cells = (
        torch.from_numpy(each).to(device)
        for each in (
            *np.unique(words[sentences[:, None], positions].ravel(), return_inverse=True),
            sentences,
            (sentences[:, None] * words.shape[1] + positions) * directions + np.arange(directions),
        )
    )
    # Shapes differ in every batch, and the bfloat16 kernels would be compiled anew for each.
    with torch.autocast(device.type, enabled=False):
        embedded, inputs, recurrent = embedding(distinct), [], []
        for lstm, own in zip(lstms, which.view(-1, directions).T, strict=True):
            from_input, from_hidden, *biases = lstm.all_weights[0]
            gates = linear(embedded, from_input, torch.add(*biases)).index_select(0, own)
            if prompts is not None:
                gates = gates + linear(prompts.float(), from_input).index_select(0, sentence)
            inputs.append(gates.view(-1, 4, width))
            recurrent.append(from_hidden)
        weight = torch.block_diag(*recurrent).view(directions, 4, width, -1).transpose(0, 1)
        states = _Unroll.apply(
            torch.cat(inputs, 2).flatten(1), weight.flatten(0, 2), np.bincount(steps).tolist()
        )
    padded = states.new_zeros(words.size * directions, width)
    return padded.index_copy_(0, cells.flatten(), states.view(-1, width)).view(*words.shape, -1)


class _Unroll(torch.autograd.Function):
    """Rows are grouped by step. Each step's sequences are the first of the step before.

    The inputs are overwritten.
    """

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, counts: list[int]) -> Tensor:
        gates = inputs.detach()
        kept = gates.new_zeros(5, len(gates), weight.shape[1])
        last_hidden = last_cell = gates.new_zeros(counts[0], weight.shape[1])
        for step, parts in zip(gates.split(counts), kept.split(counts, 1), strict=True):
            old_hidden, old_cell, new_cell, squashed, hidden = parts
            step.addmm_(old_hidden.copy_(last_hidden[: len(step)]), weight.T)
            old_cell.copy_(last_cell[: len(step)])
            admit, keep, proposal, emit = step.chunk(4, 1)
            proposal.mul_(2)  # tanh(x) = 2 sigmoid(2x) - 1, which is faster
            step.sigmoid_()
            proposal.mul_(2).sub_(1)
            last_cell = torch.mul(keep, old_cell, out=new_cell).addcmul_(admit, proposal)
            torch.mul(new_cell, 2, out=squashed).sigmoid_().mul_(2).sub_(1)
            last_hidden = torch.mul(emit, squashed, out=hidden)
        ctx.counts = counts
        ctx.save_for_backward(gates, kept, weight)
        return kept[-1]

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        gates, (old_hidden, old_cell, _, squashed, _), weight = ctx.saved_tensors
        admit, keep, proposal, emit = gates.chunk(4, 1)
        through_sigmoid = torch.ops.aten.sigmoid_backward
        through_tanh = torch.ops.aten.tanh_backward
        slopes = torch.stack(
            [
                through_sigmoid(proposal, admit),
                through_sigmoid(old_cell, keep),
                through_tanh(admit, proposal),
                through_sigmoid(squashed, emit),
            ],
            1,
        )
        per_row = (slopes, upstream.clone(), through_tanh(emit, squashed), keep)
        later_gates, later_cell = gates[:0], keep[:0]
        steps = zip(*(each.split(ctx.counts) for each in per_row), strict=True)
        for slope, of_hidden, cell_slope, kept_share in reversed(list(steps)):
            of_hidden[: len(later_gates)].addmm_(later_gates, weight)
            of_cell = cell_slope * of_hidden
            of_cell[: len(later_cell)] += later_cell
            slope[:, :3] *= of_cell[:, None]
            slope[:, 3] *= of_hidden
            later_gates, later_cell = slope.flatten(1), of_cell * kept_share
        of_inputs = slopes.flatten(1)
        return of_inputs, of_inputs.T @ old_hidden, None
