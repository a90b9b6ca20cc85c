"""What core needs from the layers above it. The package's `__init__` fills it in."""

from collections.abc import Callable
from typing import Any

episode_html: Callable[[Any], str]
