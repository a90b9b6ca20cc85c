"""The page: one HTML file that holds its own styles, scripts, reports and episodes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import jinja2
import numpy as np

from thinkaloud.core.drawing import PALETTE
from thinkaloud.core.files import without_paths
from thinkaloud.evaluation.measures import Measure, paired_difference
from thinkaloud.viewer.episode_view import EpisodeView
from thinkaloud.viewer.serialise import serialise

SIGNATURE = "Written by thinkaloud view"
MOST_BYTES = 40_000_000  # of episodes, which only images come near
MOST_POINTS = 200  # of a curve
CLOCKS = ("update", "frames", "seconds")


@dataclass
class EpisodeScores:
    """Each episode's own, by the name of their mean."""

    played: object  # the task or the dataset; equal for runs that met the same episodes
    shares: dict[str, Sequence[float]] = field(default_factory=dict)
    amounts: dict[str, Sequence[float]] = field(default_factory=dict)


@dataclass
class PageSource:
    """A run or a dataset. Its episodes are drawn one at a time, since pictures fill memory."""

    name: str
    description: str = ""
    episodes: Iterable[EpisodeView] = ()
    measures: list[Measure] = field(default_factory=list)
    measured_on: str = ""
    scores: EpisodeScores | None = None
    is_run: bool = False
    training_log: Iterable[Mapping[str, Any]] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    program: str | None = None
    notices: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # on its measures


def serialise_source(
    source: PageSource,
    earlier: Sequence[PageSource] = (),
    most_bytes: int = MOST_BYTES,
    on_episode: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """Without paths in what is said about it. The episodes' steps stay as they are."""
    episodes: list[dict[str, Any]] = []
    notices = list(map(without_paths, source.notices))
    for episode in map(serialise, source.episodes):
        most_bytes -= len(episode["details"]) + len(episode["pictures"] or "")
        if most_bytes < 0 and episodes:
            kept = len(episodes)
            notices.append(f"To keep the page small, it holds only the first {kept:,} of them.")
            break
        episodes.append(episode)
        on_episode()
    return {
        "name": source.name,
        "description": without_paths(source.description),
        "isRun": source.is_run,
        "episodes": episodes,
        "measures": list(map(_measure, source.measures)),
        "measuredOn": without_paths(source.measured_on),
        "paired": _paired(source, earlier),
        "curves": learning_curves(source.training_log),
        "settings": _flatten(source.settings),
        "program": source.program,
        "notices": notices,
        "remarks": source.remarks,
    }


def _measure(measure: Measure) -> dict[str, Any]:
    """With the texts that `eval` prints, so that the page rounds no score itself."""
    return {**asdict(measure), "texts": measure.texts}


def _paired(source: PageSource, earlier: Sequence[PageSource]) -> dict[str, Any] | None:
    """How far a run is ahead of the first that met the same episodes."""
    for other in earlier:
        if (ours := source.scores) and (theirs := other.scores) and ours.played == theirs.played:
            measures = [
                paired_difference(name, own[name], others[name], is_share)
                for own, others, is_share in [
                    (ours.shares, theirs.shares, True),
                    (ours.amounts, theirs.amounts, False),
                ]
                for name in own
                if name in others
            ]
            return {"against": other.name, "measures": list(map(_measure, measures))}
    return None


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
            flat[without_paths(f"{prefix}{name}")] = without_paths(str(value))
    return flat
