"""Writing the viewer's files, over its own earlier ones and over nothing else."""

from pathlib import Path

from thinkaloud.core.errors import UserError
from thinkaloud.core.files import atomic_write

SIGNATURE = "Written by thinkaloud view"
SIGNED_WITHIN = 2048  # bytes; a GIF's comment follows its palette


def require_replaceable(path: Path) -> None:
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


def write_output(path: Path, content: bytes) -> None:
    require_replaceable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as scratch:
        scratch.write_bytes(content)
