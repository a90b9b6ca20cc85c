"""Whether an agent's action or reasoning is the recorded one, for `eval` and the viewer alike."""

import json
from collections import Counter
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thinkaloud.core.episode import Episode, Origin
from thinkaloud.core.stacks import same_calls
from thinkaloud.core.text import whole_words
from thinkaloud.core.tool_calls import parse_tool_call

CLOSE_ENOUGH = 0.1  # of the standard deviation of an element of continuous actions

_tool_call = lru_cache(maxsize=4096)(parse_tool_call)


def is_inferred(episode: Episode) -> np.ndarray:
    """Whether each step's reasoning is a model's guess, which says nothing of another's."""
    if episode.origins is None:
        return np.zeros(len(episode), bool)
    return episode.origins == Origin.INFERRED


def hashable(actions: np.ndarray) -> list[Any]:
    """Stored symbols or texts, as `same_action` takes them."""
    return actions.tolist() if actions.ndim == 1 else [(*row.flat,) for row in actions]


def tolerances(recorded: np.ndarray) -> np.ndarray:
    """For each element of continuous actions, [steps, ...], since each has its own unit.

    One that never varies goes by its size, or by 1 if it is 0, but no more than those that vary.
    """
    varies, spreads = np.ptp(recorded, axis=0) > 0, recorded.std(axis=0)
    sizes = np.where(recorded[0], np.abs(recorded[0]), 1)
    most = spreads.max() if varies.any() else np.inf
    return CLOSE_ENOUGH * np.where(varies, spreads, np.minimum(sizes, most))


def near_enough(ours: np.ndarray, recorded: np.ndarray, tolerance: ArrayLike) -> np.ndarray:
    """For each element of continuous actions. An action matches if all of its elements do."""
    return np.abs(ours - recorded) <= np.asarray(tolerance)


def same_action(ours: Hashable, recorded: Hashable) -> bool:
    """For symbols or texts. Spacing doesn't count, nor the order of a tool call's arguments."""
    if not (isinstance(ours, str) and isinstance(recorded, str)):
        return ours == recorded
    call = _comparable_call(recorded)
    return _comparable_call(ours) == call if call else ours.split() == recorded.split()


@lru_cache(maxsize=4096)
def _comparable_call(action: str) -> Any:
    """Each number is in a tuple, so that 1 equals 1.0, but not `true` as it does in Python."""
    call = _tool_call(action)
    return call and json.loads(
        call.text, parse_int=lambda it: (int(it),), parse_float=lambda it: (float(it),)
    )


def tool_name(action: str) -> str | None:
    call = _tool_call(action)
    return call.name if call else None


def same_tool(ours: str, recorded: str) -> bool:
    return tool_name(ours) == tool_name(recorded)


def same_reasoning(ours: str, label: str, is_stack: bool) -> bool:
    return bool(ours) and (same_calls(ours, label) if is_stack else ours.split() == label.split())


def token_f1(ours: str, recorded: str) -> float:
    """Twice the words that both have, over the words that they have together."""
    first, second = _words(ours), _words(recorded)
    if not (total := first.total() + second.total()):
        return float(same_action(ours, recorded))
    return 2 * (first & second).total() / total


@lru_cache(maxsize=4096)
def _words(text: str) -> Counter[str]:
    """Of a tool call, without the two keys that every call has."""
    if call := _tool_call(text):
        text = f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}"
    return Counter(whole_words(text))
