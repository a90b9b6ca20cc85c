"""Processor time of a whole update, with our optimiser and with torch.optim's Muon and AdamW.

    python benchmarks/optimiser.py DATASET [--method tc] [--precision auto] [--updates 30]

Both take turns on the gradients of one run. ONEDNN_MAX_CPU_ISA=AVX2 and ATEN_CPU_CAPABILITY=avx2
stand in for a processor without bfloat16 instructions, together with --precision fp32.
"""

import tempfile
import time
from collections import defaultdict
from statistics import median
from unittest.mock import patch

import torch
import tyro

import thinkaloud
from thinkaloud.training.optimiser import Optimiser
from thinkaloud.training.trainer import Trainer

SECONDS = defaultdict(list)


def timed(name, function):
    def call(*arguments):
        started = time.process_time()
        result = function(*arguments)
        SECONDS[name].append(time.process_time() - started)
        return result

    return call


class Both(Optimiser):
    """PyTorch's optimisers step copies of the weights."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.copies = {weight: weight.detach().clone() for weight in self.parameters}
        self.stock = timed("start", self._make_stock)()

    def _make_stock(self):
        matrices = [self.copies[each] for group in self.matrices.values() for each in group]
        stock = [torch.optim.AdamW([self.copies[each] for each in self.others], fused=True)]
        if matrices:
            stock.append(torch.optim.Muon(matrices, ns_steps=4, adjust_lr_fn="match_rms_adamw"))
        return stock

    def step(self, rate):
        for weight, copy in self.copies.items():
            copy.grad = weight.grad
        steps = [
            timed("ours", lambda: Optimiser.step(self, rate)),
            timed("stock", lambda: [each.step() for each in self.stock]),
        ]
        for step in steps[:: -1 if len(SECONDS["ours"]) % 2 else 1]:  # the second finds warm caches
            step()


def main(data: str, /, method: str = "tc", precision: str = "auto", updates: int = 30) -> None:
    with (
        tempfile.TemporaryDirectory() as run,
        patch("thinkaloud.training.trainer.Optimiser", Both),
        patch.object(Trainer, "_update", timed("both", Trainer._update)),
    ):
        options = {"method": method, "precision": precision, "updates": updates}
        thinkaloud.train(
            data, run, preset="default", settings={"validation_episodes": 0}, **options
        )
    both, ours, stock = (1000 * median(SECONDS[name]) for name in ("both", "ours", "stock"))
    with_ours, with_stock = both - stock, both - ours
    print(
        f"An update takes {with_ours:.1f} ms with ours and {with_stock:.1f} ms with PyTorch's: "
        f"{1 - with_ours / with_stock:.0%} less. Theirs starts in {SECONDS['start'][0]:.1f} s."
    )


if __name__ == "__main__":
    tyro.cli(main)
