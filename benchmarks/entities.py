"""Processor time of a whole update, with the sparse products over entities and with dense ones.

python benchmarks/entities.py DATASET [--precision fp32] [--updates 60]
"""

import tempfile
import time
from statistics import median
from unittest.mock import patch

import tyro

import thinkaloud
from thinkaloud.nets.entities import EntityEncoder
from thinkaloud.training.trainer import Trainer


def main(data: str, /, precision: str = "fp32", updates: int = 60) -> None:
    seconds, update = {True: [], False: []}, Trainer._update

    def in_turn(trainer):
        EntityEncoder.sparse, started = not EntityEncoder.sparse, time.process_time()
        metrics = update(trainer)
        seconds[EntityEncoder.sparse].append(time.process_time() - started)
        return metrics

    with tempfile.TemporaryDirectory() as run, patch.object(Trainer, "_update", in_turn):
        settings = {"validation_episodes": 0, "forcing_held": 1.0}
        thinkaloud.train(
            data, run, preset="default", precision=precision, updates=updates, settings=settings
        )
    ratio = median(b / a for a, b in zip(seconds[True], seconds[False], strict=False))
    print(
        f"An update takes {1000 * median(seconds[True]):.0f} ms, and {ratio:.2f} times that dense."
    )


if __name__ == "__main__":
    tyro.cli(main)
