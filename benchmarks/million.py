"""Collect the paper's million BossLevel episodes, and train from them.

    python benchmarks/million.py [EPISODES]

The memory is that of the largest process.
"""

import sys
import tempfile
from pathlib import Path

from timing import command

if __name__ == "__main__":
    episodes = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        data, run = Path(folder, "data"), Path(folder, "run")
        cost = command("collect", "babyai:BossLevel", "--out", data, "--episodes", episodes)
        stored = sum(each.stat().st_size for each in data.iterdir()) / 1e6
        print(f"Collecting {episodes:,} episodes: {cost}; {stored:,.0f} MB on disk")
        quiet = ("--set", "validation_episodes=0")
        print(f"100 updates: {command('train', data, '--out', run, '--updates', 100, *quiet)}")
