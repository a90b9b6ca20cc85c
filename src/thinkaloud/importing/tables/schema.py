"""Which columns of a table hold each field of a dataset, from one pass over its rows."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from thinkaloud.core.errors import UserError
from thinkaloud.core.names import plain
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.importing.tables.cameras import PICTURES, pictures_in_cells
from thinkaloud.importing.tables.cells import Cells, episode_ids
from thinkaloud.importing.tables.inference import infer_field, note_field
from thinkaloud.importing.tables.metadata import TableMetadata
from thinkaloud.importing.tables.profile import ColumnProfile, check_decimal_marks
from thinkaloud.importing.tables.roles import (
    ColumnRoles,
    ImportOptions,
    column_names,
    is_bookkeeping,
)
from thinkaloud.importing.tables.table import Camera, SpooledTable

_ELEMENT = re.compile(r"(.+)\[(\d+)\]")
_NUMBERED = re.compile(r"(.*?)(\d+)\]?")


class FieldColumns(NamedTuple):
    """A field, and the one column that holds it or the column of each of its elements."""

    field: Field
    columns: tuple[str, ...]


class TableSchema:
    """It takes the fields that the metadata gives, and infers the others."""

    def __init__(
        self, table: SpooledTable, metadata: TableMetadata, options: ImportOptions
    ) -> None:
        self.table, self.metadata, self.roles = table, metadata, ColumnRoles(table, options)
        roles, given = self.roles, metadata.spaces
        table.keys = {
            role: roles.columns[role] for role in ("episode", "step") if role in roles.columns
        }
        described = [self._find(field, False) for field in (given.observation if given else ())]
        known = list(filter(None, described))
        action = given and self._find(given.action, True)
        notes = [
            FieldColumns(f, (roles.notes[f.name],)) for f in metadata.notes if f.name in roles.notes
        ]
        self._profile([*known, *notes])
        self.cameras = self._find_cameras(known)
        self.observations = known + self._infer_observations(known)
        if not self.observations:
            raise UserError(f"{table.name} has no column of observations for an agent to see.")
        self.action = action or self._infer_action(bool(options.actions))
        for name, column in roles.notes.items():
            if all(name != each.field.name for each in notes):
                notes.append(FieldColumns(note_field(name, self._profiles[column]), (column,)))
        self.notes = notes
        self._check_files()
        self._check_decimal_marks(options.decimal_comma)
        self.task = metadata.task if action and self.observations == described else None
        self.observations = list(map(self._with_fill, self.observations))
        names = given.action_names if given and self.action.field.kind is Kind.CATEGORY else ()
        if options.actions:
            self._name_actions(names := tuple(options.actions))
        fields = tuple(each.field for each in self.observations)
        self.spaces = Spaces(fields, self.action.field, bool(given and given.self_ending), names)

    def _find(self, field: Field, is_action: bool) -> FieldColumns | None:
        """A described field's columns, if all are there and the user hasn't chosen another kind."""
        columns = self.roles.actions if is_action else self.roles.observations
        named = {self.roles.names[column]: column for column in columns}
        whole, elements = column_names(field, is_action)
        for names in ([whole], elements):
            if names and all(name in named for name in names):
                found = tuple(named[name] for name in names)
                same = all(self.roles.kinds.get(each, field.kind) is field.kind for each in found)
                complete = not is_action or len(found) == len(columns)
                return FieldColumns(field, found) if same and complete else None
        return None

    def _profile(self, described: list[FieldColumns]) -> None:
        """Profile the columns, and find where episodes start and when the clock does."""
        roles, table = self.roles, self.table
        self._profiles = {column: ColumnProfile(table, column) for column in table.columns}
        wanted = {
            *roles.observations,
            *roles.actions,
            *roles.notes.values(),
            roles.columns.get("reward"),
        }
        # A described array needs no second reading, and text could look like anything.
        wanted -= {column for column, kind in roles.kinds.items() if kind is Kind.TEXT}
        wanted -= set(table.cameras)
        wanted -= {
            c for f, columns in described if f.kind is Kind.TEXT or f.shape[1:] for c in columns
        }
        self.first_time = np.nan  # in seconds; NaN without a clock
        hashes, cuts, count, previous = [], [], 0, None
        for batch in table:
            ids = episode_ids(Cells.of(batch, roles.columns["episode"], self.metadata.exported))
            starts = np.flatnonzero(ids != np.concatenate([np.array([previous], object), ids[:-1]]))
            hashes.append(np.fromiter(map(hash, ids[starts]), np.int64))  # far smaller than the ids
            cuts += (count + starts[-1:]).tolist()
            count, previous = count + len(ids), ids[-1]
            if "time" in roles.columns:
                times = Cells.of(batch, roles.columns["time"]).seconds()
                self.first_time = np.fmin.reduce(times, initial=self.first_time)
            for column in [column for column in table.columns if column in wanted]:
                try:
                    self._profiles[column].add(batch)
                except UserError:
                    if column not in roles.notes.values():
                        raise
                    wanted.remove(column)  # a note that only text can hold
                    self._profiles[column] = ColumnProfile(table, column)
        # Whether each episode's rows come together, and runs of rows that hold whole episodes.
        self.contiguous = len(np.unique(np.concatenate(hashes))) == sum(map(len, hashes))
        self.block_sizes = np.diff(np.unique([0, *(cuts if self.contiguous else ()), count]))

    def _find_cameras(self, known: list[FieldColumns]) -> dict[str, Camera]:
        """The source's own, and columns that name pictures."""
        cameras = {}
        for column in set(self.roles.observations).difference(*(each.columns for each in known)):
            profile = self._profiles[column]
            names_pictures = profile.shape == () and profile.sample.lower().endswith(PICTURES)
            if column in self.table.cameras:
                cameras[column] = self.table.cameras[column]
            elif names_pictures and self.roles.kinds.get(column) in (None, Kind.IMAGE):
                cameras[column] = partial(pictures_in_cells, self.table)
        return cameras

    def _check_files(self) -> None:
        """A file that lacks a column would otherwise pass for one with missing readings."""
        needed = [column for each in (*self.observations, self.action) for column in each.columns]
        for column in (each for each in needed if each not in self.cameras):
            for file in (file for file, names in self.table.files if names and column not in names):
                raise UserError(
                    f"{file} has no column {column}, as other files have. Correct it, move it out "
                    f"of the folder, or add --drop {column}."
                )

    def _infer_observations(self, known: list[FieldColumns]) -> list[FieldColumns]:
        """A field for each column, except that `x[0]`, `x[1]`, ... make one vector."""
        taken, names = {column for each in known for column in each.columns}, self.roles.names
        families: dict[str, list[str]] = {}
        for column in self._in_order(self.roles.observations):
            if column in self.cameras or (column not in taken and self._is_observed(column)):
                match = _ELEMENT.fullmatch(names[column])
                families.setdefault(f"{match[1]}[]" if match else names[column], []).append(column)
        found: list[tuple[Field, tuple[str, ...]]] = []
        for family, members in families.items():
            fields = [self._field(column, False) for column in members]
            vector = _vector(family.removesuffix("[]"), fields)
            if vector is not None and vector.element_names == [names[each] for each in members]:
                renamed = vector.element_names != members
                found.append((replace(vector, columns=(*members,) * renamed), (*members,)))
            else:
                found += zip(fields, zip(members), strict=True)
        alone = [field.name for field, _ in found] == ["observation"]
        return [FieldColumns(replace(f, path=() if alone else (f.name,)), c) for f, c in found]

    def _is_observed(self, column: str) -> bool:
        roles, profile, name = self.roles, self._profiles[column], self.roles.names[column]
        if profile.shape is None and roles.kinds.get(column) is not Kind.TEXT:
            roles.ignored[column] = "empty, ignored"
            return False
        if name.startswith("Unnamed: "):
            raise UserError(
                f"{self.table.name}: a column has values but no name. Name it in the header, or "
                f"add --drop '{column}'."
            )
        guessed = column not in roles.kinds and self.table.unit  # arrays say what is observed
        counts = profile.shape == () and profile.is_numeric and profile.whole
        if guessed and is_bookkeeping(name, profile.high[0] if counts else None):
            roles.notes[name] = column
            return False
        return True

    def _infer_action(self, is_listed: bool) -> FieldColumns:
        columns = tuple(self._in_order(self.roles.actions))
        fields = [self._field(column, True) for column in columns]
        for at, column in enumerate(columns):
            guessed = fields[at].kind is Kind.TEXT and column not in self.roles.kinds
            if guessed and (is_listed or len(columns) > 1):
                fields[at] = infer_field(column, self._profiles[column], Kind.CATEGORY, True)
        is_text = len(columns) == 1 and fields[0].kind is Kind.TEXT
        if is_text or plain(fields[0].name) in ("action", "actions"):
            return FieldColumns(replace(fields[0], name="action", columns=()), columns)
        if any(each.kind is Kind.NUMBER for each in fields):
            fields = [infer_field(c, self._profiles[c], Kind.NUMBER, True) for c in columns]
        if (vector := _vector("action", fields)) is None:
            raise UserError(
                f"{self.table.name}: each of the action's columns ({', '.join(columns)}) must hold "
                "one number or category. A text action is one column."
            )
        if list(columns) != vector.element_names:
            vector = replace(vector, parts=tuple(each.removeprefix("action.") for each in columns))
        return FieldColumns(vector, columns)

    def _field(self, column: str, is_action: bool) -> Field:
        name, chosen = self.roles.names[column], self.roles.kinds.get(column)
        if column in self.cameras:  # its first frame will give its shape
            return Field(name, Kind.IMAGE, dtype="uint8", columns=(column,) * (name != column))
        return infer_field(name, self._profiles[column], chosen, is_action)

    def _in_order(self, columns: Sequence[str]) -> list[str]:
        """In the file's order, except that numbered columns go by number: x2 before x10."""
        firsts, keys = dict[str, int](), {}
        for at, column in enumerate(columns):
            match = _NUMBERED.fullmatch(self.roles.names[column])
            keys[column] = (firsts.setdefault(match[1], at), int(match[2])) if match else (at, 0)
        return sorted(columns, key=keys.__getitem__)

    def _check_decimal_marks(self, decimal_comma: bool) -> None:
        fields = (*self.observations, self.action)
        columns = [c for each in fields if each.field.kind is not Kind.TEXT for c in each.columns]
        columns += filter(None, map(self.roles.columns.get, ("reward", "step", "time")))
        profiles = (self._profiles[column] for column in columns)
        check_decimal_marks((each for each in profiles if each.is_readings), decimal_comma)

    def _with_fill(self, found: FieldColumns) -> FieldColumns:
        """A field whose columns miss some readings is given what stands in before the first."""
        profiles = [self._profiles[column] for column in found.columns]
        fill = np.concatenate([each.median for each in profiles])
        gaps = any(each.empty or each.counts["missing"] for each in profiles)
        if not (gaps and found.field.dtype.startswith("float") and np.isfinite(fill).all()):
            return found
        return found._replace(field=replace(found.field, fill=tuple(fill.tolist())))

    def _name_actions(self, names: tuple[str, ...]) -> None:
        """Number the actions in the order of `names`. The table has those words, or the numbers."""
        field = self.action.field
        if field.shape or len(set(names)) < len(names):
            raise UserError("--actions lists the distinct names of an action that has one column.")
        in_words = bool(field.labels) and isinstance(field.labels[0][0], str)
        named = Field("action", Kind.CATEGORY, sizes=(len(names),), labels=(names,) * in_words)
        self.action = self.action._replace(field=named)


def _vector(name: str, fields: list[Field]) -> Field | None:
    kinds = {each.kind for each in fields}
    if any(each.shape for each in fields) or kinds not in ({Kind.NUMBER}, {Kind.CATEGORY}):
        return None
    labelled = any(each.labels for each in fields)
    return Field(
        name,
        fields[0].kind,
        (len(fields),),
        np.result_type(*{each.dtype for each in fields}).name,
        sizes=tuple(size for each in fields for size in each.sizes),
        labels=tuple((f.labels or [(*range(f.sizes[0]),)])[0] for f in fields if labelled),
        low=tuple(bound for each in fields for bound in each.low),
        high=tuple(bound for each in fields for bound in each.high),
    )
