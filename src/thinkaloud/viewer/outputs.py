"""Writing the viewer's files, over its own earlier ones and over nothing else."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from thinkaloud.core.console import progress_bar
from thinkaloud.core.errors import UserError
from thinkaloud.core.files import atomic_write
from thinkaloud.viewer.gif import MOST_FRAMES, render_gif
from thinkaloud.viewer.options import ViewOptions
from thinkaloud.viewer.page import MOST_BYTES, SIGNATURE, render_page, serialise_source
from thinkaloud.viewer.sources import open_source

SIGNED_WITHIN = 2048  # bytes; a GIF's comment follows its palette


@dataclass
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


def write_outputs(
    sources: Sequence[str | Path],
    options: ViewOptions,
    page: Path | None,
    gif: Path | None,
    gif_episode: int,
    dark: bool,
) -> ViewSummary:
    """The paths are checked before the work, and nothing is written until all of it is done."""
    if page and page.suffix.lower() == ".gif":
        raise UserError(f"--out names the page. For a GIF, write --gif {page}.")
    if gif and gif.suffix.lower() != ".gif":
        raise UserError(f"--gif takes the name of a .gif file, not {gif}.")
    for path in filter(None, (page, gif)):
        _require_replaceable(path)
    summary, files = ViewSummary(str(page) if page else None, str(gif) if gif else None), {}
    if gif:
        source = open_source(sources[0], "", options, only=gif_episode)
        if (view := next(iter(source.episodes), None)) is None:
            raise UserError(" ".join(source.notices))
        files[gif] = render_gif(view, dark)
        if len(view.steps) > MOST_FRAMES:
            summary.notices.append(f"The GIF shows only the first {MOST_FRAMES} steps.")
    if page:
        named = zip(sources, _names(sources), strict=True)
        opened = [open_source(location, name, options) for location, name in named]
        done, total = count(1), options.episodes * len(opened)
        with progress_bar("Replaying") as show:
            contents = [
                serialise_source(
                    each,
                    opened[:at],
                    MOST_BYTES // len(opened),
                    lambda: show(next(done) / total, ""),
                )
                for at, each in enumerate(opened)
            ]
        summary.episodes = sum(len(each["episodes"]) for each in contents)
        summary.notices += [notice for each in contents for notice in each["notices"]]
        files[page] = render_page(contents).encode(errors="replace")
        summary.bytes = len(files[page])
    for path, data in files.items():
        _require_replaceable(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as scratch:
            scratch.write_bytes(data)
    return summary


def _require_replaceable(path: Path) -> None:
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not (path.is_file() and _is_signed_or_empty(path)):
        raise UserError(
            f"{path} already exists, and the viewer didn't write it. "
            "Choose another name, or delete it first."
        )


def _is_signed_or_empty(path: Path) -> bool:
    with path.open("rb") as file:
        opening = file.read(SIGNED_WITHIN)
    ours = opening.startswith((b"<!doctype html>", b"GIF89a")) and SIGNATURE.encode() in opening
    return ours or not opening


def _names(sources: Sequence[str | Path]) -> list[str]:
    """As little of each path as tells them apart: a page gets shared, and paths can be private."""
    paths = [Path(os.path.abspath(source)) for source in sources]  # noqa: PTH100  (links keep names)
    paths = [path.parent if path.is_file() else path for path in paths]
    for depth in range(1, max(len(path.parts) for path in paths)):
        names = ["/".join(path.parts[1:][-depth:]) for path in paths]
        if len(set(names)) == len(set(paths)):
            return names
    return [f"{path.name} ({number})" for number, path in enumerate(paths, 1)]
