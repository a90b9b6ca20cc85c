"""Frames for a table's rows, from pictures and videos. They are read an episode at a time."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from thinkaloud.core.errors import UserError
from thinkaloud.core.names import natural_order
from thinkaloud.importing.tables.cells import episode_id
from thinkaloud.importing.tables.readers import require_file
from thinkaloud.importing.tables.table import CALENDAR, EpisodeRows, SpooledTable
from thinkaloud.importing.tables.video import Video

PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP")  # for some others, Pillow runs a program
VIDEOS = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi")


def pictures_in_cells(table: SpooledTable, rows: EpisodeRows) -> Iterator[np.ndarray]:
    """A cell holds a picture's bytes, or its path from the folder of the table's file."""
    for number, cell in zip(rows.numbers, rows.cells, strict=True):
        file, line = table.locate(number)
        if cell is None:
            raise UserError(f"{file}, {line} has no picture.")
        if isinstance(cell, bytes):
            yield _decoded(cell, f"{file}, {line}")
        else:
            yield _picture(Path(file).parent / cell.replace("\\", "/"))


def join_camera(table: SpooledTable, name: str, path: Path) -> None:
    """Add a video or a folder of pictures: of the whole table, or else one for each episode."""
    if name in table.columns:
        raise UserError(f"{table.name} has a column {name} already. Give the camera another name.")
    if not path.exists():
        raise UserError(f"There is no video or folder {path}.")
    whole = path.is_file() or _pictures_in(path)
    table.add_camera(name, _Shared(path, table.rows) if whole else _PerEpisode(path, name))


class _PerEpisode:
    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name
        self._paths: dict[str, Path] = {}
        for path in sorted(folder.rglob("*")):  # a video comes after the folder of its frames
            if (is_video := path.suffix.lower() in VIDEOS) or path.is_dir():
                key = (path.with_suffix("") if is_video else path).relative_to(folder)
                self._paths[episode_id(key.as_posix())] = path

    def __call__(self, rows: EpisodeRows) -> Iterable[np.ndarray]:
        path = self._paths.get(f"{rows.episode}/{self._name}") or self._paths.get(rows.episode)
        if path is None:
            raise UserError(
                f"{self._folder} has neither a video such as {rows.episode}.mp4, nor a folder "
                f"{rows.episode} of pictures."
            )
        if path.is_dir():
            return map(_picture, _pictures_for(path, len(rows.numbers)))
        video, times = Video(path), rows.times
        if times is not None and times[0] > CALENDAR:
            times = times - times[0]
        return video.frames(video.align(len(rows.numbers), times))


class _Shared:
    """One recording, through which the episodes follow one another."""

    def __init__(self, path: Path, count: int) -> None:
        self._path, self._count = path, count
        self._video = Video(path) if path.is_file() else None
        self._pictures = _pictures_for(path, count) if path.is_dir() else []
        self._used, self._origin = 0, 0.0  # rows; and the table's time at the first frame
        self._last: EpisodeRows | None = None

    def __call__(self, rows: EpisodeRows) -> Iterable[np.ndarray]:
        video, count = self._video, len(rows.numbers)
        paired = video is None or len(video) == self._count
        if not self._follows(rows, paired):
            raise UserError(
                f"{self._path} is of all the episodes, so their {'rows' if paired else 'times'} "
                "must follow one another. Put them in order, or give a folder with a video or a "
                "folder of pictures named after each episode."
            )
        if self._last is None and rows.times is not None and rows.times[0] > CALENDAR:
            self._origin = rows.times[0]
        part = slice(self._used, self._used + count)
        self._last, self._used = rows, part.stop
        if video is None:
            return map(_picture, self._pictures[part])
        times = None if rows.times is None else rows.times - self._origin
        return video.frames(video.align(self._count, times, rows=part))

    def _follows(self, rows: EpisodeRows, paired: bool) -> bool:
        last = self._last
        if paired and (np.diff(rows.numbers, prepend=last.numbers[-1] if last else -1) < 0).any():
            return False
        if last is None or last.times is None or rows.times is None:
            return True
        # Where frames and rows pair off, the clock may start again with each episode.
        return rows.times[-1] >= last.times[0] if paired else rows.times[0] >= last.times[-1]


def _pictures_in(folder: Path) -> list[Path]:
    found = (each for each in folder.glob("[!.]*") if each.suffix.lower() in PICTURES)
    return sorted(found, key=lambda path: natural_order(path.stem))


def _pictures_for(folder: Path, count: int) -> list[Path]:
    if len(pictures := _pictures_in(folder)) != count:
        raise UserError(f"{folder} has {len(pictures):,} pictures for {count:,} rows.")
    return pictures


def _picture(path: Path) -> np.ndarray:
    require_file(path)
    return _decoded(path.read_bytes(), path)


def _decoded(content: bytes, name: object) -> np.ndarray:
    from PIL import Image, ImageOps  # only here, as it would slow the start of every import

    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as picture:
            if picture.mode.startswith(("I", "F")):
                raise UserError(f"{name} is a depth map, which an import doesn't read.")
            return np.asarray(ImageOps.exif_transpose(picture).convert("RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{name} can't be read as a picture.") from error
