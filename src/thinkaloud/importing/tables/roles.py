"""What each column of a step table is for, going by its name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.images import IMAGE_SIZE
from thinkaloud.core.names import bare, plain
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.importing.tables.table import SpooledTable

# The roles that go by other names too, and those that only `export` writes.
_SYNONYMS = {
    "episode": ("episode_id", "episode_index", "episode_idx", "episode_number", "episodeid"),
    "step": ("step_id", "step_index", "step_number", "timestep", "time_step", "frame_index"),
    "time": ("timestamp",),
    "action": ("actions",),
    "reward": ("rewards", "next_reward"),
    "thought": ("thoughts", "reasoning"),
    "stack": ("call_stack",),
}
PER_EPISODE = ("seed", "outcome", "truncated", "halt_reason", "halted_reasoning", "name")
ROLES = (
    *_SYNONYMS,
    "step.origin",
    "advised.thought",
    "advised.action",
    *(f"episode.{each}" for each in PER_EPISODE),
)
NOTE = "note."
# Logs write these after the action, so an agent that saw them would see the future.
AFTERMATH = frozenset(
    {"done", "dones", "terminal", "terminals", "terminated", "terminations", "truncated"}
    | {"truncations", "success", "is_success"}
)
_ABOUT_THE_ANSWER = re.compile(
    r"action_(name|label|text|id|index|probs?|logp|log_?probs?)|thought_.+|infos?"
    r"|episode_(return|reward|length|success)"
)
_ROLE_OF = {plain(name): role for role in ROLES for name in (role, *_SYNONYMS.get(role, ()))}
_ROW_NUMBERS = re.compile(r"unnamed:_0|index_level_\d+")
_ACTION_PART = re.compile(r"actions?(_(?!(masks?|is_pad|timestamps?)(_|$)).+|\d+)")
_COUNTER = re.compile(
    r"index|idx|tick|seq|level_0|frame|(row|frame|sample|step)_(id|idx|index|number|num|no|count)"
    r"|(global|total|elapsed|episode)_(time)?steps?"
)
_END_FLAG = re.compile(
    r"(next_)?(is_(first|last|terminal|done|terminated|truncated)|time_?outs?|discounts?|step_type"
    r"|timelimit_truncated|episode_(starts?|ends?|done))"
)
_CLOCK_OR_PADDING = re.compile(r"(.+_)?(timestamps?(_[mun]?s)?|is_pad(ded|ding)?|pad(ding)?_mask)")


def is_bookkeeping(name: str, largest: float | None) -> bool:
    """Whether a column counts, times or pads a log's rows, or marks its episodes' ends.

    `largest` is its greatest value, if it holds single whole numbers.
    """
    key = plain(name)
    counts = largest is not None and _COUNTER.fullmatch(key)
    flags = largest is not None and largest <= 2 and _END_FLAG.fullmatch(key)
    return bool(counts or flags or _CLOCK_OR_PADDING.fullmatch(key))


def role_of(name: str) -> str | None:
    return _ROLE_OF.get(plain(name))


def observation_column(name: str) -> str:
    """The name for an observation's column, under which it can't be taken for anything else."""
    key = plain(name)
    taken = key in _ROLE_OF or _ROW_NUMBERS.fullmatch(key) or _gives_away(name, set())
    prefixed = key.startswith(("action", "next_", "note_", "unnamed"))
    return f"observation.{name}" if taken or prefixed else name


def column_names(field: Field, is_action: bool) -> tuple[str, list[str]]:
    """The name of a column that holds the whole field, and those that would hold its elements."""
    whole = "action" if is_action else observation_column(field.name)
    if field.parts:
        return whole, [p if p.lower().startswith(whole) else f"{whole}.{p}" for p in field.parts]
    count = field.shape[0] if len(field.shape) == 1 else 0
    return whole, [f"{whole}[{index}]" for index in range(count)]


@dataclass(frozen=True)
class ImportOptions:
    """What the user says about a source. `import_data` describes each."""

    rename: Mapping[str, str] = field(default_factory=dict)
    drop: Sequence[str] = ()
    kinds: Mapping[str, str] = field(default_factory=dict)
    actions: Sequence[str] = ()
    encoding: str = "utf-8"
    decimal_comma: bool = False
    thought_offset: int | None = None
    hold: bool = False
    cameras: Mapping[str, Path] = field(default_factory=dict)
    image_size: int = IMAGE_SIZE
    ids_per_file: bool = False
    labels: Path | None = None
    labels_unit: str | None = None
    labels_ends: str | None = None
    labels_start: float | None = None
    label_columns: Sequence[str] = ()  # `rename` and `drop` may be meant for these

    def is_heading(self, name: str) -> bool:
        return bool(role_of(name)) or name in self.rename


class ColumnRoles:
    def __init__(self, table: SpooledTable, options: ImportOptions) -> None:
        self.names = {column: column for column in table.columns}  # after renaming
        self.kinds: dict[str, Kind] = {}  # that the user chose
        self.ignored: dict[str, str] = {}  # and why
        self.actions: list[str] = []
        self.observations: list[str] = []
        self.notes: dict[str, str] = {}  # the column of each
        noted = self._apply(options)
        kept = [column for column in table.columns if column not in self.ignored]
        if len({self.names[column] for column in kept}) < len(kept):
            raise UserError("--rename gives two columns the same name.")
        self.columns = self._claim(table.name, [each for each in kept if each not in noted])
        for column, kind in table.kinds.items():
            # What the source says holds unless the user has given the column a kind or a name.
            if column in kept and column not in self.kinds and self.names[column] == column:
                if kind is not None:
                    self.kinds[column] = kind
                elif "action" in self.columns or not _ACTION_PART.fullmatch(plain(column)):
                    noted.add(column)
        self._sort_the_rest(kept, noted)
        for role, found in (("episode", "episode" in self.columns), ("action", self.actions)):
            if not found:
                raise UserError(
                    f"{table.name} has no {role} column, only {', '.join(kept[:30])}. Say which it "
                    f"is with --rename COLUMN={role}."
                )

    def _apply(self, options: ImportOptions) -> set[str]:
        """Returns the columns that are to be notes."""
        original, noted = dict(self.names), set[str]()
        for old, new in options.rename.items():
            for column in _select(old, original, options.label_columns):
                suffix = "" if plain(column) == plain(old) else column[len(old) :]
                self.names[column] = f"{new}{suffix}"
        for name in options.drop:
            self.ignored |= dict.fromkeys(
                _select(name, self.names, options.label_columns), "dropped"
            )
        choices = [each.value for each in Kind if each is not Kind.SET]
        for name, kind in options.kinds.items():
            if (kind := str(kind).lower()) == "note":
                noted.update(_select(name, self.names))
            elif kind in choices:
                self.kinds |= dict.fromkeys(_select(name, self.names), Kind(kind))
            else:
                raise unknown("kind", kind, [*choices, "note"])
        return noted

    def _claim(self, source: str, columns: list[str]) -> dict[str, str]:
        """The column of each role."""
        claims: dict[str, list[str]] = {}
        for column in columns:
            if role := role_of(self.names[column]):
                claims.setdefault(role, []).append(column)
        claimed = {}
        for role, found in claims.items():
            found = [each for each in found if plain(self.names[each]) == plain(role)] or found
            if len(found) > 1:
                both = " and ".join(found)
                raise UserError(f"{source}: {both} could each be the {role}. Rename or drop one.")
            if role != "action" and found[0] in self.kinds:
                raise UserError(
                    f"{source}: {found[0]} is read as the {role}. To have the agent see it, give "
                    f"it another name: --rename {found[0]}=NAME."
                )
            claimed[role] = found[0]
        return claimed

    def _sort_the_rest(self, kept: list[str], noted: set[str]) -> None:
        present = {bare(self.names[column]) for column in kept} | AFTERMATH
        for column in (each for each in kept if each not in self.columns.values()):
            name, key = self.names[column], plain(self.names[column])
            if column in noted or name.startswith(NOTE):
                note = name.removeprefix(NOTE)
                self.notes["recorded_step" if note == "step" else note] = (
                    column  # `step` orders rows
                )
            elif _ROW_NUMBERS.fullmatch(key):
                self.ignored[column] = "row numbers, ignored"
            elif "action" not in self.columns and _ACTION_PART.fullmatch(key):
                self.actions.append(column)
            elif (key in _ROLE_OF or _gives_away(name, present)) and column not in self.kinds:
                self.notes[name] = column
            else:
                self.observations.append(column)
        if "action" in self.columns:
            self.actions = [self.columns.pop("action")]
        self.notes |= {
            role: self.columns[role] for role in ("step", "time") if role in self.columns
        }


def _gives_away(name: str, present: set[str]) -> bool:
    """Whether a column tells of the action or of what followed it."""
    key = plain(name)
    is_next = key.startswith("next_") and bare(key.removeprefix("next_")) in present
    about = any(_ABOUT_THE_ANSWER.fullmatch(each) for each in (key, plain(name.partition(".")[0])))
    return key in AFTERMATH or is_next or about


def _select(name: str, names: Mapping[str, str], elsewhere: Sequence[str] = ()) -> list[str]:
    """The column with this old or new name, or else those under it: `pos` is `pos[0]`, `pos.x`."""
    key = plain(name)
    for matches in (
        lambda each: each == name,
        lambda each: plain(each) == key,
        lambda each: each.casefold().startswith((f"{name.casefold()}.", f"{name.casefold()}[")),
        lambda each: key == "action" and bool(_ACTION_PART.fullmatch(plain(each))),
    ):
        if found := [old for old, new in names.items() if matches(old) or matches(new)]:
            return found
    if key in map(plain, elsewhere):
        return []
    raise unknown("column", name, [*names, *elsewhere])
