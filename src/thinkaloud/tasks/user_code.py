"""Importing the code that a user names, and reporting its failures."""

import hashlib
import importlib
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from thinkaloud.core.errors import UserError


def import_users_module(name: str) -> ModuleType:
    """Import a module that the user named: an installed one, one in this folder, or a file."""
    folder = Path.cwd()
    if name.endswith(".py"):
        folder, name = Path(name).resolve().parent, Path(name).stem
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        with blamed_on(f"Importing {name}"):
            return importlib.import_module(name)
    finally:
        # It stays for the module's later imports, but last, so that it hides no library.
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))


def source_digest(name: str) -> str:
    """A hash of the file that holds `module:attribute`, if there is one."""
    file = getattr(import_users_module(name.rpartition(":")[0]), "__file__", None)
    return (
        hashlib.sha256(Path(file).read_bytes()).hexdigest() if file and Path(file).is_file() else ""
    )


def find_callable(module: ModuleType, attribute: str) -> Callable[..., Any]:
    found: Any = module
    for name in attribute.split("."):
        found = getattr(found, name, None)
    if not callable(found):
        raise UserError(f"The module {module.__name__} has no function or class {attribute!r}.")
    return found


@contextmanager
def blamed_on(culprit: str) -> Iterator[None]:
    """Turn a failure in the user's code into one message, with the line where it arose."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        libraries = (sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]), "<")
        theirs = [frame for frame in frames if not frame.filename.startswith(libraries)]
        place = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
        raise UserError(f"{culprit} failed{place}: {type(error).__name__}: {error}") from error
