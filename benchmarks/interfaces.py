"""Every command and its Python function, on a small job and on one ten times as large.

"First" is a command with no compiled kernels in the cache. A function is timed in a process that
has already called it. The baselines are processes that only import a library.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import command, python, seconds

import thinkaloud
from thinkaloud.cli import COMMANDS
from thinkaloud.experiments.common import table

LEVEL, PROGRAM = "babyai:UnblockPickup", "karel:hurdles"


def calls(folder: Path, size: int) -> Iterator[tuple[str, list, dict]]:
    """Each one's name, arguments and options. Later ones use what earlier ones made."""
    data, traces, run, program = (folder / name for name in ("data", "traces", "run", "program"))
    yield "collect BabyAI", [LEVEL], {"out": data, "episodes": 200 * size}
    yield "collect Karel", [PROGRAM], {"out": traces, "episodes": 30 * size, "labelled": 8}
    yield "inspect", [data], {}
    yield "export", [data], {"out": folder / "steps.parquet"}
    yield "import", [folder / "steps.parquet"], {"out": folder / "imported"}
    quiet = {"settings": {"validation_episodes": 0, "frames": 256}}
    yield "train tc", [data], {"out": run, "updates": 5 * size, **quiet}
    yield "train php", [traces], {"out": program, "method": "php", "updates": 40 * size}
    yield "eval BabyAI", ["babyai-boss"], {"task": LEVEL, "episodes": 10 * size}
    yield "eval Karel", [program], {"episodes": 20 * size}
    yield "label", [program, traces], {"out": folder / "labelled"}
    yield "program", [program], {}
    yield "play", ["babyai-boss"], {"task": LEVEL}
    yield "view", [data], {"out": folder / "page.html", "episodes": 10 * size}


def as_words(name: str, arguments: list, options: dict) -> list:
    words = [name.split()[0], *arguments]
    for key, value in options.items():
        is_set = key == "settings"
        words += (
            ["--set", *(f"{k}={v}" for k, v in value.items())] if is_set else [f"--{key}", value]
        )
    return words


def commands(folder: Path, size: int, cold: bool = False) -> list[float]:
    def cache(name: str) -> dict[str, str]:
        return {"NUMBA_CACHE_DIR": str(folder / name)} if cold else {}

    return [command(*as_words(*call), **cache(call[0])).seconds for call in calls(folder, size)]


def functions(folder: Path, size: int) -> list[float]:
    def timed(name: str, arguments: list, options: dict) -> float:
        function = getattr(thinkaloud, COMMANDS[name.split()[0]][0])
        return seconds(lambda: function(*arguments, **options))

    return [timed(*call) for call in calls(folder, size)]


def main(scratch: Path) -> None:
    functions(scratch / "warm", 1)
    columns = {
        "First": commands(scratch / "cold", 1, cold=True),
        "Command": commands(scratch / "a", 1),
        "Function": functions(scratch / "b", 1),
        "Command, 10x": commands(scratch / "c", 10),
        "Function, 10x": functions(scratch / "d", 10),
    }
    rows = zip(calls(scratch, 1), *columns.values(), strict=True)
    cells = [[call[0], *(f"{each:.2f}" for each in times)] for call, *times in rows]
    print(table(["Seconds", *columns], cells))
    print(f"load: {seconds(lambda: thinkaloud.load('babyai-boss')):.2f} s")
    for library in ("pyarrow.parquet", "numba, minigrid", "torch"):
        print(f"Baseline, import {library}: {python('-c', f'import {library}').seconds:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
