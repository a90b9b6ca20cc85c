"""What experiments share: sweeps that resume, summaries over seeds, tables and figures."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from thinkaloud.core.console import progress_bar
from thinkaloud.core.files import atomic_write
from thinkaloud.evaluation.intervals import mean_interval
from thinkaloud.experiments.reproduce import Trial
from thinkaloud.tasks.workers import run_jobs


def sweep(
    trial: Trial, function: Callable[..., Any], jobs: Mapping[str, tuple[Any, ...]]
) -> dict[str, Any]:
    """`function(*job)` for each named job. Results are JSON, and kept for the next call."""
    folder = trial.folder / "results"
    folder.mkdir(exist_ok=True)
    paths = {name: folder / f"{name}.json" for name in jobs}
    missing = [name for name in jobs if not paths[name].exists()]
    results = run_jobs(function, [jobs[name] for name in missing], trial.workers, trial.backend)
    with progress_bar("Running") as show:
        for done, (name, result) in enumerate(zip(missing, results, strict=True), 1):
            with atomic_write(paths[name]) as scratch:
                scratch.write_text(json.dumps(result), "utf-8")
            show(done / len(missing), name)
    return {name: json.loads(path.read_bytes()) for name, path in paths.items()}


class Share(NamedTuple):
    """A share's mean over seeds, with its 95% interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Share:
        low, high = mean_interval(values)
        return cls(float(np.mean(values)), max(low, 0.0), min(high, 1.0))

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{100 * self.mean:.3g}"
        return f"{100 * self.mean:.1f} ({100 * self.low:.0f}-{100 * self.high:.0f})"


def table(header: Sequence[object], rows: Sequence[Sequence[object]]) -> str:
    """As Markdown, lined up for a terminal."""
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |" for row in cells)


@contextmanager
def figure(path: Path, panels: int = 1, panel_width: float = 4.5) -> Iterator[list[Any]]:
    """Yield a row of axes, and save them to `path`."""
    from matplotlib.figure import Figure

    drawing = Figure((1 + panel_width * panels, 3.8), dpi=130, layout="constrained")
    axes = list(drawing.subplots(1, panels, squeeze=False)[0])
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.grid(alpha=0.25)
    yield axes
    drawing.savefig(path)


def plot_shares(axes: Any, xs: Sequence[float], shares: Sequence[Share], **style: Any) -> None:
    """A line of percentages, with its intervals as a band."""
    means, lows, highs = 100 * np.transpose(shares)
    (line,) = axes.plot(xs, means, **style)
    axes.fill_between(xs, lows, highs, color=line.get_color(), alpha=0.15, linewidth=0)
