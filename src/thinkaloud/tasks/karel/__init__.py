"""Karel the robot. Each program is a task: to do just what it does, in any world."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from pathlib import Path

from thinkaloud.core.console import log
from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.tasks.karel.drawing import draw
from thinkaloud.tasks.karel.env import LONGEST_TRACE, KarelEnv
from thinkaloud.tasks.karel.generation import generate_world
from thinkaloud.tasks.karel.parsing import parse_program, parse_world, read_source
from thinkaloud.tasks.karel.program import Construct, Interpreter, call_graph, run_program
from thinkaloud.tasks.karel.world import ACTIONS, WIDEST, Crash, World
from thinkaloud.tasks.scripts import ScriptedTeacher, read_options, scripted_task, whole_number

PROGRAMS = {path.stem: path for path in sorted(Path(__file__).parent.glob("programs/*.karel"))}
WIDTH = 8

# An exact evaluation runs each seed twice, once for the agent and once for the teacher.
_generate_world = lru_cache(maxsize=1024)(generate_world)


def make_task(spec: TaskSpec) -> Task:
    """The task's spec holds the text of the program and of any worlds, not just their paths."""
    options = read_options(spec, {"width": WIDTH, "worlds": None, "source": None})
    name = spec.name.partition(":")[2]
    stored = {**spec.options, "source": str(options["source"] or _find_source(name))}
    program = parse_program(stored["source"], name)
    width = whole_number(options, "width", 1, WIDEST)
    world_for: Callable[[int], World] = partial(_generate_world, program, width)
    if worlds := options["worlds"]:
        sources = worlds if isinstance(worlds, Mapping) else _read_folder(Path(str(worlds)))
        stored["worlds"], world_for = sources, partial(_in_turn, _safe_worlds(program, sources))
    return scripted_task(
        TaskSpec(spec.name, stored),
        KarelEnv,
        ACTIONS,
        make_env=partial(KarelEnv, program, world_for),
        teachers={"program": partial(ScriptedTeacher, lambda run: Interpreter(run).call(program))},
        call_graph=call_graph(program),
        draw=lambda env, _: draw(env.get_wrapper_attr("world")),
    )


def _find_source(name: str) -> str:
    path = PROGRAMS.get(name.lower(), Path(name).expanduser())
    if path.is_file():
        return read_source(path)
    if path.suffix or len(path.parts) > 1:
        raise UserError(f"There is no file {name}.")
    raise unknown("Karel program", name, PROGRAMS)


def _read_folder(folder: Path) -> dict[str, str]:
    paths = [folder] if folder.is_file() else sorted(folder.glob("[!.]*.[wW]"))
    if not paths:
        raise UserError(f"{folder} holds no world files (*.w).")
    return {path.name: read_source(path) for path in paths}


def _safe_worlds(program: Construct, sources: Mapping[str, str]) -> list[World]:
    safe, crashes = [], []
    for name, source in sources.items():
        world = parse_world(str(source), name)
        try:
            run_program(program, world.copy(), LONGEST_TRACE)
            safe.append(world)
        except Crash as crash:
            crashes.append(f"{name} ({crash})")
    if not safe:
        raise UserError(f"The program fails in every world: {', '.join(crashes[:5])}.")
    if crashes:
        _tell_once(f"Leaving out the worlds where the program fails: {', '.join(crashes)}.")
    return safe


@lru_cache(maxsize=1)
def _tell_once(notice: str) -> None:
    log.info("%s", notice)


def _in_turn(worlds: list[World], seed: int) -> World:
    return worlds[seed % len(worlds)]
