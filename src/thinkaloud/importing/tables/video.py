"""Decoding a video as a stream, and finding the frame for each row."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from thinkaloud.core.errors import UserError, import_extra
from thinkaloud.importing.tables.readers import require_file


class Video:
    """It holds one frame at a time, and is quickest when they are asked for in order."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _opened(path) as (container, stream):
            packets = (each for each in container.demux(stream) if not each.is_discard)
            self._stamps = np.sort([each.pts for each in packets if each.pts is not None])
            if not len(self._stamps):
                raise UserError(f"{path} has no frames with times.")
            times = (self._stamps - self._stamps[0]) * float(stream.time_base)
        self._period = float(np.median(np.diff(times))) if len(times) > 1 else 1e-3
        self._edges = np.append(times, times[-1] + self._period)  # in seconds, round each frame
        self._decoded, self._number = _decode(path), -1
        self._frame: Any = None  # the one of that number

    def __len__(self) -> int:
        return len(self._stamps)

    def align(
        self,
        count: int,
        times: np.ndarray | None,
        start: float = 0,
        end: float = np.inf,
        rows: slice = slice(None),
    ) -> np.ndarray:
        """The frames' numbers for some `rows` of the `count` from `start` to `end` seconds.

        Where there is a frame for each row, they pair off, whatever the clocks say. Otherwise a
        row has the frame on the screen at its time, since the nearest might show the future.
        """
        first, stop = np.searchsorted(self._edges[:-1], np.array([start, end]) - self._period / 2)
        if stop - first == count:
            return np.asarray(range(first, stop)[rows])
        counts = f"{self.path} has {stop - first:,} frames for {count:,} rows"
        if times is None:
            raise UserError(f"{counts}. Give a frame for each row, or the table a time column.")
        late = start + times + self._period / 4  # clocks are rounded
        numbers = np.searchsorted(self._edges, late) - 1
        for time in times[(numbers < first) | (numbers >= stop)]:
            raise UserError(f"{counts}, and none at {time:g} seconds.")
        # One that was written a frame a step, and one more at the end, may claim any rate.
        if stop - first == count + 1 and abs(numbers - first - range(count)[rows]).max() > 1:
            raise UserError(f"{counts}, and another speed. Give a frame for each row.")
        return numbers

    def frames(self, numbers: np.ndarray) -> Iterator[np.ndarray]:
        for number in numbers:
            frame = self._advance(number)
            # A decoder may skip what it can't read. AVI has no times by which to notice.
            timed = self.path.suffix.lower() != ".avi"
            if frame is None or (timed and frame.pts != self._stamps[number]):
                raise UserError(f"{self.path} is damaged: frame {number} can't be decoded.")
            if frame.format.name.startswith("gray1"):
                raise UserError(f"{self.path} is a depth map, which an import doesn't read.")
            yield np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90)

    def _advance(self, number: int) -> Any:
        if number < self._number:
            self._decoded, self._number = _decode(self.path), -1
        for _ in range(number - self._number):
            self._frame = next(self._decoded, None)
        self._number = number
        return self._frame


def _decode(path: Path) -> Iterator[Any]:
    with _opened(path) as (container, stream):
        stream.cctx.thread_type = "AUTO"
        yield from container.decode(stream)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    require_file(path)
    av = import_extra("av", "video")
    try:
        # FFmpeg would take a relative name with a colon for an address.
        with av.open(path.absolute()) as container:
            if not container.streams.video:
                raise UserError(f"{path} holds no video.")
            yield container, container.streams.video[0]
    except av.FFmpegError as error:
        raise UserError(f"{path} can't be read as video: {error.strerror}.") from error
