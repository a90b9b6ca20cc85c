"""The page: one HTML file that holds its own styles, scripts and episodes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import jinja2

from thinkaloud.viewer.outputs import SIGNATURE
from thinkaloud.viewer.palette import PALETTE
from thinkaloud.viewer.reel import catalogue_entry, shareable
from thinkaloud.viewer.report import Report
from thinkaloud.viewer.story import Story

MOST_BYTES = 40_000_000  # of episodes, which only images come near


class Source(NamedTuple):
    """A run or a dataset. Its stories are told one at a time, since pictures fill memory."""

    report: Report
    stories: Iterable[Story]


class Page(NamedTuple):
    html: str
    episodes: int
    notices: list[str]


def render_page(
    sources: Sequence[Source],
    on_progress: Callable[[int], None] = lambda episodes: None,
    embedded: bool = False,
) -> Page:
    """An `embedded` page is the player alone, for a notebook."""
    told = count(1)
    budget = MOST_BYTES // len(sources)
    contents = [_contents(each, budget, lambda: on_progress(next(told))) for each in sources]
    assets = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "assets"), autoescape=True)
    assets.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    loader = assets.loader
    assert loader is not None
    html = assets.get_template("page.html").render(
        asset=lambda name: loader.get_source(assets, name)[0],
        signature=SIGNATURE,
        title=", ".join(source.report.name for source in sources),
        palette=PALETTE,
        embedded=embedded,
        sources=contents,
    )
    episodes = sum(len(each["episodes"]) for each in contents)
    return Page(html, episodes, [notice for each in contents for notice in each["notices"]])


def _contents(source: Source, budget: int, on_episode: Callable[[], None]) -> dict[str, Any]:
    report = source.report.without_paths()
    entries: list[dict[str, Any]] = []
    for story in source.stories:
        entry = catalogue_entry(shareable(story))
        budget -= len(entry["reel"])
        if budget < 0 and entries:
            full = f"To keep the page small, it holds only the first {len(entries):,} of them."
            report = replace(report, notices=[*report.notices, full])
            break
        entries.append(entry)
        on_episode()
    measures = [measure._asdict() for measure in report.measures]
    return {**vars(report), "measures": measures, "episodes": entries}
