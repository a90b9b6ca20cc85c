"""Learn agents from demonstrations, with reasoning that you can read, steer and stop."""

from importlib import import_module
from typing import Any

from thinkaloud.core import hooks
from thinkaloud.core.kernel_cache import ensure_kernel_cache

__version__ = "0.1.0"

ensure_kernel_cache()
hooks.episode_html = lambda it: import_module(f"{__name__}.viewer.notebook").episode_html(it)

# Each public name and its module, which is imported on first use.
_HOMES = {
    "collect": "api.collect",
    "demo": "api.demo",
    "evaluate": "api.evaluate",
    "export": "api.export",
    "import_data": "api.import_data",
    "inspect": "api.inspect",
    "label": "api.label",
    "load": "api.load",
    "play": "api.play",
    "preview": "api.preview",
    "program": "api.program",
    "reproduce": "experiments.reproduce",
    "train": "api.train",
    "view": "api.view",
    "Agent": "rollout.agent",
    "Dataset": "data.dataset",
    "Episode": "core.episode",
    "Origin": "core.episode",
    "Outcome": "core.episode",
    "Recorder": "data.recorder",
    "Step": "rollout.step",
    "UserError": "core.errors",
    "from_arrays": "data.arrays",
    "open_dataset": "data.dataset",
    "write_dataset": "data.dataset",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
