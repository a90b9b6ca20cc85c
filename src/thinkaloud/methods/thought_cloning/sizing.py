"""A short run learns more from a narrower model, with smaller batches and bolder steps."""

from typing import Any

from thinkaloud.core.spaces import Kind
from thinkaloud.methods.base import RunSize

_SHORT = {"width": 64, "frames": 1024, "learning_rate": 9e-3, "momentum": 0.85}
_MOST_UPDATES, _MOST_MINUTES = 2000, 10
_SHORT_WINDOW = 16
# A batch of long episodes holds few missions, so reading them would be the last thing learned.
_LONG_EPISODE, _MANY_EPISODES, _FIRST_STEPS = 64, 2000, 0.75


def short_run_settings(size: RunSize) -> dict[str, Any]:
    """None for cameras, or for actions that aren't discrete, which have rates of their own."""
    kinds = {field.kind for field in size.spaces.observation}
    limits = (size.updates, _MOST_UPDATES), (size.minutes, _MOST_MINUTES)
    is_short = any(budget is not None and budget <= most for budget, most in limits)
    if not is_short or Kind.IMAGE in kinds or size.spaces.action.kind is not Kind.CATEGORY:
        return {}
    length = size.steps / max(size.episodes, 1)
    if length <= _SHORT_WINDOW:  # the LSTMs would run mostly over padding
        return _SHORT | {"window": _SHORT_WINDOW}
    if length >= _LONG_EPISODE and Kind.TEXT in kinds and size.episodes >= _MANY_EPISODES:
        return _SHORT | {"first_steps": _FIRST_STEPS}
    return _SHORT
