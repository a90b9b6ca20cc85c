"""From what a column holds, to the field that stores it."""

import math
import re
import unicodedata
from dataclasses import replace
from typing import Any

import numpy as np

from thinkaloud.core.errors import UserError
from thinkaloud.core.images import guess_kind, pixel_range
from thinkaloud.core.spaces import MISSING, Field, Kind
from thinkaloud.core.tool_calls import parse_tool_call
from thinkaloud.importing.tables.cells import Cells
from thinkaloud.importing.tables.profile import MOST_CATEGORIES, ColumnProfile

MOST_WORDS = 64  # a column with more distinct words is text
LONGEST_WORD = 24  # bytes, so that a sentence in a script without spaces isn't taken for a word
MOST_ACTIONS = 256  # whole numbers with more distinct values are a continuous action
MOST_COMMANDS = 20  # an action with more distinct ones of several words is text
_FEW_LABELS = 8
_COMMAND = re.compile(r"\S\s+\S|\w[(\[].+[)\]]")  # go north, or click[Buy]


def infer_field(name: str, profile: ColumnProfile, chosen: Kind | None, is_action: bool) -> Field:
    text = Field(
        name, Kind.TEXT, dtype="object", columns=(profile.column,) * (name != profile.column)
    )
    if is_action and chosen not in (None, Kind.NUMBER, Kind.CATEGORY, Kind.TEXT):
        raise profile.refusal(f"an action is a number, a category or text, not {chosen}.")
    if profile.shape is None and chosen is not Kind.TEXT:
        raise profile.refusal("it is empty.")
    kind = chosen or _guess_kind(profile, is_action)
    if kind is Kind.TEXT:
        return text
    field = replace(text, kind=kind, shape=profile.shape or ())
    if kind is Kind.CATEGORY:
        return _category(field, profile, is_action, guessed=chosen is None)
    if not (profile.is_numeric if is_action or kind is Kind.GRID else profile.is_readings):
        raise UserError(f"{profile.first_non_number} isn't a finite number.")
    if kind is Kind.GRID:
        if len(field.shape) not in (2, 3) or not profile.is_counts(MOST_CATEGORIES - 1):
            reason = f"a grid has 2 or 3 axes, and whole numbers below {MOST_CATEGORIES:,}."
            raise profile.refusal(reason)
        sizes = tuple(int(high) + 1 for high in profile.high)
        return replace(field, dtype="uint8" if profile.is_counts(255) else "int16", sizes=sizes)
    field = replace(field, dtype=_number_type(profile))
    if kind is Kind.IMAGE:
        if len(field.shape) not in (2, 3, 4):
            raise profile.refusal("an image has 2 or 3 axes, or 4 if it is a stack.")
        if profile.is_counts(255) and not (profile.decimal or profile.empty):
            return replace(field, dtype="uint8")
        pixels = pixel_range(np.nanmin(profile.low), np.nanmax(profile.high), profile.whole)
        dtype = field.dtype if profile.decimal else "float32"
        return replace(field, dtype=dtype, low=pixels[:1], high=pixels[1:])
    if not is_action:
        return field
    low, high = (np.resize(each, math.prod(field.shape)) for each in (profile.low, profile.high))
    return replace(field, low=tuple(low.tolist()), high=tuple(high.tolist()))


def note_field(name: str, profile: ColumnProfile) -> Field:
    """The type in which a note loses nothing."""
    if not (profile.shape is not None and profile.is_numeric) or {"comma", "point"} <= {
        *profile.firsts
    }:
        return Field(name, Kind.TEXT, dtype="object")
    dtype = _number_type(profile)
    if not (profile.empty or profile.decimal or _is_huge(profile)):
        dtype = "bool" if profile.boolean else "int64"
    return Field(name, Kind.NUMBER, profile.shape, dtype)


def number_label(text: str) -> Any:
    """A number that names a category, as a whole number if it is one; or else the text."""
    try:
        value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return {"true": 1, "false": 0}.get(text.lower(), text)
    if not (value.is_integer() and abs(value) < 2**63):
        return value
    return int(text) if text.isdecimal() else int(value)


