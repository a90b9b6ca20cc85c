"""Charts of our results beside the published ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")  # Okabe and Ito's
_MARKERS = "osD^v"
_MARGIN = 2.0  # points
_PUBLISHED = "#9aa0a6"


@dataclass(frozen=True)
class Spread:
    """Percentages from several seeds."""

    values: Sequence[float]

    @classmethod
    def of(cls, shares: Sequence[float]) -> Spread:
        return cls([100 * share for share in shares])

    @property
    def mean(self) -> float:
        return fmean(self.values)

    def __str__(self) -> str:
        extent = f" ({min(self.values):.1f} to {max(self.values):.1f})" * (len(self.values) > 1)
        return f"{self.mean:.1f}{extent}"

    def beats(self, other: Spread) -> bool:
        """With few seeds, a difference counts only if every seed shows it, by a clear margin."""
        return min(self.values) > max(other.values) + _MARGIN


def bars(
    axes: Axes, title: str, ours: Mapping[str, Spread], published: Mapping[str, float]
) -> None:
    """A bar for each mean, a dot for each seed, and a hatched bar for a published value."""
    shift, positions = 0.2 * bool(published), np.arange(len(ours))
    means = [spread.mean for spread in ours.values()]
    axes.bar(positions - shift, means, 0.38, color=COLOURS[0], label="ours")
    for position, spread in zip(positions - shift, ours.values(), strict=True):
        if len(spread.values) > 1:
            axes.plot([position] * len(spread.values), spread.values, ".", color="black")
        top, label = (
            (position, max(spread.values)),
            f"{spread.mean:.{1 if spread.mean >= 1 else 2}f}",
        )
        axes.annotate(label, top, (0, 5), textcoords="offset points", ha="center")
    if published:
        at = [list(ours).index(name) + shift for name in published]
        values = list(published.values())
        drawn = axes.bar(at, values, 0.38, color=_PUBLISHED, hatch="//", label="published")
        axes.bar_label(drawn, fmt="%.4g", padding=3)
        axes.legend(frameon=False, ncols=2, loc="upper center")
    axes.set_xticks(positions, [name.replace(", ", ",\n") for name in ours])
    axes.set_ylim(0, 1.3 * max(1, *means, *published.values()))
    axes.set_yticks([tick for tick in axes.get_yticks() if tick <= min(100, axes.get_ylim()[1])])
    axes.set(title=title, ylabel="%", axisbelow=True)


def curves(
    axes: Axes,
    title: str,
    across: str,
    ours: Mapping[str, Mapping[float, float]],
    published: Mapping[str, Mapping[float, float]],
) -> None:
    """Success in percent. A published curve is dashed, in the colour of ours of the same name."""
    for index, name in enumerate({**ours, **published}):
        style: dict[str, Any] = {"color": COLOURS[index], "marker": _MARKERS[index], "ms": 4}
        for curve, line, label in (
            (ours.get(name), "-", name),
            (published.get(name), "--", f"{name}, published"),
        ):
            if curve:
                fill = "full" if line == "-" else "none"
                axes.plot(
                    list(curve), list(curve.values()), line, label=label, fillstyle=fill, **style
                )
    axes.legend(frameon=False, fontsize="small")
    axes.set(title=title, xlabel=across, ylabel="success, %")
