"""What a BabyAI agent remembers: its map, seen from where it stands.

It says what is where, and nothing about the mission, routes or what to do.
"""

import numpy as np
from numba import njit
from numba.extending import register_jitable

from thinkaloud.core.entities import EntitySet
from thinkaloud.core.spaces import Columns, Field, Kind
from thinkaloud.tasks.babyai.grid_map import (
    MOST_ROOMS,
    NONE,
    STEP,
    GridMap,
    distance,
    front,
    is_object,
    new_map,
    observe,
    offset,
    own_room,
    traits_at,
)
from thinkaloud.tasks.babyai.symbols import (
    ANY_COLOUR,
    CARRIED,
    FIRST_COLOUR,
    FIRST_KIND,
    FIRST_LOCATION,
    FIRST_SIDE,
    HERE,
    KEY,
    LOCKED,
    OPEN,
    Cell,
)

REACH = 4  # of the surroundings, in each direction
ROWS = 48
PLACES = 12
UNSEEN_EDGE = 5  # a kind of row, after the four kinds of thing

_OFFSETS = np.array([-12, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 13])
_DISTANCES = np.array([1, 2, 3, 4, 5, 6, 7, 8, 10, 15])
_AGES = np.array([6, 30])

_ROW = {
    "kind": 6,
    "colour": 7,
    "state": 5,
    "ahead": len(_OFFSETS) + 1,
    "right": len(_OFFSETS) + 1,
    "distance": len(_DISTANCES) + 1,
    "began_ahead": 3,
    "began_right": 3,
    "compass_wall": 5,
    "relative_wall": 5,
    "here": 2,
    "leads_to_unseen": 2,
    "age": len(_AGES) + 2,
    "lock_of_its_colour": 2,  # whether a locked door of the same colour has been seen
    "key_of_its_colour": 3,  # none, seen or in hand
    "place": PLACES,
    "far_place": PLACES,
}
_SELF = {
    "heading": 4,
    "previous_action": 8,
    "carried_kind": 5,
    "carried_colour": 7,
    "faced_kind": 5,
    "faced_colour": 7,
    "faced_state": 5,
}
_TERRAINS = 6


class GridMapMemory:
    name = "babyai-chart-1"
    fields: tuple[Field, ...] = (
        Field("mission", Kind.TEXT, dtype="object"),
        Field("self", Kind.CATEGORY, (len(_SELF),), "uint8", sizes=tuple(_SELF.values())),
        Field("surroundings", Kind.GRID, (2 * REACH + 1,) * 2, "uint8", sizes=(_TERRAINS,)),
        EntitySet(
            "things",
            Kind.SET,
            (ROWS, len(_ROW)),
            "uint8",
            sizes=tuple(_ROW.values()),
            columns=tuple(_ROW),
            relation=("place", "far_place"),
        ),
    )

    def start(self) -> np.ndarray:
        return new_map()

    def recall(
        self, state: np.ndarray, observations: Columns, previous_actions: np.ndarray
    ) -> Columns:
        steps = len(previous_actions)
        arrays = {each.name: np.zeros((steps, *each.shape), np.uint8) for each in self.fields[1:]}
        # Fresh arrays of fixed types, so that one compiled version serves all callers.
        views = np.array(observations["image"][:steps], np.uint8)
        headings = np.array(observations["direction"][:steps], np.int64)
        _recall(state, views, headings, np.array(previous_actions, np.int64), *arrays.values())
        return {"mission": observations["mission"][:steps], **arrays}


@njit(cache=True)
def _recall(
    grids: np.ndarray,
    views: np.ndarray,
    headings: np.ndarray,
    previous_actions: np.ndarray,
    selves: np.ndarray,
    surroundings: np.ndarray,
    rows: np.ndarray,
) -> None:
    grid = grids[0]
    for t in range(len(views)):
        observe(grid, views[t], headings[t], previous_actions[t])
        carried = 0 if grid.carried == NONE else grid.things[grid.carried].traits
        own = (grid.heading + 0, previous_actions[t] + 1)
        values = own + _appearance(carried)[:2] + _appearance(traits_at(grid, front(grid)))
        for index, value in enumerate(values):
            selves[t, index] = value
        _look_around(grid, surroundings[t])
        _list_things(grid, rows[t])


@register_jitable
def _which(traits: int, first: int, stride: int, count: int) -> int:
    """Which of a run of traits is present, from 1, or 0 for none."""
    for index in range(count):
        if traits & first << index * stride:
            return index + 1
    return 0


