"""Progress and notices, on stderr."""

import logging
import re
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager

log = logging.getLogger("thinkaloud")

# Without a terminal, progress is a line for each tenth of the work, within these seconds.
SHORTEST_PAUSE, LONGEST_PAUSE = 2.0, 30.0
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text that can't send commands to a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yield a function of (the share done, a status). Without a terminal, it logs lines."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not (console.is_interactive or console.is_jupyter):
        yield _progress_lines(title)
        return
    columns = (
        progress.TextColumn(title),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=console, transient=True, refresh_per_second=2) as bar:
        line = bar.add_task("", total=1)
        yield lambda share, status: bar.update(line, completed=share, description=status)


def with_progress[Item](title: str, items: Iterable[Item], total: int) -> Generator[Item]:
    """The items, with progress shown as they are used."""
    with progress_bar(title) as show:
        for done, item in enumerate(items, 1):
            yield item
            show(done / total, "")


def _progress_lines(title: str) -> Callable[[float, str], None]:
    last_time, last_share = time.monotonic(), 0.0

    def show(share: float, status: str) -> None:
        nonlocal last_time, last_share
        pause = SHORTEST_PAUSE if share >= last_share + 0.1 else LONGEST_PAUSE
        if time.monotonic() >= last_time + pause:
            last_time, last_share = time.monotonic(), share
            log.info("%s: %.0f%%%s", title, 100 * share, status and f", {status}")

    return show
