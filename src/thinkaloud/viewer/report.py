"""What a page says about a run or a dataset as a whole."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from thinkaloud.core.files import without_paths

CLOCKS = ("update", "frames", "seconds")
MOST_POINTS = 200


class Measure(NamedTuple):
    name: str
    value: float
    interval: tuple[float, float] | None = None  # at 95%
    is_share: bool = False


@dataclass(frozen=True)
class Report:
    name: str
    description: str
    measures: list[Measure] = field(default_factory=list)
    measured_on: str = ""
    curves: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    program: str | None = None
    notices: list[str] = field(default_factory=list)

    def without_paths(self) -> Report:
        return replace(
            self,
            description=without_paths(self.description),
            measured_on=without_paths(self.measured_on),
            settings={without_paths(k): without_paths(v) for k, v in self.settings.items()},
            notices=list(map(without_paths, self.notices)),
        )


def learning_curves(rows: Iterable[Mapping[str, Any]]) -> dict[str, dict[str, list[float]]]:
    """For each metric of a run, its values and clocks. Long curves are averaged in stretches."""
    points = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            if name not in CLOCKS and np.isfinite(value):
                points[name].append([*(row[clock] for clock in CLOCKS), value])
    curves = {}
    for name, curve in points.items():
        stretches = np.array_split(np.array(curve), min(len(curve), MOST_POINTS))
        columns = np.array([stretch.mean(axis=0) for stretch in stretches]).T
        curves[name] = {
            key: [float(f"{value:.5g}") for value in column]
            for key, column in zip((*CLOCKS, "value"), columns, strict=True)
        }
    return curves


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Nested settings as text under dotted names, without those that aren't set."""
    flat: dict[str, str] = {}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{name}.")
        elif value is not None:
            flat[f"{prefix}{name}"] = f"{value:,}" if type(value) is int else str(value)
    return flat
