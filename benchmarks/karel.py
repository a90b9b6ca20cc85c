"""Karel from 8 labelled traces of 64, on wider worlds: python benchmarks/karel.py [FILE ...]

It learns the shipped programs, and those in any files given, all with the default settings.
"""

import sys
import tempfile
from pathlib import Path

import thinkaloud
from thinkaloud.experiments.common import table
from thinkaloud.tasks import karel
from thinkaloud.tasks.workers import run_jobs


def row(program: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        data, run = Path(folder, "data"), Path(folder, "run")
        thinkaloud.collect(f"karel:{program}", data, episodes=64, labelled=8, workers=1)
        seconds = thinkaloud.train(data, run, method="php").seconds
        wide = {"width": 3 * karel.WIDTH}
        score = thinkaloud.evaluate(run, episodes=200, task_options=wide, workers=1)
    return [program.stem, f"{score.success:.1%}", f"{seconds:.0f}"]


if __name__ == "__main__":
    jobs = [(program,) for program in (*karel.PROGRAMS.values(), *map(Path, sys.argv[1:]))]
    print(table(["Program", "Traces right", "Training, s"], list(run_jobs(row, jobs, None))))
