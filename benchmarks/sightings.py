"""What the memory of sightings gains, and costs, on a table."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import thinkaloud

STEPS, GUESTS, SHELVES = 96, 24, 8


def left_luggage(episode: int) -> Iterator[str]:
    """A guest names a shelf for a bag, and at the next visit is given it back from there."""
    random, kept = np.random.default_rng(episode), {}
    for guest in random.integers(GUESTS, size=STEPS):
        action = kept.pop(guest, 0)
        shelf = 0 if action else kept.setdefault(guest, random.integers(1, SHELVES + 1))
        yield f"{episode},c{guest},c{shelf},c{action}"


def write(path: Path, episodes: range) -> Path:
    rows = (row for episode in episodes for row in left_luggage(episode))
    (file := path.with_suffix(".csv")).write_text("\n".join(["episode,guest,shelf,action", *rows]))
    thinkaloud.import_data(file, path)
    return path


def main(folder: Path) -> None:
    data, test = write(folder / "data", range(1000)), write(folder / "test", range(1000, 1200))
    for name, settings in (("LSTMs alone", {"sightings": False}), ("Default", {})):
        run, started = folder / name, time.process_time()
        thinkaloud.train(data, run, method="bc", settings=settings | {"validation_episodes": 0})
        seconds = time.process_time() - started
        print(f"{name}: {thinkaloud.evaluate(run, data=test).success:.1%} in {seconds:.0f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
