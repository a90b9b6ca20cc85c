"""Karel programs: their call graph, and running them with one call for each construct."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from thinkaloud.tasks.karel.world import ACTIONS, Command, Crash, World
from thinkaloud.tasks.scripts import Actions, Execution

type Block = tuple["Command | Construct", ...]
type Branch = tuple[str, int]
"""A construct's name, and how often it ran its body: 0, 1, or 2 for more."""


@dataclass(frozen=True)
class Construct:
    """The whole program, or one IF, IFELSE, WHILE or REPEAT. Each is one procedure."""

    name: str
    kind: str  # run, if, ifelse, while or repeat
    body: Block
    otherwise: Block = ()
    sensor: str = ""
    wanted: bool = True  # the sensor's reading that makes the condition hold
    times: int = 1

    def walk(self) -> Iterator[Construct]:
        yield self
        for statement in self.body + self.otherwise:
            if isinstance(statement, Construct):
                yield from statement.walk()


def call_graph(program: Construct) -> dict[str, Any]:
    """Who may call whom and take which action, and how far each counter goes.

    It holds neither the conditions nor the order of the statements.
    """
    graph = {}
    for construct in program.walk():
        statements = construct.body + construct.otherwise
        length = max(len(construct.body), len(construct.otherwise)) * construct.times
        graph[construct.name] = {
            "calls": sorted(each.name for each in statements if isinstance(each, Construct)),
            "actions": sorted({ACTIONS[each] for each in statements if isinstance(each, Command)}),
            "arguments": ["then", "else"] if construct.kind == "ifelse" else [],
            "counter": max(length, 1),
            "loops": construct.kind == "while",
            "optional": construct.kind in ("if", "while") or construct.times == 0,
            "recalls": False,
        }
    return graph


def all_branches(program: Construct) -> set[Branch]:
    """The ways that its conditions can go, if the rest of the program lets them."""
    ways = {"if": 2, "ifelse": 2, "while": 3}
    return {(each.name, way) for each in program.walk() for way in range(ways.get(each.kind, 0))}


class Interpreter:
    def __init__(self, run: Execution) -> None:
        self.run = run
        self.branches: set[Branch] = set()
        self._steps = 0

    def call(self, construct: Construct) -> Actions:
        if construct.kind != "ifelse":
            return self.run.call(construct.name, self._passes(construct))
        # The branch is an argument, since the sensors change as soon as it acts.
        holds = self._holds(construct)
        self.branches.add((construct.name, int(holds)))
        block, argument = (construct.body, "then") if holds else (construct.otherwise, "else")
        return self.run.call(construct.name, self._block(block), argument)

    def _passes(self, construct: Construct) -> Actions:
        passes, loops = 0, construct.kind == "while"
        while (loops or passes < construct.times) and self._holds(construct):
            before = self._steps
            yield from self._block(construct.body)
            passes += 1
            if self._steps == before:  # nothing has changed, so no later pass will act either
                if loops:
                    raise Crash(f"{construct.name} never ends")
                break
        self.branches.add((construct.name, min(passes, 2)))

    def _block(self, block: Block) -> Actions:
        for statement in block:
            if isinstance(statement, Command):
                self._steps += 1
                yield from self.run.act(statement)
            else:
                yield from self.call(statement)

    def _holds(self, construct: Construct) -> bool:
        return not construct.sensor or self.run.observation[construct.sensor] == construct.wanted


def run_program(program: Construct, world: World, step_limit: int) -> tuple[int, set[Branch]]:
    """Change the world as the program does. Gives the steps and branches taken, or a Crash."""
    interpreter, steps = Interpreter(Execution(world)), 0
    for steps, action in enumerate(interpreter.call(program), 1):
        if steps > step_limit:
            raise Crash(f"it takes over {step_limit:,} steps")
        world.apply(action)
    return steps, interpreter.branches
