"""A set of entities, as a task's memory gives it."""

from dataclasses import dataclass

from thinkaloud.core.spaces import Field


@dataclass(frozen=True)
class EntitySet(Field):
    """A SET field whose attributes are named in `columns`. Empty rows are zeros, and come last.

    A `relation` names two attributes that number the nodes that an entity joins, as a door joins
    two rooms: 0 for none, and 1 for the agent's own.
    """

    relation: tuple[str, ...] = ()
