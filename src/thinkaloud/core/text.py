"""Words in any language, and the clauses of a thought."""

import re
import unicodedata
from functools import lru_cache

from thinkaloud.core.errors import UserError

SEPARATOR = ": "  # between a thought's intention and its plan
LONGEST_TEXT = 10_000  # in words, as spaces divide them
_MOST_TOKENS = 5 * LONGEST_TEXT

# Thai, Lao, Burmese, Khmer, kana and Han are written without spaces: each character is a token.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?![{_UNSPACED}\d])[\w\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff]"
_TOKEN = re.compile(rf" ?(?:(?:[A-Za-z]++|{_LETTER})++|\S)")
SPACED_WORD = re.compile(rf"(?:[0-9A-Z_a-z]++|{_LETTER}|\d)++")  # such as A48113, or user_7
_WHOLE_WORD = re.compile(rf"{SPACED_WORD.pattern}|[{_UNSPACED}]")
_WHOLE_TOKEN = re.compile(rf'([^\S\n]*+)({SPACED_WORD.pattern}|\n[ \t]*|\\[n"\\]|\S)')
_QUOTES = str.maketrans("\u2018\u2019\u02bc\u201c\u201d", "'''\"\"")


def split_words(text: str) -> list[str]:
    """Words, digits and marks. Each keeps its leading space, so joining them gives the text."""
    words = text.split()
    tokens = _TOKEN.findall(" " + " ".join(words))
    if len(words) > LONGEST_TEXT or len(tokens) > _MOST_TOKENS:
        raise UserError(
            f"Texts are limited to {LONGEST_TEXT:,} words, or {_MOST_TOKENS:,} counting each "
            f"digit and mark as one: {text[:60]!r}..."
        )
    return tokens


def split_tokens(text: str) -> list[tuple[str, str]]:
    """The units that are copied, each after its spaces: whole words, marks and line breaks."""
    return _WHOLE_TOKEN.findall(text.strip())


def excerpt(text: str, characters: int) -> str:
    """The start and the end of a text that is longer than this."""
    if len(text) <= characters or len(text := " ".join(text.split())) <= characters:
        return text
    start, end = text[: characters // 3], text[characters // 3 - characters :]
    return f"{start.rsplit(maxsplit=1)[0]} {end.split(maxsplit=1)[-1]}"


def visible(text: str) -> str:
    """Without format characters, such as a soft hyphen or a zero-width space."""
    return "".join(each for each in text if unicodedata.category(each) != "Cf")


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """The normal form: one for all spacings, cases and Unicode forms of a text."""
    if not text.isascii():
        text = unicodedata.normalize(
            "NFKC", unicodedata.normalize("NFKD", visible(text)).casefold()
        )
    return " ".join(text.casefold().translate(_QUOTES).split())


@lru_cache(maxsize=4096)
def folded_words(text: str) -> tuple[str, ...]:
    return tuple(word.strip() for word in _TOKEN.findall(fold(text)))


def whole_words(text: str) -> list[str]:
    """In the normal form, with numbers and ids in one piece, and without punctuation."""
    return _WHOLE_WORD.findall(fold(text))


@lru_cache(maxsize=1 << 16)
def split_thought(thought: str) -> tuple[str, str]:
    """The intention, or "" if there is none, and the plan, which follows the last colon."""
    intention, _, plan = thought.rpartition(SEPARATOR)
    return intention, plan


@lru_cache(maxsize=1 << 16)
def without_counters(stack: str) -> str:
    return re.sub(r"@\d+", "", stack)
