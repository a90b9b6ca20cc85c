"""What the readers of programs and of worlds share."""

from pathlib import Path

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.lexer import PatternStr

from thinkaloud.core.errors import UserError

LARGEST_FILE = 1 << 20  # bytes


def read_source(path: Path) -> str:
    if path.stat().st_size > LARGEST_FILE:
        raise UserError(f"{path} is over the limit of {LARGEST_FILE:,} bytes.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} isn't UTF-8 text. Save it as UTF-8.") from error


def fault(origin: str, place: Token, message: str) -> UserError:
    return UserError(f"{origin}, line {place.line}, column {place.column}: {message}")


def parse(parser: Lark, source: str, origin: str) -> Tree:
    try:
        return parser.parse(source)
    except UnexpectedToken as error:
        place, expected = error.token, error.accepts or error.expected
        if place.type == "$END":
            place = Token("$END", "", line=place.end_line or 1, column=place.end_column or 1)
    except UnexpectedCharacters as error:
        rest = source[error.pos_in_stream :]
        word = (rest.split(maxsplit=1) or [rest])[0]
        place, expected = Token("", word, line=error.line, column=error.column), error.allowed
    found = repr(place.value[:20]) if place.value else "the end of the file"
    choices = ", ".join(sorted({_spelling(parser, name) for name in expected}))
    raise fault(origin, place, f"found {found}, but expected {choices}.")


def _spelling(parser: Lark, terminal: str) -> str:
    if terminal in ("$END", "<END-OF-FILE>"):
        return "the end of the file"
    pattern = parser.get_terminal(terminal).pattern
    if isinstance(pattern, PatternStr):
        return repr(pattern.value)
    return "a " + terminal.strip("_").lower().replace("_", " ")


def read_number(origin: str, token: Token, what: str, low: int, high: int) -> int:
    # The length is tested first, since Python refuses to convert thousands of digits.
    if len(token) > 9 or not low <= int(token) <= high:
        raise fault(origin, token, f"{what} must be from {low} to {high}, not {token[:20]}.")
    return int(token)
