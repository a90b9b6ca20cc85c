"""Random worlds in which a program ends safely, and which between them take every branch."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product
from random import Random
from typing import NamedTuple

from thinkaloud.core.errors import UserError
from thinkaloud.core.seeds import EPISODES_PER_SEED
from thinkaloud.tasks.karel.program import Branch, Construct, all_branches, run_program
from thinkaloud.tasks.karel.world import (
    MOST_MARKERS,
    WIDEST,
    Cell,
    Command,
    Crash,
    Edge,
    World,
    edge_of,
)

ATTEMPTS = 2000  # for one world
GROW_AFTER = 100  # crashes in a row, after which worlds get wider
SURVEY = 300  # worlds in which to look for branches
WIDEST_WIDENED = 16  # wider worlds than this have room enough
STEPS_PER_WIDTH = 25


class CoverageGoal(NamedTuple):
    branch: Branch
    width: int
    example: World


class _LazyWorld(World):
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
        if action == Command.MOVE:
            self._edges.setdefault(edge_of(self.cell, self.heading), False)
        elif action == Command.PICK_MARKER:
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
    """Consecutive seeds take the program's goals in turn."""
    goals = find_goals(program, width)
    goal = goals[seed % EPISODES_PER_SEED % len(goals)]
    for world, taken in _safe_worlds(program, goal.width, Random(seed)):
        if goal.branch in taken:
            return world.finish()
    return goal.example.copy()  # the branch is very rare, but the survey found it


@lru_cache(maxsize=16)
def find_goals(program: Construct, width: int) -> list[CoverageGoal]:
    """One for each branch that a survey of random worlds takes, ordered to cover all soon."""
    survey: list[tuple[_LazyWorld, set[Branch]]] = []
    widths: dict[Branch, int] = {}
    for side in (width, 2 * width, 4 * width):  # some branches need more room than was asked for
        for world, taken in islice(_safe_worlds(program, side, Random("survey")), SURVEY):
            widths = dict.fromkeys(taken, side) | widths
            survey.append((world, taken))
        if width > WIDEST_WIDENED or all_branches(program) <= widths.keys():
            break
    if not survey:
        raise UserError(
            f"The program crashed or didn't end in each of {ATTEMPTS:,} random worlds. "
            "Give it worlds of its own with --worlds."
        )
    worlds = {branch: [each for each in survey if branch in each[1]] for branch in sorted(widths)}
    untaken = dict.fromkeys(worlds, 1.0)  # the chance that the goals so far all miss a branch
    goals = []
    while untaken:
        branch = max(untaken, key=lambda each: (untaken[each], -len(worlds[each])))
        goals.append(CoverageGoal(branch, widths[branch], worlds[branch][0][0].finish()))
        del untaken[branch]
        together = Counter(other for _, taken in worlds[branch] for other in taken)
        for other in untaken:
            untaken[other] *= 1 - together[other] / len(worlds[branch])
    return goals


def _safe_worlds(
    program: Construct, width: int, random: Random
) -> Iterator[tuple[_LazyWorld, set[Branch]]]:
    crashes = 0
    for _ in range(ATTEMPTS):
        side = min(width + 2 * (crashes // GROW_AFTER), WIDEST)
        world = _LazyWorld(random, side)
        try:
            yield world, run_program(program, world, STEPS_PER_WIDTH * side)[1]
            crashes -= crashes % GROW_AFTER
        except Crash:
            crashes += 1
