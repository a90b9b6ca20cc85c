"""A place for Numba's cache where neither the install nor the home folder can be written to."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def ensure_kernel_cache() -> None:
    """Numba tries those two, and otherwise fails on importing any kernel with `cache=True`."""
    in_package = Path(__file__).parents[1] / "__pycache__"
    if os.environ.get("NUMBA_CACHE_DIR") or _can_write(in_package):
        return
    with suppress(RuntimeError):  # there may be no home at all
        if _can_write(Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "numba").expanduser()):
            return
    with suppress(OSError):  # nor a temporary folder, and most commands need no kernel
        os.environ["NUMBA_CACHE_DIR"] = _own_temporary_folder()
    if numba := sys.modules.get("numba"):
        numba.config.reload_config()


def _can_write(folder: Path) -> bool:
    nearest = next(filter(os.path.exists, (folder, *folder.parents)))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def _own_temporary_folder() -> str:
    """The same one each time, unless another user could put code in it."""
    import tempfile

    folder = Path(tempfile.gettempdir(), f"thinkaloud-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    is_own = found.st_uid == os.getuid() and not found.st_mode & 0o022
    return str(folder) if is_own else tempfile.mkdtemp(prefix="thinkaloud-")
