"""The experiments' harness: datasets, runs and scores that are each made once, and tables."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from thinkaloud.api.collect import collect
from thinkaloud.core.console import log, progress_bar
from thinkaloud.core.files import atomic_write
from thinkaloud.evaluation.intervals import mean_interval
from thinkaloud.tasks.workers import run_jobs

type Scores = dict[str, Any]  # what one run measured, as JSON

_MARGIN = 2.0  # percentage points


class Findings(NamedTuple):
    """What an experiment returns."""

    paragraphs: Sequence[str]  # ours beside the published
    verdicts: Mapping[str, bool]  # whether each of the paper's findings holds
    results: dict[str, Any]
    axes: Any = None  # in its figure


@dataclass(frozen=True)
class Experiment:
    """How to run an experiment. What its folder already holds is reused."""

    folder: Path
    seeds: int | None  # None for the experiment's own number
    scale: float  # multiplies budgets and numbers of episodes
    parallel: Mapping[str, Any]  # `workers` and `backend`
    data: Path | None = None  # demonstrations that can't be collected

    def scaled(self, count: int, least: int = 2) -> int:
        return max(least, round(count * self.scale))

    def dataset(self, name: str, task: str, episodes: int, **options: Any) -> Path:
        path = self.folder / "data" / name
        if not path.exists():
            log.info("Collecting %s", path)
            collect(task, path, episodes=episodes, **self.parallel, **options)
        return path

    def run_folder(self, condition: object, seed: int) -> Path:
        return self.folder / "runs" / f"{slug(condition)}-{seed}"

    def cached(self, name: str, job: Callable[[], Scores]) -> Scores:
        """The result of a job, which runs in this process unless it has run before."""
        if not self._result_file(name).exists():
            self._store(name, job())
        return self._load(name)

    def sweep[Key](
        self, job: Callable[[Key, Path, int], Scores], conditions: Iterable[Key], seeds: int
    ) -> dict[Key, list[Scores]]:
        """`job(condition, run folder, seed)` for each condition and seed, on the workers."""
        repeats = range(self.seeds or seeds)
        runs = {key: [self.run_folder(key, seed) for seed in repeats] for key in conditions}
        jobs = [(key, runs[key][seed], seed) for seed in repeats for key in runs]
        missing = [each for each in jobs if not self._result_file(each[1].name).exists()]
        results = run_jobs(job, missing, **self.parallel)
        with progress_bar("Running") as show:
            for done, ((_, run, _), result) in enumerate(zip(missing, results, strict=True), 1):
                self._store(run.name, result)
                show(done / len(missing), run.name)
        return {key: [self._load(run.name) for run in runs[key]] for key in runs}

    def _store(self, name: str, result: Scores) -> None:
        with atomic_write(self._result_file(name)) as scratch:
            scratch.write_text(json.dumps(result), "utf-8")

    def _load(self, name: str) -> Scores:
        return json.loads(self._result_file(name).read_bytes())

    def _result_file(self, name: str) -> Path:
        return self.folder / "results" / f"{slug(name)}.json"


class Percentages:
    """A share, as each seed measured it."""

    def __init__(self, shares: Iterable[float]) -> None:
        self.values = [100 * share for share in shares]
        self.mean, self.min, self.max = fmean(self.values), min(self.values), max(self.values)

    def __str__(self) -> str:
        extent = f" ({self.min:.1f} to {self.max:.1f})" if len(self.values) > 1 else ""
        return f"{self.mean:.1f}{extent}"

    def interval(self) -> tuple[float, float]:
        """The mean's 95% interval. Seeds that agree have no spread to show."""
        low, high = mean_interval(self.values) if self.min < self.max else (self.min, self.max)
        return max(low, 0.0), min(high, 100.0)

    def with_interval(self) -> str:
        low, high = self.interval()
        return f"{self.mean:.1f} ({low:.0f}-{high:.0f})" if low < high else f"{self.mean:.3g}"

    def beats(self, other: Percentages) -> bool:
        """With few seeds, a difference counts only if every seed shows it, by a clear margin."""
        return self.min > other.max + _MARGIN


def slug(name: object) -> str:
    return "-".join("".join(c if c.isalnum() else " " for c in str(name).lower()).split())


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """As Markdown, lined up for a terminal."""
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |" for row in cells)
