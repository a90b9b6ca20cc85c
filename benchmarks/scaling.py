"""Processor time and peak memory of whole commands, when one size of the job grows tenfold."""

import csv
import json
import tempfile
from pathlib import Path
from random import Random

import timing

from thinkaloud.experiments.common import table

USUAL = {"episodes": 2000, "steps": 20, "words": 500, "procedures": 20}
UPDATES = 30


def write_log(path: Path, episodes: int, steps: int, words: int, procedures: int) -> None:
    """Random steps. There are as many thoughts as words, and one changes every ten steps."""
    random = Random(0)
    thoughts = [
        " ".join(f"w{each}" for each in (word, *random.sample(range(words), 4)))
        for word in range(words)
    ]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["episode", "x", "y", "action", "thought"])
        for episode in range(episodes):
            for step in range(steps):
                if step % 10 == 0:
                    thought = random.choice(thoughts)
                x, y = (round(random.gauss(), 3) for _ in "xy")
                writer.writerow([episode, x, y, random.choice(("left", "right")), thought])
    callees = {f"part{number}": {} for number in range(procedures - 1)}
    graph = {"run": {"calls": list(callees), "counter": 1, "recalls": False}, **callees}
    path.with_suffix(".json").write_text(json.dumps(graph))


def command(*arguments: object) -> timing.Cost:
    cost = timing.command(*arguments, OMP_NUM_THREADS="1")
    return cost._replace(seconds=cost.core_seconds)


def costs(folder: Path, sizes: dict[str, int], procedures_only: bool) -> list[object]:
    folder.mkdir()
    log, data = folder / "log.csv", folder / "data"
    write_log(log, **sizes)
    train = ("train", data, "--updates", UPDATES, "--set", "validation_episodes=0")
    importing = command("import", log, "--out", data)
    thinking = "" if procedures_only else command(*train, "frames=256", "--out", folder / "tc")
    program = ("--method", "php", "--graph", log.with_suffix(".json"), "--out", folder / "php")
    return [importing, thinking, command(*train, "restarts=1", *program)]


def main(scratch: Path) -> None:
    tiny = {"episodes": 10, "steps": 5, "words": 5, "procedures": 2}
    costs(scratch / "warm", tiny, False)  # compiles the kernels
    rows = [["Almost nothing", *costs(scratch / "tiny", tiny, False)]]
    rows.append(["1x", *costs(scratch / "usual", USUAL, False)])
    for name, size in USUAL.items():
        measured = costs(scratch / name, USUAL | {name: 10 * size}, name == "procedures")
        rows.append([f"{10 * size:,} {name}", *measured])
    print("1x is " + ", ".join(f"{size:,} {name}" for name, size in USUAL.items()))
    print(table(["Size", "import", f"train tc, {UPDATES} updates", "train php"], rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