def _guess_kind(profile: ColumnProfile, is_action: bool) -> Kind:
    column, shape, counts = profile.column, profile.shape or (), profile.counts
    distinct = max(map(len, profile.distinct)) if profile.distinct else math.inf
    if profile.boolean and len(shape) < 2:
        return Kind.CATEGORY
    if profile.is_numeric and is_action:
        # pandas writes a file's codes as 1.0 once their column has an empty cell.
        gaps = profile.empty and profile.table.unit and profile.dtypes == {"float64"}
        codes = profile.whole and (not profile.decimal or (gaps and not shape and profile.low >= 0))
        return Kind.CATEGORY if codes and distinct <= MOST_ACTIONS else Kind.NUMBER
    if profile.is_readings and not is_action:
        return Kind(guess_kind(shape, profile.low, profile.high, profile.whole, profile.decimal))
    numeric = counts["number"] + counts["nearly a number"]
    mostly = 2 * numeric >= profile.entries - counts["missing"] - counts["error"]
    if (numeric and mostly) or not profile.sample:
        raise UserError(
            f"{profile.first_non_number} isn't a plain finite number, though the column seems to "
            f"hold numbers. Correct it, or give the column's kind: --kinds {column}=category "
            "or text."
        )
    if is_action or shape:
        return Kind.TEXT if not shape and _holds_commands(profile) else Kind.CATEGORY
    if profile.sample.lower().endswith(".npy"):
        raise profile.refusal(
            f"it names files, such as {profile.sample!r}, which an import doesn't open. Put the "
            f"values in the table, use thinkaloud.from_arrays, or add --drop {column}."
        )
    if distinct > MOST_WORDS or profile.distinct is None:
        return Kind.TEXT
    words = all(
        len(w.split()) == 1 and len(w.encode()) <= LONGEST_WORD for w in profile.distinct[0]
    )
    return Kind.CATEGORY if words else Kind.TEXT


def _holds_commands(profile: ColumnProfile) -> bool:
    """Whether a column of actions is open-ended, and not a fixed list of labels."""
    if profile.distinct is None:
        return True
    (actions,) = profile.distinct
    commands = sum(bool(_COMMAND.search(action)) for action in actions)
    seldom_repeats = len(actions) > max(_FEW_LABELS, profile.entries / 2)
    return commands > MOST_COMMANDS or seldom_repeats or any(map(parse_tool_call, actions))


def _category(field: Field, profile: ColumnProfile, is_action: bool, guessed: bool) -> Field:
    if profile.distinct is None:
        raise profile.refusal(
            f"a category has at most {MOST_CATEGORIES:,} values, and isn't a table of numbers. "
            "Give another kind with --kinds."
        )
    labels: list[tuple[Any, ...]] = []
    for seen in profile.distinct:
        if profile.boolean:
            labels.append((False, True))
        elif profile.is_numeric:
            labels.append(tuple(sorted(set(map(number_label, seen)))))
        else:
            if guessed:
                _refuse_typos(profile, seen, is_action)
            labels.append(tuple(sorted(seen | {""} if profile.empty and not is_action else seen)))
    labels *= math.prod(field.shape) // len(labels)
    counting = not profile.boolean and all(each == (*range(len(each)),) for each in labels)
    sizes = tuple(map(len, labels))
    return replace(field, dtype="int64", sizes=sizes, labels=() if counting else tuple(labels))


def _refuse_typos(profile: ColumnProfile, labels: set[str], is_action: bool) -> None:
    """`Left` beside `left` may be a typo or another symbol, and only the user knows which."""
    hint = f"Correct it, or add --kinds {profile.column}=category to take the values as they are."
    spellings: dict[str, str] = {}
    for label in sorted(labels, reverse=True):
        key = unicodedata.normalize("NFKC", label).casefold().rstrip(".") or label
        usual = spellings.setdefault(key, label)
        if usual != label or (is_action and label in MISSING and label != "None"):
            reason = (
                f"is nearly {usual!r}. {hint}" if usual != label else f"isn't an action. {hint}"
            )
            for batch in profile.table:
                cells = Cells.of(batch, profile.column)
                cells.refuse(cells.map() == label, reason)
            raise profile.refusal(f"{label!r} {reason}")


def _number_type(profile: ColumnProfile) -> str:
    """Floating point, so that 1.5 fits where only whole numbers were seen, unless that rounds."""
    if profile.is_numeric and not profile.decimal and _is_huge(profile):
        return next((each for each in ("uint64", "int64") if each in profile.dtypes), "float64")
    return "float32" if profile.dtypes == {"float32"} else "float64"


def _is_huge(profile: ColumnProfile) -> bool:
    return max(-profile.low.min(), profile.high.max()) >= 2**53
