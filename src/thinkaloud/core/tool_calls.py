"""Tool calls, which are text actions of one form: {"name": ..., "arguments": {...}}."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

_KEYS = {"name", "arguments"}
_BOOKKEEPING = {"id", "type", "call_id"}  # that OpenAI's formats add


class ToolCall(NamedTuple):
    name: str
    arguments: dict[str, Any]

    @property
    def text(self) -> str:
        """As it is stored and written. Equal calls have equal texts."""
        arguments = json.dumps(self.arguments, ensure_ascii=False, sort_keys=True, allow_nan=False)
        return f'{{"name": {json.dumps(self.name, ensure_ascii=False)}, "arguments": {arguments}}}'


def parse_tool_call(action: Any) -> ToolCall | None:
    """The call that a text or a dict holds, or None if it is any other action.

    As in OpenAI's messages, it may lie under `function`, and its arguments may be a JSON text.
    """
    try:
        if isinstance(action, str) and action.lstrip().startswith("{"):
            action = json.loads(action)
        if isinstance(action, Mapping) and action.keys() - _BOOKKEEPING == {"function"}:
            action = action["function"]
        if not (isinstance(action, Mapping) and action.keys() - _BOOKKEEPING == _KEYS):
            return None
        name, arguments = action["name"], action["arguments"]
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, default=lambda array: array.tolist())
        arguments = json.loads(arguments or "{}")
        json.dumps(arguments, allow_nan=False)
    except ValueError, TypeError, AttributeError, RecursionError:
        return None
    is_call = isinstance(name, str) and name and isinstance(arguments, dict)
    return ToolCall(name, arguments) if is_call else None


def canonical(action: Any) -> Any:
    """A tool call as its one text, and any other action as it is."""
    call = parse_tool_call(action)
    return action if call is None else call.text
