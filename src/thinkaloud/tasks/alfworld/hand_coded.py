"""ALFWorld's own hand-coded expert, as a teacher whose thought is its subgoal.

It reads the facts and the admissible commands, so it follows each game in a simulator of its own.
"""

from contextlib import suppress
from dataclasses import dataclass

from alfworld.agents.expert import HandCodedAgentFailed, HandCodedAgentTimeout, HandCodedTWAgent

from thinkaloud.core.policy import Reasoning
from thinkaloud.core.text import SEPARATOR
from thinkaloud.tasks.alfworld.games import GAME_FILE, Wording, kind_of
from thinkaloud.tasks.alfworld.levels import Level, Levels
from thinkaloud.tasks.alfworld.planning import intention
from thinkaloud.tasks.alfworld.quick import NAME, put_command
from thinkaloud.tasks.alfworld.simulator import Simulator
from thinkaloud.tasks.stepwise import StepwiseTeacher
from thinkaloud.tasks.user_code import GlobalGenerators

_MOST_STEPS = 200  # as ALFWorld sets it
_PREDICATES = {"holds", "inreceptacle", "ishot", "iscool", "isclean"}  # all that it reads
_SUBGOALS = {"goto": "go to", "put": "put it in", "use": "turn on"}


@dataclass
class HandCodedState:
    level: Level
    simulator: Simulator
    agent: HandCodedTWAgent
    generators: GlobalGenerators
    action: str = ""


class HandCodedExpert(StepwiseTeacher):
    def __init__(self, levels: Levels) -> None:
        self._levels = levels

    def start(self, seed: int) -> HandCodedState:
        level, simulator, agent = self._levels[seed], Simulator(), HandCodedTWAgent(_MOST_STEPS)
        agent.reset(str(level.game.path / GAME_FILE))
        newest = level._replace(goal=level.game.template, wording=Wording(True, True))
        agent.observe(simulator.start(newest))
        return HandCodedState(level, simulator, agent, GlobalGenerators(seed))

    def step(
        self, state: HandCodedState, observation: str, previous_action: str | None
    ) -> Reasoning:
        command = previous_action or "look"  # with which ALFWorld starts it
        with suppress(HandCodedAgentFailed, HandCodedAgentTimeout), state.generators:
            while _is_idle(command := _next_command(state, command), state.level):
                pass
        state.action = _worded(command, state.level.wording.moves)
        policy = state.agent.policy
        verb, kind, _ = policy.get_next_subgoal()
        plan = f"{_SUBGOALS.get(verb, verb)} the {kind}"
        return Reasoning(intention(state.level.game.goal) + SEPARATOR + plan)


def _next_command(state: HandCodedState, last: str) -> str:
    simulator = state.simulator
    seen = {
        "feedback": simulator.step(_worded(last, moves=True))[0],
        "facts": simulator.facts(_PREDICATES),
        "admissible_commands": [each for each in simulator.commands if kind_of(each) != "slice"],
    }
    # In 0.4.2 it says "move", but only notices that it has let go of a thing if it is told "put".
    command = state.agent.act(seen, 0, False, _worded(last, moves=False))
    return command if command in seen["admissible_commands"] else "look"


def _worded(command: str, moves: bool) -> str:
    names = NAME.findall(command)
    is_put = kind_of(command) in ("put", "move") and len(names) == 2
    return put_command(names[0], names[1], moves) if is_put else command


def _is_idle(command: str, level: Level) -> bool:
    """Such commands change nothing, and the quick model doesn't answer them."""
    names = NAME.findall(command)
    return not names or (kind_of(command) == "examine" and names[0] not in level.game.locations)
