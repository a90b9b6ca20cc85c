"""Importing the code that a user names, running it repeatably, and reporting its failures."""

import hashlib
import importlib
import random
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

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


def outline(value: object, depth: int = 2) -> object:
    """The code and the settings of a module, a class or a function, as they are in memory."""
    if isinstance(value, FunctionType):
        return value.__code__, outline(value.__defaults__)
    if not isinstance(value, ModuleType | type):
        # Addresses, and the order of a set, differ between processes.
        text = repr(sorted(map(repr, value)) if isinstance(value, set | frozenset) else value)
        return re.sub(r" at 0x\w+", "", text)
    return {
        name: outline(member, depth - 1)
        for name, member in vars(value).items()
        if depth and not isinstance(member, ModuleType)
        if isinstance(member, FunctionType) or not name.startswith("__")
    }


class GlobalGenerators:
    """While it is entered, Python's and NumPy's global generators go on from its own seed.

    Users' code often draws from them. Its results must depend on the seed alone, and the caller's
    draws must not depend on it.
    """

    def __init__(self, seed: int, stream: int = 0) -> None:
        # Hashed, so that neither repeats the other's draws, or those of a generator with this seed.
        words = np.random.SeedSequence(seed, spawn_key=[stream]).generate_state(4)
        self._python = random.Random(words.tobytes()).getstate()
        self._numpy: np.random.BitGenerator = np.random.MT19937(words)

    def __enter__(self) -> None:
        self._callers = np.random.get_state(legacy=False)  # noqa: NPY002
        self._swap()

    def __exit__(self, *_: object) -> None:
        self._swap()
        if self._callers["has_gauss"]:  # the spare of a pair of normal draws, which a swap drops
            np.random.set_state(self._callers)  # noqa: NPY002

    def _swap(self) -> None:
        python, numpy = random.getstate(), np.random.get_bit_generator()
        random.setstate(self._python)
        np.random.set_bit_generator(self._numpy)
        self._python, self._numpy = python, numpy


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
