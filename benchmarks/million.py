"""Collect the paper's million BossLevel episodes, and train from them.

    python benchmarks/million.py [FOLDER] [EPISODES]

The dataset stays in the folder, data/million by default, and is collected only once. The memory is
that of the largest process.
"""

import sys
import tempfile
from pathlib import Path

from timing import Cost, command

import thinkaloud

UPDATES = 300


def report(what: str, cost: Cost) -> None:
    print(f"{what}: {cost.core_seconds / 60:.1f} core-minutes, {cost.megabytes:.0f} MB", flush=True)


def main(folder: str = "data/million", episodes: str = "1000000") -> None:
    data = Path(folder)
    if not data.exists():
        report(
            "collect", command("collect", "babyai:BossLevel", "--out", data, "--episodes", episodes)
        )
    dataset, stored = thinkaloud.open_dataset(data), sum(f.stat().st_size for f in data.iterdir())
    print(f"{len(dataset):,} episodes, {dataset.steps:,} steps, {stored / 1e6:,.0f} MB on disk")
    with tempfile.TemporaryDirectory() as run:
        quiet = ("--preset", "default", "--set", "validation_episodes=0")
        report(
            f"train, {UPDATES} updates",
            command("train", data, "--out", run, "--updates", UPDATES, *quiet),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
