"""The tools that an agent knows, and which starts of a text can still become a call of one."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

from thinkaloud.core.tool_calls import parse_tool_call

_DEEPEST = 32
_EMPTY = {"string": '""', "number": "0", "boolean": "false", "null": "null"}
_EMPTY |= {"array": "[]", "object": "{}"}
_KINDS = {str: "string", int: "number", float: "number", bool: "boolean", type(None): "null"}
_KINDS |= {list: "array", dict: "object"}
_STARTS = {'"': "string", "t": "boolean", "f": "boolean", "n": "null", "[": "array", "{": "object"}
_STRING = re.compile(r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u00[01][0-9a-f])*')
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+)?(?:e[-+]?[0-9]{1,2})?")


def measure_tools(episodes: Iterable[Sequence[str]], fewest: int) -> dict[str, Any]:
    """From each episode's actions. Names that fewer than `fewest` episodes use are left out."""
    uses: Counter[tuple[str, ...]] = Counter()  # episodes, by tool and by tool and argument
    calls: Counter[tuple[str, ...]] = Counter()
    kinds: dict[tuple[str, ...], set[str]] = defaultdict(set)
    replies = False
    for actions in episodes:
        used = []
        for call in map(parse_tool_call, actions):
            replies |= call is None
            if call is not None:
                used += [(call.name,), *((call.name, key) for key in call.arguments)]
                for key, value in call.arguments.items():
                    kinds[call.name, key].add(_KINDS[type(value)])
        calls.update(used)
        uses.update(set(used))
    tools: dict[str, dict[str, Any]] = {}
    for path in sorted(path for path, count in uses.items() if count >= fewest):
        arguments = tools.setdefault(path[0], {})
        for key in path[1:]:
            arguments[key] = {
                "kinds": sorted(kinds[path]),
                "needed": calls[path] == calls[path[:1]],
            }
    return {"tools": tools, "replies": replies or not tools, "calls": bool(calls)}


class _IllFormedError(Exception):
    pass


class CallGrammar:
    """A call names a known tool, and has its arguments, of the kinds that they were seen with."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self._tools, self._replies = config["tools"], config["replies"]

    def completion(self, text: str) -> str | None:
        """A short ending that makes the text well formed, or None if there is none."""
        if self._replies and not text.startswith("{"):
            return ""
        parser = _Parser(text)
        try:
            parser.expect('{"name": ')
            name = json.loads(parser.expect(*map(_quoted, self._tools)))
            parser.expect(', "arguments": {')
            parser.arguments(self._tools[name])
            parser.expect("}")
        except _IllFormedError:
            return None
        return parser.text[len(text) :] if parser.at == len(parser.text) else None


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


class _Parser:
    """Reads JSON as `ToolCall.text` spaces it. Where the text runs out, it writes the rest."""

    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0

    def fail(self) -> NoReturn:
        raise _IllFormedError

    def expect(self, *options: str) -> str:
        for option in options:
            if option.startswith(found := self.text[self.at : self.at + len(option)]):
                self.text += option[len(found) :]
                self.at += len(option)
                return option
        self.fail()

    def arguments(self, known: Mapping[str, Any]) -> None:
        """In the order of the alphabet, passing over none that is needed."""
        left, comma = sorted(known), ""
        while True:
            needed = [at for at, key in enumerate(left) if known[key]["needed"]]
            allowed = left[: needed[0] + 1] if needed else left
            options = ["}"] * (not needed) + [f"{comma}{_quoted(key)}: " for key in allowed]
            if (found := self.expect(*options)) == "}":
                return
            at = options.index(found) - (not needed)
            self.value(known[left[at]]["kinds"], 0)
            left, comma = left[at + 1 :], ", "

    def value(self, kinds: Sequence[str], depth: int) -> None:
        if self.at == len(self.text):
            self.text += _EMPTY[kinds[0]]
        kind = _STARTS.get(self.text[self.at], "number")
        if kind not in kinds or depth > _DEEPEST:
            self.fail()
        if kind == "string":
            self.at = _STRING.match(self.text, self.at).end()  # type: ignore[union-attr]
            self.expect('"', '\\n"')
        elif kind == "number":
            if _NUMBER.fullmatch(self.text + "0", self.at):
                self.text += "0" * (not self.text[-1].isdigit())
            self.at = (_NUMBER.match(self.text, self.at) or self.fail()).end()
        elif kind in ("array", "object"):
            self.members(kind == "object", depth + 1)
        else:
            self.expect("true", "false", "null")

    def members(self, are_named: bool, depth: int) -> None:
        end = "}" if are_named else "]"
        self.at += 1
        if self.text[self.at : self.at + 1] in ("", end):
            self.expect(end)
            return
        while True:
            if are_named:
                self.value(["string"], depth)
                self.expect(": ")
            self.value(list(_EMPTY), depth)
            if self.expect(end, ", ") == end:
                return
