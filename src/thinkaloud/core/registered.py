"""The parts that users have registered from their own files."""

from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from thinkaloud.core.task import Memory

REGISTERED: dict[str, dict[Any, Any]] = defaultdict(dict)  # by kind, and then by name


def register_memory(memory: Memory, task: str | None = None) -> None:
    """Have `tc` and `bc` agents read a memory of your own, in place of the bare observation.

    Args:
        memory: Has a `name`, its `fields`, `start()` and `recall(state, observations, actions)`.
        task: The name of the task that it is for. With none, it is for data without a task.
    """
    REGISTERED["memory"][task] = memory


def register_rule(name: str, guard: Callable[..., object] | str | list[Any]) -> None:
    """Give a guard, or a list of guards, a name that `--guard` and `guard=` take."""
    REGISTERED["rule"][rule_name(name)] = guard


def rule_name(given: str) -> str:
    return "-".join(given.lower().replace("_", " ").split())
