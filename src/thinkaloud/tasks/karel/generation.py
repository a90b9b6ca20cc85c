"""Random worlds in which a program ends safely, and which between them take every branch."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product
from random import Random

from thinkaloud.core.errors import UserError
from thinkaloud.core.seeds import EPISODES_PER_SEED
from thinkaloud.tasks.karel.interpreter import Branch, run_program
from thinkaloud.tasks.karel.language import Construct
from thinkaloud.tasks.karel.world import (
    MOST_MARKERS,
    WIDEST,
    Action,
    Cell,
    Crash,
    Edge,
    World,
    edge_of,
)

ATTEMPTS = 2000  # for one world
GROW_AFTER = 100  # crashes in a row, after which worlds get wider
SURVEY = 300  # worlds in which to look for branches
STEPS_PER_WIDTH = 25


class _Draft(World):
    """A world that is decided only as the program looks at it, and in the program's favour.

    Most programs crash in most random worlds. Here an edge that is crossed unseen has no wall,
    and a cell that is picked from unseen has a marker.
    """

    def __init__(self, random: Random, width: int) -> None:
        columns, rows = (random.randint((width + 1) // 2, width) for _ in range(2))
        cell = random.randrange(columns), random.randrange(rows)
        super().__init__(columns, rows, cell, random.randrange(4))
        self._start = World(columns, rows, cell, self.heading)
        self._random = random
        self._wall_chance = 0.6 * random.random() ** 2
        self._marker_chance = random.betavariate(0.5, 0.5)  # often near 0 or 1: long loops
        self._edges: dict[Edge, bool] = {}

    def has_wall(self, edge: Edge) -> bool:
        if edge not in self._edges:
            self._edges[edge] = self._random.random() < self._wall_chance
        return self._edges[edge]

    def markers_here(self) -> int:
        return self._markers_at(self.cell)

    def apply(self, action: int) -> None:
        if action == Action.MOVE:
            self._edges.setdefault(edge_of(self.cell, self.heading), False)
        elif action == Action.PICK_MARKER:
            self._markers_at(self.cell, at_least=1)
        super().apply(action)

    def _markers_at(self, cell: Cell, at_least: int = 0) -> int:
        if cell not in self.markers:
            count = 0
            if at_least or self._random.random() < self._marker_chance:
                count = min(1 + int(self._random.expovariate(0.7)), MOST_MARKERS)
            self.markers[cell] = self._start.markers[cell] = count
        return self.markers[cell]

    def finish(self) -> World:
        """The world as it was at the start, with all the rest decided."""
        for x, y in product(range(self.width), range(self.height)):
            self._markers_at((x, y))
            inner = [(x, y, 0)] * (y + 1 < self.height) + [(x, y, 1)] * (x + 1 < self.width)
            self._start.walls.update(filter(self.has_wall, inner))
        return self._start


def generate_world(program: Construct, width: int, seed: int) -> World:
    """Consecutive seeds aim at the program's branches in turn, the rarest first."""
    branches = reachable_branches(program, width)
    goal = branches[seed % EPISODES_PER_SEED % len(branches)]
    fallback = None
    for draft, taken in _safe_drafts(program, width, Random(seed)):
        if goal in taken:
            return draft.finish()
        fallback = fallback or draft
    # Safe worlds are very rare for this program, but the survey found one.
    return (fallback or next(_safe_drafts(program, width, Random("survey")))[0]).finish()


@lru_cache(maxsize=16)
def reachable_branches(program: Construct, width: int) -> list[Branch]:
    drafts = islice(_safe_drafts(program, width, Random("survey")), SURVEY)
    counts = Counter(branch for _, taken in drafts for branch in taken)
    if not counts:
        raise UserError(
            f"The program crashed or didn't end in each of {ATTEMPTS:,} random worlds. "
            "Give it worlds of its own with --worlds."
        )
    return sorted(counts, key=lambda branch: (counts[branch], branch))


def _safe_drafts(
    program: Construct, width: int, random: Random
) -> Iterator[tuple[_Draft, set[Branch]]]:
    crashes = 0
    for _ in range(ATTEMPTS):
        side = min(width + 2 * (crashes // GROW_AFTER), WIDEST)
        draft = _Draft(random, side)
        try:
            yield draft, run_program(program, draft, STEPS_PER_WIDTH * side)[1]
            crashes -= crashes % GROW_AFTER
        except Crash:
            crashes += 1
