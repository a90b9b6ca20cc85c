"""The learning methods, each imported only when it is used."""

from importlib import import_module

from thinkaloud.core.errors import UserError, unknown
from thinkaloud.nets.method import Method

_PACKAGES = {"tc": "thought_cloning", "bc": "behaviour_cloning", "php": "procedures"}
_OWN: dict[str, Method] = {}


def register_method(name: str, method: Method) -> None:
    """Make a method of your own known to `train`, and to whatever opens its runs."""
    if name in _PACKAGES:
        raise UserError(f"The method {name!r} is built in. Choose another name.")
    _OWN[name] = method


def find_method(name: str) -> Method:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{_PACKAGES[name]}").METHOD
    if name not in _OWN:
        raise UserError(
            f"{unknown('method', name, [*_PACKAGES, *_OWN])} If it is your own, first import "
            f"the file that calls register_method({name!r}, ...)."
        )
    return _OWN[name]
