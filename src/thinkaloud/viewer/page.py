"""The page: one HTML file that holds its own styles, scripts, reports and episodes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jinja2
import numpy as np

from thinkaloud.core.drawing import PALETTE
from thinkaloud.core.files import without_paths
from thinkaloud.viewer.episode_view import EpisodeView
from thinkaloud.viewer.serialise import serialise

SIGNATURE = "Written by thinkaloud view"
MOST_BYTES = 40_000_000  # of episodes, which only images come near
MOST_POINTS = 200  # of a curve
CLOCKS = ("update", "frames", "seconds")


class Metric(NamedTuple):
    name: str
    value: float
    interval: tuple[float, float] | None = None  # at 95%
    is_share: bool = False


@dataclass
class PageSource:
    """A run or a dataset. Its episodes are drawn one at a time, since pictures fill memory."""

    name: str
    description: str = ""
    episodes: Iterable[EpisodeView] = ()
    metrics: list[Metric] = field(default_factory=list)
    measured_on: str = ""
    training_log: Iterable[Mapping[str, Any]] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    program: str | None = None
    notices: list[str] = field(default_factory=list)


def serialise_source(
    source: PageSource, most_bytes: int = MOST_BYTES, on_episode: Callable[[], None] = lambda: None
) -> dict[str, Any]:
    """Without paths in what is said about it. The episodes' steps stay as they are."""
    episodes: list[dict[str, Any]] = []
    notices = list(map(without_paths, source.notices))
    for episode in map(serialise, source.episodes):
        most_bytes -= len(episode["details"])
        if most_bytes < 0 and episodes:
            kept = len(episodes)
            notices.append(f"To keep the page small, it holds only the first {kept:,} of them.")
            break
        episodes.append(episode)
        on_episode()
    return {
        "name": source.name,
        "description": without_paths(source.description),
        "episodes": episodes,
        "metrics": [metric._asdict() for metric in source.metrics],
        "measuredOn": without_paths(source.measured_on),
        "curves": learning_curves(source.training_log),
        "settings": _flatten(source.settings),
        "program": source.program,
        "notices": notices,
    }


def render_page(sources: Sequence[Mapping[str, Any]], embedded: bool = False) -> str:
    """An `embedded` page is the player alone, for a notebook."""
    loader = jinja2.PackageLoader(__package__, "assets")
    assets = jinja2.Environment(loader=loader, autoescape=True)
    assets.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return assets.get_template("page.html").render(
        asset=lambda name: loader.get_source(assets, name)[0],
        signature=SIGNATURE,
        palette=PALETTE,
        embedded=embedded,
        sources=sources,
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
        means = [[float(f"{value:.5g}") for value in each.mean(axis=0)] for each in stretches]
        curves[name] = dict(zip((*CLOCKS, "value"), np.transpose(means).tolist(), strict=True))
    return curves


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Nested settings as text under dotted names, without those that aren't set."""
    flat: dict[str, str] = {}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            flat |= _flatten(value, f"{prefix}{name}.")
        elif value is not None:
            text = f"{value:,}" if type(value) is int else str(value)
            flat[without_paths(f"{prefix}{name}")] = without_paths(text)
    return flat