@register_jitable
def _appearance(traits: int) -> tuple[int, int, int]:
    state = 4 if traits & CARRIED else 3 if traits & LOCKED else 2 if traits & OPEN else 1
    kind = _which(traits, FIRST_KIND, 1, 4)
    return kind, _which(traits, FIRST_COLOUR, 1, 6), state if kind else 0


@register_jitable
def _look_around(grid: GridMap, terrain: np.ndarray) -> None:
    ahead, right = STEP[grid.heading], STEP[(grid.heading + 1) % 4]
    for row in range(2 * REACH + 1):
        for column in range(2 * REACH + 1):
            cell = grid.cell + (REACH - row) * ahead + (column - REACH) * right
            kind = grid.kinds[cell]
            if kind == Cell.DOOR:
                terrain[row, column] = 4 if traits_at(grid, cell) & OPEN else 5
            else:
                terrain[row, column] = 3 if is_object(kind) else min(kind, Cell.WALL.value)


@register_jitable
def _list_things(grid: GridMap, rows: np.ndarray) -> None:
    """A row for the nearest unseen cell of each room that has one, and a row for each thing."""
    nearest = np.zeros(MOST_ROOMS + 1, np.int16)
    for edge in grid.edges[: grid.edge_count]:
        room = grid.rooms[edge]
        for step in STEP:
            cell, best = edge + step, nearest[room]
            if grid.kinds[cell] == Cell.UNSEEN and (
                not best or distance(grid.cell, cell) < distance(grid.cell, best)
            ):
                nearest[room] = cell
    locks = keys = held = 0  # colours
    for thing in grid.things[: grid.thing_count]:
        colour = thing.traits & ANY_COLOUR
        locks |= colour if thing.traits & LOCKED else 0
        keys |= colour if thing.traits & KEY else 0
        held |= colour if thing.traits & KEY and thing.traits & CARRIED else 0
    colours = (locks, keys, held)

    count = 0
    for room in range(1, min(grid.room_count, ROWS) + 1):
        if nearest[room]:
            traits = HERE if room == own_room(grid) else 0
            for index, value in enumerate(_row(grid, traits, nearest[room], 0, room, 0, colours)):
                rows[count, index] = value
            count += 1
    for thing in grid.things[: grid.thing_count]:
        if thing.traits and count < ROWS:
            cell = grid.cell if thing.cell == NONE else thing.cell
            row = _row(grid, thing.traits, cell, thing.used_at, thing.room, thing.far_room, colours)
            for index, value in enumerate(row):
                rows[count, index] = value
            count += 1


@register_jitable
def _row(
    grid: GridMap,
    traits: int,
    cell: int,
    used_at: int,
    room: int,
    far_room: int,
    colours: tuple[int, int, int],
) -> tuple[int, ...]:
    """The attributes in the order of _ROW."""
    kind, colour, state = _appearance(traits)
    ahead, right = offset(grid.cell, grid.heading, cell)
    wall = _which(traits, FIRST_SIDE, 1, 4)
    locks, keys, held = colours
    return (
        kind if kind else UNSEEN_EDGE,
        colour,
        state,
        _bin(ahead, _OFFSETS),
        _bin(right, _OFFSETS),
        _bin(abs(ahead) + abs(right), _DISTANCES),
        _which(traits, FIRST_LOCATION, 2, 2),
        _which(traits, FIRST_LOCATION << 1, 2, 2),
        wall,
        (wall + 3 - grid.heading) % 4 + 1 if wall else 0,
        int(traits & HERE != 0),
        int(traits & FIRST_KIND != 0 and far_room == 0),
        _bin(grid.time - used_at, _AGES) + 1 if used_at else 0,
        int(traits & locks != 0),
        int(traits & keys != 0) + int(traits & held != 0),
        _place(grid, room),
        _place(grid, far_room),
    )


@njit(cache=True, inline="always")
def _bin(value: int, starts: np.ndarray) -> int:
    count = 0
    for index in range(len(starts)):
        count += value >= starts[index]
    return count


@register_jitable
def _place(grid: GridMap, room: int) -> int:
    """Rooms renumbered so that the agent's own is 1."""
    own = own_room(grid) + 0
    place = 1 if room == own else own if room == 1 else room + 0
    return place if place < PLACES else 0
