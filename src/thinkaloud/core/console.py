"""Progress and notices, on stderr."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("thinkaloud")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text that can't send commands to a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yield a function of (the share done, a status). The bar shows only on a terminal."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.TextColumn(title),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    hidden = not (console.is_terminal or console.is_jupyter)
    with progress.Progress(
        *columns, console=console, transient=True, disable=hidden, refresh_per_second=2
    ) as bar:
        line = bar.add_task("", total=1)
        yield lambda share, status: bar.update(line, completed=share, description=status)
