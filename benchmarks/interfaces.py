"""Every command and its Python function, on a small job and on one ten times as large.

Times are processor time on one thread. A function is timed in a process that has already called it.
With --first, commands start with no compiled kernels in the cache.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from timing import command, core_seconds, python

import thinkaloud
from thinkaloud.cli import COMMANDS
from thinkaloud.experiments.common import table

LEVEL, PROGRAM = "babyai:UnblockPickup", "karel:hurdles"


def calls(folder: Path, size: int) -> Iterator[tuple[str, list, dict]]:
    """Each one's name, arguments and options. Later ones use what earlier ones made."""
    data, traces, run, program = (folder / name for name in ("data", "traces", "run", "program"))
    alone, quiet = {"workers": 1}, {"settings": {"frames": 256}}
    yield "collect BabyAI", [LEVEL], {"out": data, "episodes": 100 * size, **alone}
    yield "collect Karel", [PROGRAM], {"out": traces, "episodes": 30 * size, "labelled": 8, **alone}
    yield "inspect", [data], {}
    yield "export table", [data], {"out": folder / "steps.parquet"}
    yield "export spans", [data], {"out": folder / "spans.csv", "spans": True}
    yield "import", [folder / "steps.parquet"], {"out": folder / "imported"}
    yield "train tc", [data], {"out": run, "updates": 2 * size, **quiet}
    yield "train php", [traces], {"out": program, "method": "php", "updates": 20 * size}
    yield "eval BabyAI", ["babyai-boss"], {"task": LEVEL, "episodes": 10 * size, **alone}
    yield "eval data", [run], {"data": data}
    yield "eval Karel", [program], {"episodes": 20 * size, **alone}
    yield "preview", [run], {"guard": "red"}
    yield "label", [program, traces], {"out": folder / "labelled"}
    yield "program", [program], {"out": folder / "agent.py", "data": traces}
    yield "play", ["babyai-boss"], {"task": LEVEL}
    yield "view", [data], {"out": folder / "page.html", "episodes": 10 * size}


def as_words(name: str, arguments: list, options: dict) -> list:
    words = [name.split()[0], *arguments]
    for key, value in options.items():
        if key == "settings":
            words += ["--set", *(f"{k}={v}" for k, v in value.items())]
        else:
            words += [f"--{key}"] if value is True else [f"--{key}", value]
    return words


def commands(folder: Path, size: int, cold: bool = False) -> list[float]:
    def cache(name: str) -> dict[str, str]:
        return {"NUMBA_CACHE_DIR": str(folder / name)} if cold else {}

    return [command(*as_words(*x), **cache(x[0])).core_seconds for x in calls(folder, size)]


def functions(folder: Path, size: int) -> list[float]:
    def timed(name: str, arguments: list, options: dict) -> float:
        function = getattr(thinkaloud, COMMANDS[name.split()[0]][0])
        return core_seconds(lambda: function(*arguments, **options))

    return [timed(*call) for call in calls(folder, size)]


def main(scratch: Path) -> None:
    functions(scratch / "warm", 1)
    columns = {
        "Command": commands(scratch / "a", 1, cold="--first" in sys.argv),
        "Function": functions(scratch / "b", 1),
        "Function, 10x": functions(scratch / "c", 10),
    }
    rows = zip(calls(scratch, 1), *columns.values(), strict=True)
    cells = [[call[0], *(f"{each:.2f}" for each in times)] for call, *times in rows]
    print(table(["Seconds", *columns], cells))
    print(f"load: {core_seconds(lambda: thinkaloud.load('babyai-boss')):.2f} s")
    for library in ("pyarrow.parquet", "numba, minigrid", "torch"):
        print(f"import {library}: {python('-c', f'import {library}').core_seconds:.2f} s")


if __name__ == "__main__":
    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
