"""Files and paths: writing all of a file or none, and keeping paths out of what is shared."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from thinkaloud.core.errors import UserError

_FOLDERS = re.compile(
    r"""(?: (?<![\w./\\*<]) (?: ~?/(?=[\w.]) | [A-Za-z]:[\\/](?!/) )  # the root or a drive
          | file:// | (?<![^:]) \\\\ )                              # or a URL, or a share
        (?: .*[\\/] )?  # to the line's last separator, since folders' names may have spaces
    """,
    re.VERBOSE,
)


def without_paths(text: str) -> str:
    """The text, with only the last name of an absolute path."""
    return _FOLDERS.sub("", text)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` once it is whole and on disk."""
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def require_unused(path: Path) -> None:
    """Refuse an output path that holds anything, so that nothing is overwritten."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise UserError(f"{path} already exists. Choose another --out, or delete it first.")


def require_known_format(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise UserError(
            f"{path} has format {version}, and this thinkaloud reads up to {newest}. "
            "Upgrade thinkaloud."
        )
