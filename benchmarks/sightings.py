"""What the memory of sightings gains, and costs, on tables that aren't from BabyAI."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import thinkaloud
from thinkaloud.experiments.common import table

STEPS = 96
type Log = Callable[[np.random.Generator], tuple[dict[str, np.ndarray], np.ndarray]]


def left_luggage(random: np.random.Generator) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each of 24 guests names a free shelf for a bag, and later asks for the bag back."""
    guests, shelves, actions = random.integers(24, size=STEPS), [], []
    kept: dict[int, int] = {}
    for guest in guests:
        actions.append(kept.pop(guest, 0))
        shelves.append(0 if actions[-1] else kept.setdefault(guest, random.integers(1, 9)))
    return {"guest": guests, "shelf": np.array(shelves)}, np.array(actions)


def no_memory(random: np.random.Generator) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The action follows from the present row."""
    one, other = random.integers(24, size=(2, STEPS))
    return {"one": one, "other": other}, (one + other) % 5


def write(log: Log, path: Path, seeds: range) -> Path:
    steps = (log(np.random.default_rng(seed)) for seed in seeds)
    rows = [
        [episode, *(f"c{column[at]}" for column in (*seen.values(), actions))]
        for episode, (seen, actions) in enumerate(steps)
        for at in range(STEPS)
    ]
    header = ["episode", *log(np.random.default_rng(0))[0], "action"]
    file = path.with_suffix(".csv")
    file.write_text("\n".join(",".join(map(str, row)) for row in (header, *rows)))
    thinkaloud.import_data(file, path)
    return path


def main(folder: Path, logs: list[Log]) -> None:
    rows = []
    for log in logs:
        name = log.__name__
        data = write(log, folder / name, range(1000))
        test = write(log, folder / f"{name}-test", range(1000, 1200))
        rows.append([name])
        for settings in ({"sightings": False}, {}):
            run, started = folder / f"{name}-{len(rows[-1])}", time.process_time()
            thinkaloud.train(data, run, method="bc", settings=settings | {"validation_episodes": 0})
            seconds = time.process_time() - started
            rows[-1].append(f"{thinkaloud.evaluate(run, data=test).success:.1%} in {seconds:.0f} s")
    print(table(["Actions right, on unseen episodes", "LSTMs alone", "Default"], rows))


if __name__ == "__main__":
    names = sys.argv[1:] or ["left_luggage", "no_memory"]
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), [globals()[name] for name in names])
