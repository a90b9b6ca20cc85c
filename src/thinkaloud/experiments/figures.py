"""Plots of our results beside the published ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from thinkaloud.experiments.common import Percentages

type Curves = Mapping[str, Mapping[float, float]]

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")  # Okabe and Ito's
MARKERS = "osD^v"


def panels(count: int = 1, width: float = 4.5) -> list[Axes]:
    """The row of axes of a new figure."""
    figure = Figure((1 + width * count, 3.8), dpi=130, layout="constrained")
    for axes in figure.subplots(1, count, squeeze=False)[0]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    return figure.axes


def legend_beside(axes: Axes) -> None:
    axes.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))


def bars(
    axes: Axes, title: str, ours: Mapping[str, Percentages], published: Mapping[str, float]
) -> None:
    """A bar for each mean, a dot for each seed, and a hatched bar for each published value."""
    shift, positions = 0.2 * bool(published), np.arange(len(ours))
    means = [each.mean for each in ours.values()]
    axes.bar(positions - shift, means, 0.38, color=COLOURS[0], label="ours")
    for x, each in zip(positions - shift, ours.values(), strict=True):
        if len(each.values) > 1:
            axes.plot([x] * len(each.values), each.values, ".", color="black")
        label = f"{each.mean:.{1 if each.mean >= 1 else 2}f}"
        axes.annotate(label, (x, each.max), (0, 5), textcoords="offset points", ha="center")
    if published:
        at, values = positions + shift, [published[name] for name in ours]
        drawn = axes.bar(at, values, 0.38, color="#9aa0a6", hatch="//", label="published")
        axes.bar_label(drawn, fmt="%.4g", padding=3)
        axes.legend(frameon=False, ncols=2, loc="upper center")
    axes.set_xticks(positions, [name.replace(", ", ",\n") for name in ours])
    axes.set_ylim(0, 1.3 * max(1, *means, *published.values()))
    axes.set_yticks([tick for tick in axes.get_yticks() if tick <= min(100, axes.get_ylim()[1])])
    axes.set(title=title, ylabel="%", axisbelow=True)


def curves(axes: Axes, title: str, xlabel: str, ours: Curves, published: Curves) -> None:
    """Success in percent. A published curve is dashed, in the colour of ours of the same name."""
    for name, colour, marker in zip({**ours, **published}, COLOURS, MARKERS, strict=False):
        style: dict[str, Any] = {"color": colour, "marker": marker, "ms": 4}
        if curve := ours.get(name):
            axes.plot(list(curve), list(curve.values()), label=name, **style)
        if curve := published.get(name):
            style |= {"linestyle": "--", "fillstyle": "none"}
            axes.plot(list(curve), list(curve.values()), label=f"{name}, published", **style)
    axes.legend(frameon=False, fontsize="small")
    axes.set(title=title, xlabel=xlabel, ylabel="success, %")


def band(axes: Axes, xs: Sequence[float], points: Sequence[Percentages], **style: Any) -> None:
    """A line of means, with their intervals as a band."""
    (line,) = axes.plot(xs, [each.mean for each in points], **style)
    lows, highs = np.transpose([each.interval() for each in points])
    axes.fill_between(xs, lows, highs, color=line.get_color(), alpha=0.15, linewidth=0)
