"""Conversations in OpenAI's message format. The assistant is the agent."""

import json
import re
from collections.abc import Iterator
from typing import Any

from thinkaloud.core.errors import UserError
from thinkaloud.core.tool_calls import parse_tool_call
from thinkaloud.importing.logs.react import has_labelled_action, labelled_turns
from thinkaloud.importing.logs.turns import ACTION, OBSERVATION, ORIGIN, SYSTEM, THOUGHT, Turn

type Message = dict[str, Any]

_ROLES = {
    **dict.fromkeys(("system", "developer"), SYSTEM),
    **dict.fromkeys(("user", "human", "tool", "function"), OBSERVATION),
    **dict.fromkeys(("assistant", "gpt"), ACTION),
}
_THINKING = re.compile(r"(?s)\s*<think>(.*?)</think>")
_UNREAD_PARTS = ("image_url", "input_audio", "file")
_NOT_TO_IMITATE = Turn(ORIGIN, "noise")


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(m, dict) and _role(m) for m in value)


def chat_turns(messages: list[Any]) -> Iterator[Turn]:
    for number, message in enumerate(messages, 1):
        if not isinstance(message, dict) or _role(message) is None:
            shown = json.dumps(message, ensure_ascii=False)[:60]
            raise UserError(
                f"message {number}, {shown}, has none of the roles {', '.join(_ROLES)}."
            )
    at = 0
    while at < len(messages):
        message, at, results = messages[at], at + 1, []
        if (role := _role(message) or "") != ACTION:
            yield Turn(role, _content(message).removeprefix("Observation: "))
            continue
        while at < len(messages) and messages[at].get("role") in ("tool", "function"):
            results.append(messages[at])
            at += 1
        yield from _assistant_turns(message, results)


def _assistant_turns(message: Message, results: list[Message]) -> Iterator[Turn]:
    """Calls made together become steps in a row, each followed by its own result."""
    text, unweighted = _content(message), [_NOT_TO_IMITATE] * (message.get("weight") == 0)
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    yield Turn(THOUGHT, reasoning if isinstance(reasoning, str) else "")
    if thinking := _THINKING.match(text):
        yield Turn(THOUGHT, thinking[1])
        text = text[thinking.end() :]
    calls = message.get("tool_calls") or [*filter(None, [message.get("function_call")])]
    if not (isinstance(calls, list) and all(isinstance(call, dict) for call in calls)):
        raise UserError(f"tool_calls must be a list of objects, not {str(calls)[:60]}.")
    if calls:
        yield Turn(THOUGHT, text)
    elif text.strip():
        yield from unweighted
        is_react = has_labelled_action(text) and re.match(r"(?i)\W*(thought|think|act)", text)
        yield from labelled_turns(text, THOUGHT) if is_react else [Turn(ACTION, text)]
    for written in calls:
        own = (each for each in results if each.get("tool_call_id") == written.get("id"))
        if result := next(own, results[0] if len(calls) == len(results) == 1 else None):
            results.remove(result)
        function = written["function"] if isinstance(written.get("function"), dict) else written
        call = parse_tool_call({key: function.get(key, "") for key in ("name", "arguments")})
        if call and call.name == "think":  # a tool that only gives the model room to reason
            yield Turn(THOUGHT, " ".join(map(str, call.arguments.values())))
            continue
        yield from unweighted if call else [_NOT_TO_IMITATE]
        yield Turn(ACTION, call.text if call else json.dumps(function))
        yield Turn(OBSERVATION, _content(result or {}))
    yield from (Turn(OBSERVATION, _content(each)) for each in results)


def _role(message: Message) -> str | None:
    """ShareGPT's format differs only in its names."""
    return _ROLES.get(str(message.get("role") or message.get("from")).lower())


def _content(message: Message) -> str:
    content = message.get("content") or message.get("value") or message.get("refusal") or ""
    if isinstance(content, str):
        return content
    if isinstance(content, list) and _role(message) and message.get("role") != "tool":
        return "\n".join(map(_part, content))
    texts = isinstance(content, list) and all(map(_is_text_part, content))
    return "\n".join(map(_part, content)) if texts else json.dumps(content, ensure_ascii=False)


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "text"


def _part(part: Any) -> str:
    if isinstance(part, str):
        return part
    kind = part.get("type") if isinstance(part, dict) else None
    if kind in ("text", "refusal"):
        return str(part.get(kind) or "")
    if kind in _UNREAD_PARTS:
        return f"[{kind}]"
    raise UserError(f"a message has a part of type {kind!r}, which OpenAI's chat format doesn't.")
