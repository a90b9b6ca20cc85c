"""The one exception that stands for a user's mistake."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class UserError(Exception):
    """Bad input. The command line prints the message alone and exits with 2."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """An error for a name that isn't among `known`, with the likeliest intended ones."""
    names = sorted(known)
    close = difflib.get_close_matches(name, names)
    hint = f"Did you mean {' or '.join(close)}?" if close else f"Choose from: {', '.join(names)}."
    return UserError(f"Unknown {kind} {name!r}. {hint}")


def require_positive(**values: float | None) -> None:
    """Refuse any of the named options that is given and isn't above zero."""
    for name, value in values.items():
        if value is not None and not 0 < value < float("inf"):
            raise UserError(f"{name.replace('_', '-')} must be above 0, not {value}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f'This needs the {extra} extra. Run: pip install "thinkaloud[{extra}]"'
        ) from error
