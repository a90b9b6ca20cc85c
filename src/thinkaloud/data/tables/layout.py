"""Where each field of a dataset is in a table, from one pass over its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.data.tables.cells import seconds, texts, tidy
from thinkaloud.data.tables.description import Description, column_names
from thinkaloud.data.tables.inference import Binding, Inference, note_field
from thinkaloud.data.tables.profile import Profile, check_decimal_marks
from thinkaloud.data.tables.roles import Roles, is_bookkeeping
from thinkaloud.data.tables.table import Rows, Table


@dataclass(frozen=True)
class Layout:
    roles: Roles
    description: Description
    observations: list[Binding]
    action: Binding
    notes: list[Binding]
    contiguous: bool  # each episode's rows come together
    block_sizes: list[int]  # runs of rows that hold whole episodes
    first_time: float  # in seconds; NaN without a clock

    @property
    def spaces(self) -> Spaces:
        fields, given = tuple(each.field for each in self.observations), self.description
        names = given.action_names if self.action.field.kind is Kind.CATEGORY else ()
        return Spaces(fields, self.action.field, given.self_ending, names)


def lay_out(table: Table, roles: Roles, description: Description, decimal_comma: bool) -> Layout:
    """Take the fields that the description gives, and infer the others."""
    described = [_find(f, False, roles.observations, roles) for f in description.observation]
    known = [binding for binding in described if binding is not None]
    action = description.action and _find(description.action, True, roles.actions, roles)
    noted = {field.name: field for field in description.notes if field.name in roles.notes}
    notes = [Binding(field, (roles.notes[name],)) for name, field in noted.items()]

    as_text = {column for column, kind in roles.kinds.items() if kind is Kind.TEXT}
    # A described array needs no second reading, and text could look like anything.
    settled = (
        each for each in (*known, *notes) if each.field.kind is Kind.TEXT or each.field.shape[1:]
    )
    skipped = as_text | {column for each in settled for column in each.columns}
    rewards = [roles.columns["reward"]] if "reward" in roles.columns else []
    columns = (*roles.observations, *roles.actions, *roles.notes.values(), *rewards)
    profiles = {column: Profile(column) for column in columns if column not in skipped}
    irregular, contiguous, sizes, first_time = _survey(table, roles, profiles, description.exported)

    taken = {column for binding in known for column in binding.columns}
    for column in roles.observations:
        if column not in taken and column in profiles and profiles[column].shape is None:
            roles.ignored[column] = "empty, ignored"
    rest = [each for each in roles.observations if each not in taken and each not in roles.ignored]
    if table.source.unit is not None:  # arrays say outright which are observations
        counts = (profiles[c] for c in rest if c not in roles.kinds and profiles[c].shape == ())
        for each in [each for each in counts if each.is_numeric and each.whole]:
            if each.high is not None and is_bookkeeping(roles.names[each.column], each.high[0]):
                roles.notes[roles.names[each.column]] = each.column
                rest.remove(each.column)
    for column in rest:
        if roles.names[column].startswith("Unnamed: "):
            raise UserError(
                f"{table.source.name}: a column has values but no name. Name it in the header, or "
                f"add --drop '{column}'."
            )
    inference = Inference(table, roles, profiles)
    observations = known + inference.observations(rest)
    if not observations:
        raise UserError(f"{table.source.name} has no column of observations for an agent to see.")
    action = action or inference.action()
    for name, column in roles.notes.items():
        if name not in noted:
            profile = Profile(column) if column in irregular | as_text else profiles[column]
            notes.append(Binding(note_field(name, profile), (column,)))
    numeric = [
        c for b in (*observations, action) if b.field.kind is not Kind.TEXT for c in b.columns
    ]
    numeric += [
        *rewards,
        *(roles.notes[role] for role in ("step", "time") if role in roles.columns),
    ]
    marked = (profiles[c] for c in numeric if c in profiles and profiles[c].is_readings)
    check_decimal_marks(marked, table.source.delimiter, decimal_comma)
    if observations != described or action.field != description.action:
        description = replace(description, task=None)  # the table is no longer of that task
    observations = [_with_fill(binding, profiles) for binding in observations]
    return Layout(roles, description, observations, action, notes, contiguous, sizes, first_time)


def _with_fill(binding: Binding, profiles: dict[str, Profile]) -> Binding:
    """A field whose columns miss some readings is given what stands in before the first."""
    found = [profiles[column] for column in binding.columns if column in profiles]
    typical = [each.typical for each in found if each.typical is not None]
    if not (binding.field.dtype.startswith("float") and any(p.empty or p.missing for p in found)):
        return binding
    fill = np.concatenate([[], *typical]).tolist()
    if len(typical) < len(found) or np.isnan(fill).any():
        return binding
    return replace(binding, field=replace(binding.field, fill=tuple(fill)))


def _find(field: Field, is_action: bool, columns: Sequence[str], roles: Roles) -> Binding | None:
    """A described field's columns, if all are there and the user hasn't chosen another kind."""
    named = {roles.names[column]: column for column in columns}
    whole, elements = column_names(field, is_action)
    for names in ([whole], elements):
        if names and all(name in named for name in names):
            found = tuple(named[name] for name in names)
            same = all(roles.kinds.get(column, field.kind) is field.kind for column in found)
            complete = not is_action or len(found) == len(columns)
            return Binding(field, found) if same and complete else None
    return None


def _survey(
    table: Table, roles: Roles, profiles: dict[str, Profile], verbatim: bool
) -> tuple[set[str], bool, list[int], float]:
    """Fill the profiles. Returns the notes that only text can hold, and three facts of `Layout`."""
    irregular: set[str] = set()
    starts, previous, first_time = [], None, np.nan
    cuts, count = [], 0
    for rows in table:
        ids = episode_ids(rows, roles.columns["episode"], verbatim)
        begun = np.flatnonzero(ids != np.concatenate([np.array([previous], object), ids[:-1]]))
        starts.append(np.fromiter(map(hash, ids[begun]), np.int64))  # far smaller than the ids
        cuts += (count + begun[-1:]).tolist()
        count += len(rows)
        previous = ids[-1]
        if "time" in roles.columns:
            times = seconds(tidy(rows[roles.columns["time"]]))
            first_time = np.fmin.reduce(times, initial=first_time)
        for column, profile in profiles.items():
            try:
                if column not in irregular:
                    profile.add(rows)
            except UserError:
                if column not in roles.notes.values():
                    raise
                irregular.add(column)
    hashes = np.concatenate(starts)
    contiguous = len(np.unique(hashes)) == len(hashes)
    sizes = np.diff(np.unique([0, *(cuts if contiguous else ()), count])).tolist()
    return irregular, contiguous, sizes, float(first_time)


def episode_ids(rows: Rows, column: str, verbatim: bool = False) -> np.ndarray:
    found = texts(rows[column], verbatim)
    ids = found.array(None if verbatim else [episode_id(text) for text in found.distinct])
    if (empty := ids == "").any():
        raise rows.fault(np.argmax(empty), column, "it is empty. Every row must name its episode.")
    return ids


def episode_id(text: str) -> str:
    """Spreadsheets and pandas turn 12 into 12.0, and it is the same episode."""
    whole, mark, fraction = text.replace(",", ".").partition(".")
    return whole if mark and whole.isdecimal() and not fraction.strip("0") else text
