"""Regular expressions over the normal form of text, and whether an agent could ever match one."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from re import _parser  # no public module gives a pattern's parts
from typing import Any

from thinkaloud.core.call_graph import CallGraph, is_recursive
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Language
from thinkaloud.core.text import (
    SEPARATOR,
    fold,
    folded_words,
    split_thought,
    visible,
    without_counters,
)

_MOST_STACKS = 10_000


def compile_pattern(given: str | re.Pattern[str]) -> re.Pattern[str]:
    """The pattern, for searching folded text. Its own spacing, case and form don't matter."""
    text, flags = (given, 0) if isinstance(given, str) else (given.pattern, given.flags)
    if not isinstance(text, str) or not text.strip():
        raise UserError(f"A guard's pattern must be some text, not {text!r}.")
    if not flags & re.VERBOSE:
        text = re.sub(r"\s+", " ", visible(text))
        # A space at either end marks the edge of a word, which the text's own edge is too.
        text = re.sub(r"^ (?![*+?{])", r"(?<!\\S)", re.sub(r"(?<!\\) $", r"(?!\\S)", text))
    # ASCII is left alone, since \W isn't \w. A letter may have accents after it.
    text = re.sub(r"[A-Za-z]?[^\x00-\x7f]+", _fold_literally, text)
    try:
        return re.compile(text, flags | re.IGNORECASE)
    except (re.error, RecursionError, OverflowError) as error:
        raise UserError(f"The guard {text!r} isn't a regular expression: {error}.") from error


def _fold_literally(match: re.Match[str]) -> str:
    letter = match[0][0] if match.string[: match.start()].endswith("\\") else ""
    letter *= letter.isascii()
    return letter + re.escape(fold(match[0].removeprefix(letter)))


def spellings(text: str, language: Language | None) -> set[str]:
    """The ways in which a pattern may spell a thought or a stack."""
    texts = {fold(text)}
    if language is not None and language.call_graph is not None:
        texts |= {fold(without_counters(text)), re.sub(r"@\d+|\(.*?\)", "", fold(text))}
    elif language is not None and language.clauses == 2:
        plan = split_thought(fold(text))[1]
        texts |= {plan, SEPARATOR + plan}
    return texts | {re.sub(r" ?([^\w ]) ?", r"\1", each) for each in texts}


def unknown_words(pattern: re.Pattern[str], words: Iterable[str]) -> str:
    """For a message, the words that any match needs, and that aren't among these. It may be ""."""
    known, hints = set(map(fold, words)), []
    for word in dict.fromkeys(_missing(_parser.parse(pattern.pattern, pattern.flags), known)):
        nearest = difflib.get_close_matches(word, sorted(known), cutoff=0.3)
        hints.append(repr(word) + (f" (nearest: {', '.join(nearest)})" if nearest else ""))
    return " or ".join(hints)


def require_sayable(
    pattern: re.Pattern[str], words: Iterable[str], call_graph: CallGraph | None
) -> None:
    """Refuse a pattern that no text made of these words, or of the graph's names, can match."""
    if call_graph is not None:
        names = (each for name, it in call_graph.items() for each in (name, *it.arguments))
        words = {*"0123456789()@>", *(word for name in names for word in folded_words(name))}
    else:
        words = {*words, ":"}
    if unknown := unknown_words(pattern, words):
        raise UserError(
            f"The guard '{pattern.pattern}' would stop nothing, since this agent can't say "
            f"{unknown}."
        )
    # Short of counters and arguments, a graph with no recursion has few enough stacks to try.
    if (
        call_graph
        and not is_recursive(call_graph)
        and not re.search(r"[@(\d.\\\[]", pattern.pattern)
    ):
        stacks = list(islice(_stacks(call_graph, next(iter(call_graph))), _MOST_STACKS))
        texts = (x for stack in stacks for x in spellings(stack, Language(call_graph=call_graph)))
        has_arguments = any(each.arguments for each in call_graph.values())
        if not (has_arguments or len(stacks) == _MOST_STACKS or any(map(pattern.search, texts))):
            nearest = difflib.get_close_matches(pattern.pattern, stacks, cutoff=0)
            raise UserError(
                f"The guard '{pattern.pattern}' would stop nothing, since this agent has no such "
                f"stack (nearest: {', '.join(nearest)})."
            )


def _stacks(graph: CallGraph, name: str) -> Iterator[str]:
    yield name
    for callee in graph[name].calls:
        yield from (f"{name} > {below}" if name else below for below in _stacks(graph, callee))


def _missing(parts: Any, words: Collection[str], literal: str = "") -> Iterator[str]:
    """Unknown words, of which every match would need one. `literal` comes just before the parts."""
    value: Any
    for operation, value in [*parts, (None, ())]:
        if operation is _parser.LITERAL:
            literal += chr(value)
            continue
        if operation is _parser.AT and value is not _parser.AT_NON_BOUNDARY:
            literal += " "
            continue
        if operation is _parser.BRANCH:
            options = [list(_missing(option, words, literal)) for option in value[1]]
            yield from (word for each in options for word in each if all(options))
        elif operation is _parser.SUBPATTERN or (str(operation).endswith("_REPEAT") and value[0]):
            yield from _missing(value[-1], words, literal)
        else:
            yield from _unknown(literal, words)
        literal = ""


def _unknown(literal: str, words: Collection[str]) -> Iterator[str]:
    """A word at either end of the literal may be part of a longer one."""
    pieces = folded_words(literal)
    for at, piece in enumerate(pieces):
        before = ".*" * (at == 0 and not literal.startswith(" "))
        after = ".*" * (at == len(pieces) - 1 and not literal.endswith(" "))
        if not any(map(re.compile(before + re.escape(piece) + after).fullmatch, words)):
            yield piece
