"""The learning methods, each imported only when it is used."""

from importlib import import_module

from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.registered import REGISTERED
from thinkaloud.methods.base import Method

_PACKAGES = {"tc": "thought_cloning", "bc": "behaviour_cloning", "php": "procedures"}


def register_method(name: str, method: Method) -> None:
    """Make a method of your own known to `train`, and to whatever opens its runs."""
    if name in _PACKAGES:
        raise UserError(f"The method {name!r} is built in. Choose another name.")
    REGISTERED["method"][name] = method


def find_method(name: str) -> Method:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{_PACKAGES[name]}").METHOD
    if name not in (own := REGISTERED["method"]):
        raise UserError(
            f"{unknown('method', name, [*_PACKAGES, *own])} If it is your own, first import "
            f"the file that calls register_method({name!r}, ...)."
        )
    return own[name]
