"""Writing a page that replays episodes, or a GIF of one."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import tyro

from thinkaloud.api.options import GuardOption, OptionalPath, Pairs, PathLike
from thinkaloud.core.console import printable, progress_bar
from thinkaloud.core.errors import UserError, require_positive
from thinkaloud.guards.guard import listed
from thinkaloud.viewer.outputs import require_replaceable, write_output

DEFAULT_PAGE = "page.html"


@dataclass(frozen=True)
class ViewSummary:
    page: str | None
    gif: str | None
    episodes: int = 0  # on the page
    bytes: int = 0  # of the page
    notices: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        size = f"{self.episodes:,} episode{'s' * (self.episodes != 1)}, {self.bytes / 1e6:.1f} MB"
        written = [self.page and f"{self.page}: {size}", self.gif and f"{self.gif}: one episode"]
        return "\n".join(filter(None, [*self.notices, *written]))


def view(
    *sources: tyro.conf.Positional[PathLike],
    out: OptionalPath = None,
    gif: OptionalPath = None,
    task: str | None = None,
    data: OptionalPath = None,
    episodes: int = 100,
    seed: int = 0,
    guard: GuardOption = (),
    think_again: bool = False,
    gif_episode: int = 0,
    dark: bool = False,
    task_options: Pairs = None,
    worlds: OptionalPath = None,
    mnist: OptionalPath = None,
) -> ViewSummary:
    """Write one page, which needs no server or network, to replay episodes and report on runs.

    Args:
        sources: Runs, shipped agents or datasets. Several are compared on the one page.
        out: The page; page.html, unless only a GIF is asked for. It may replace an earlier page.
        gif: Write one episode of the first source to this GIF file.
        task: The environment to run agents in and to draw; by default the one remembered.
        data: Show what the agents think of this dataset's episodes, in place of running them.
        episodes: How many to run, or to sample from a dataset.
        seed: Picks the unseen levels, as in `eval`, or the sample.
        guard: Halt on a rule of the task, "unfamiliar" or a regular expression. Several all apply.
        think_again: Have the agents look for another thought before the guard halts them.
        gif_episode: The number of the GIF's episode, as the page gives it.
        dark: Draw the GIF on a dark ground. The page follows the reader's own setting.
        task_options: Settings of the task.
        worlds: A folder of Karel world files.
        mnist: A folder with MNIST's IDX files.
    """
    from thinkaloud.api.view_sources import Request, open_source
    from thinkaloud.viewer.gif import MOST_FRAMES, render_gif
    from thinkaloud.viewer.page import render_page
    from thinkaloud.viewer.reel import shareable

    require_positive(episodes=episodes)
    page_path, gif_path = _outputs(out, gif)
    if not sources:
        raise UserError("Name a run or a dataset to view.")
    if gif_episode < 0:
        raise UserError(f"Episodes are numbered from 0, so there is no {gif_episode}.")
    folders = {"worlds": worlds, "mnist": mnist}
    request = Request(task, task_options, folders, data, episodes, seed, listed(guard), think_again)
    summary = ViewSummary(str(page_path) if page_path else None, str(gif) if gif else None)

    with progress_bar("Replaying") as show:
        files = {}
        if gif_path is not None:
            source = open_source(sources[0], "", replace(request, only=gif_episode))
            story = next(iter(source.stories), None)
            if story is None:
                raise UserError(" ".join(source.report.notices))
            files[gif_path] = render_gif(shareable(story), dark)
            if len(story.moments) > MOST_FRAMES:
                summary.notices.append(f"The GIF shows only the first {MOST_FRAMES} steps.")
        if page_path is not None:
            opened = []
            for path, name in zip(sources, _names(sources), strict=True):
                show(0, printable(name))
                opened.append(open_source(path, name, request))
            page = render_page(opened, lambda done: show(done / (episodes * len(opened)), ""))
            files[page_path] = page.html.encode(errors="replace")
            notices = summary.notices + page.notices
            summary = replace(
                summary, episodes=page.episodes, bytes=len(files[page_path]), notices=notices
            )
    for file, content in files.items():
        write_output(file, content)
    return summary


def _outputs(out: str | Path | None, gif: str | Path | None) -> tuple[Path | None, Path | None]:
    """Checked before the work, which may take a while."""
    page_path = Path(out or DEFAULT_PAGE) if out or not gif else None
    gif_path = Path(gif) if gif else None
    if page_path and page_path.suffix.lower() == ".gif":
        raise UserError(f"--out names the page. For a GIF, write --gif {page_path}.")
    if gif_path and gif_path.suffix.lower() != ".gif":
        raise UserError(f"--gif takes the name of a .gif file, not {gif_path}.")
    for path in filter(None, (page_path, gif_path)):
        require_replaceable(path)
    return page_path, gif_path


def _names(sources: Sequence[str | Path]) -> list[str]:
    """As little of each path as tells them apart: a page gets shared, and paths can be private."""
    paths = [Path(os.path.abspath(source)) for source in sources]  # noqa: PTH100  (links keep names)
    paths = [path.parent if path.is_file() else path for path in paths]
    for depth in range(1, max(len(path.parts) for path in paths)):
        names = ["/".join(path.parts[1:][-depth:]) for path in paths]
        if len(set(names)) == len(set(paths)):
            return names
    return [f"{path.name} ({number})" for number, path in enumerate(paths, 1)]
