"""The learning methods, each imported only when it is used."""

from importlib import import_module

from thinkaloud.core.errors import unknown
from thinkaloud.nets.method import Method

_PACKAGES = {"tc": "thought_cloning", "bc": "behaviour_cloning", "php": "procedures"}


def find_method(name: str) -> Method:
    if name not in _PACKAGES:
        raise unknown("method", name, _PACKAGES)
    return import_module(f"{__name__}.{_PACKAGES[name]}").METHOD
