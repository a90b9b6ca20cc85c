"""The steps of an import, from a source of rows to a stored dataset."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile

from thinkaloud.core.errors import UserError
from thinkaloud.core.files import require_unused
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.data.dataset import writing
from thinkaloud.data.tables.description import Description
from thinkaloud.data.tables.layout import Layout, lay_out
from thinkaloud.data.tables.roles import assign_roles, role_of
from thinkaloud.data.tables.table import Source, Table


@dataclass(frozen=True)
class Choices:
    """What the user says about a table's columns."""

    rename: Mapping[str, str] = field(default_factory=dict)
    drop: Sequence[str] = ()
    kinds: Mapping[str, str] = field(default_factory=dict)
    actions: Sequence[str] = ()
    decimal_comma: bool = False
    label_columns: Sequence[str] = ()  # `rename` and `drop` may be meant for these

    @property
    def is_heading(self) -> Callable[[str], bool]:
        return lambda name: role_of(name) is not None or name in self.rename


@contextmanager
def surveyed(
    source: Source, description: Description, choices: Choices, out: Path
) -> Iterator[tuple[Table, Layout]]:
    """Read the source and lay it out. Its scratch copy goes on the disk that `out` will be on."""
    require_unused(out)
    folder = next(each for each in out.resolve().parents if each.is_dir())
    with writing(out), TemporaryFile(dir=folder) as scratch:
        table = Table(source, scratch)
        roles = assign_roles(
            source.name,
            table.names,
            choices.rename,
            choices.drop,
            choices.kinds,
            choices.label_columns,
        )
        table.landmarks = {r: roles.columns[r] for r in ("episode", "step") if r in roles.columns}
        layout = lay_out(table, roles, description, choices.decimal_comma)
        yield table, _with_actions(layout, choices.actions) if choices.actions else layout


def _with_actions(layout: Layout, words: Sequence[str]) -> Layout:
    """Number the actions in the order of `words`. The table has those words, or the numbers."""
    action, names = layout.action.field, tuple(words)
    if action.shape or len(set(names)) < len(names):
        raise UserError("--actions lists the distinct names of an action that has one column.")
    in_words = bool(action.labels) and isinstance(action.labels[0][0], str)
    named = Field("action", Kind.CATEGORY, sizes=(len(names),), labels=(names,) * in_words)
    return replace(
        layout,
        action=replace(layout.action, field=named),
        description=replace(layout.description, action_names=names),
    )
