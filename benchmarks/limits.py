"""Input far past each stated limit must be refused, within caps on memory and processor time."""

import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from timing import command, seconds

MEGABYTES, SECONDS = 1500, 20


def written(name: str, content: object) -> str:
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def chain(depth: int, **settings: int) -> dict:
    return {f"p{n}": {"calls": [f"p{n + 1}"] * (n + 1 < depth), **settings} for n in range(depth)}


def cases() -> Iterator[tuple[str, list[str]]]:
    command("collect", "karel:square", "--out", "traces", "--episodes", 4, "--labelled", 0)
    train = ["train", "traces", "--method", "php", "--inference", "exact", "--graph"]
    yield "10^15 call stacks", [*train, written("lattice.json", chain(15, counter=10))]
    yield "100,000 procedures", [*train, written("many.json", chain(100_000))]
    graph = {"run": ["part"], "part": {"arguments": list(range(100_000)), "counter": 1000}}
    yield "100,000 arguments", [*train, written("wide.json", graph)]

    nested = "DEF run m( " + "REPEAT R=2 r( " * 50_000 + "move" + " r)" * 50_000 + " m)"
    yield "Karel, 50,000 deep", ["collect", "karel:" + written("deep.karel", nested)]
    endless = "DEF run m( " + "REPEAT R=100 r( " * 9 + "turnLeft" + " r)" * 9 + " m)"
    yield "Karel, 10^18 steps", ["collect", "karel:" + written("long.karel", endless)]
    Path("worlds").mkdir()
    written("worlds/vast.w", "Dimension: (1000000, 1000000)\nKarel: (1, 1); east\n")
    yield "Karel, 10^12 cells", ["collect", "karel:square", "--worlds", "worlds"]

    rows = "episode,x,action,thought\n0,1,left,short\n0,2,right,{}\n"
    yield "A 20 MB thought", ["import", written("huge.csv", rows.format("word " * 4_000_000))]
    command("import", written("long.csv", rows.format("word " * 19_000)), "--out", "wordy")
    yield "A thought of 19,000 words", ["train", "wordy"]


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEGABYTES << 20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS,) * 2)


def attempt(words: list[str]) -> None:
    call = [sys.executable, "-m", "thinkaloud", *words, "--out", "out"]
    result = subprocess.run(call, capture_output=True, text=True, preexec_fn=cap)
    if result.returncode != 2 or "Traceback" in result.stderr:
        sys.exit(f"{words} wasn't refused: status {result.returncode}\n{result.stderr[-2000:]}")
    print("  " + result.stderr.splitlines()[-1][:200])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, words in cases():
            print(name)
            print(f"  {seconds(lambda words=words: attempt(words)):.1f} s")
