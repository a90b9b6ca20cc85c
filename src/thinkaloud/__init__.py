"""Learn agents from demonstrations, with reasoning that you can read, steer and stop."""

from importlib import import_module

import lazy_loader

from thinkaloud.core import hooks
from thinkaloud.core.kernel_cache import ensure_kernel_cache

__version__ = "0.1.0"

ensure_kernel_cache()
hooks.episode_html = lambda it: import_module(f"{__name__}.viewer.notebook").episode_html(it)

# The public names are those of __init__.pyi. Each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
