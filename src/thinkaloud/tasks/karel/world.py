"""Karel's grid: walls on the edges between cells, and markers in the cells."""

from dataclasses import dataclass, field, replace
from enum import IntEnum


class Command(IntEnum):
    MOVE = 0
    TURN_LEFT = 1
    TURN_RIGHT = 2
    PICK_MARKER = 3
    PUT_MARKER = 4


ACTIONS = ("move", "turnLeft", "turnRight", "pickMarker", "putMarker")
SENSORS = ("frontIsClear", "leftIsClear", "rightIsClear", "markersPresent")
HEADINGS = ("north", "east", "south", "west")
MOST_MARKERS = 10
WIDEST = 200

_OFFSETS = ((0, 1), (1, 0), (0, -1), (-1, 0))
_TURNS = {"frontIsClear": 0, "leftIsClear": -1, "rightIsClear": 1}

type Cell = tuple[int, int]  # from (0, 0), with y growing northwards
type Edge = tuple[int, int, int]  # a cell, and its north (0) or east (1) side


class Crash(Exception):
    """The program can't run to its end in this world."""


def neighbour(cell: Cell, heading: int) -> Cell:
    return cell[0] + _OFFSETS[heading][0], cell[1] + _OFFSETS[heading][1]


def edge_of(cell: Cell, heading: int) -> Edge:
    return (*cell, heading) if heading < 2 else (*neighbour(cell, heading), heading - 2)


@dataclass
class World:
    width: int
    height: int
    cell: Cell = (0, 0)
    heading: int = HEADINGS.index("east")
    walls: set[Edge] = field(default_factory=set)
    markers: dict[Cell, int] = field(default_factory=dict)

    def __getitem__(self, sensor: str) -> int:
        if sensor == "markersPresent":
            return int(self.markers_here() > 0)
        return int(self.is_clear((self.heading + _TURNS[sensor]) % 4))

    def has_wall(self, edge: Edge) -> bool:
        return edge in self.walls

    def markers_here(self) -> int:
        return self.markers.get(self.cell, 0)

    def is_clear(self, heading: int) -> bool:
        x, y = neighbour(self.cell, heading)
        inside = 0 <= x < self.width and 0 <= y < self.height
        return inside and not self.has_wall(edge_of(self.cell, heading))

    def apply(self, action: int) -> None:
        if action == Command.MOVE:
            if not self.is_clear(self.heading):
                raise Crash("it moves into a wall")
            self.cell = neighbour(self.cell, self.heading)
        elif action in (Command.TURN_LEFT, Command.TURN_RIGHT):
            self.heading = (self.heading + (1 if action == Command.TURN_RIGHT else -1)) % 4
        else:
            count = self.markers_here() + (1 if action == Command.PUT_MARKER else -1)
            if not 0 <= count <= MOST_MARKERS:
                raise Crash("it picks from an empty cell" if count < 0 else "it overfills a cell")
            self.markers[self.cell] = count

    def copy(self) -> World:
        return replace(self, markers=dict(self.markers))  # walls never change

    def outcome(self) -> tuple[Cell, int, dict[Cell, int]]:
        """All that a program can change."""
        return self.cell, self.heading, {cell: n for cell, n in self.markers.items() if n}
