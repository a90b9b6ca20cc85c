"""ReAct transcripts (Yao et al., 2023): as labelled lines, commands after a prompt, or objects."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import batched
from typing import Any

from thinkaloud.core.tool_calls import ToolCall
from thinkaloud.importing.logs.turns import ACTION, OBSERVATION, THOUGHT, Turn
from thinkaloud.importing.tables.roles import NOTE

_INPUT = "action input"
_COLUMNS = {
    **dict.fromkeys(("thought", "think"), THOUGHT),
    **dict.fromkeys(("action", "act", "final answer"), ACTION),
    **dict.fromkeys(("observation", "obs"), OBSERVATION),
    _INPUT: _INPUT,
}
_LABEL = re.compile(rf"(?im)^[ \t>*]*({'|'.join(_COLUMNS)}) ?\d*\**:\**")
_PROMPT = re.compile(r"(?m)^> ?(\S.*)$")
_ASIDE = re.compile(r"(\w+): *(.*)")


def has_labelled_action(text: str) -> bool:
    return any(_COLUMNS[label.lower()] == ACTION for label in _LABEL.findall(text))


def is_transcript(value: Any) -> bool:
    if isinstance(value, str):
        return has_labelled_action(value) or bool(_PROMPT.search(value))
    is_objects = isinstance(value, list) and all(isinstance(each, dict) for each in value)
    return is_objects and any(ACTION in map(_column, each) for each in value)


def transcript_turns(transcript: str | list[dict[str, Any]]) -> Iterator[Turn]:
    if not isinstance(transcript, str):
        return _with_tool_calls([turn for step in transcript for turn in _object_turns(step)])
    text = transcript.replace("\r\n", "\n")
    return labelled_turns(text, OBSERVATION) if has_labelled_action(text) else _prompted_turns(text)


def labelled_turns(text: str, opening: str) -> Iterator[Turn]:
    """What stands before the first label goes in the column `opening`."""
    first, *rest = _LABEL.split(text)
    turns = [Turn(opening, first)]
    for label, body in batched(rest, 2, strict=True):
        column = _COLUMNS[label.lower()]
        # ReAct's own ALFWorld logs think by the action "think: ...", which is answered "OK."
        if column == ACTION and body.strip().lower().startswith("think:"):
            column, body = THOUGHT, body.partition(":")[2]
        if not (turns[-1].column == THOUGHT and body.strip() == "OK."):
            turns.append(Turn(column, body))
    return _with_tool_calls(turns)


def _prompted_turns(text: str) -> Iterator[Turn]:
    first, *rest = _PROMPT.split(text)
    yield Turn(OBSERVATION, first)
    for command, answer in batched(rest, 2, strict=True):
        aside = _ASIDE.fullmatch(command)
        answered = answer.strip() not in ("", "OK.")
        if aside and _column(aside[1]) == THOUGHT:
            yield Turn(THOUGHT, aside[2] + answer * answered)
        elif aside and not answered:
            yield Turn(NOTE + aside[1], aside[2])
        else:
            yield from (Turn(ACTION, command), Turn(OBSERVATION, answer))


def _object_turns(step: dict[str, Any]) -> list[Turn]:
    """An observation that is written after the action is its result."""
    texts = {
        column: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in step.items()
        if (column := _column(key)) and value is not None
    }
    order = [THOUGHT, ACTION, _INPUT]
    is_result = next((each for each in texts if each in (ACTION, OBSERVATION)), None) == ACTION
    order.insert(len(order) * is_result, OBSERVATION)
    return [Turn(column, texts[column]) for column in order if column in texts]


def _column(key: str) -> str | None:
    return _COLUMNS.get(key.lower().replace("_", " "))


def _with_tool_calls(turns: list[Turn]) -> Iterator[Turn]:
    """An action that is followed by its input is the name of a tool."""
    for turn, following in zip(turns, [*turns[1:], None], strict=False):
        if turn.column == ACTION and following and following.column == _INPUT:
            arguments: Any = following.text.strip()
            with suppress(ValueError):
                arguments = json.loads(arguments)
            named = arguments if isinstance(arguments, dict) else {"input": arguments}
            yield Turn(ACTION, ToolCall(turn.text.strip(), named).text)
        elif turn.column != _INPUT:
            yield turn
