"""A teacher that knows the goal, searches the room for itself, and says what it is doing."""

from dataclasses import dataclass, field
from random import Random

from thinkaloud.core.episode import Origin
from thinkaloud.core.policy import Reasoning
from thinkaloud.core.text import SEPARATOR
from thinkaloud.tasks.alfworld import mistakes
from thinkaloud.tasks.alfworld.games import Errand, kind_of, read_annotations
from thinkaloud.tasks.alfworld.levels import Level, Levels
from thinkaloud.tasks.alfworld.planning import Belief, Subgoal, intention
from thinkaloud.tasks.alfworld.quick import NAME, NOTHING
from thinkaloud.tasks.stepwise import StepwiseTeacher

NOISE = 0.08
_SLIPS = 0.35  # of the mistakes; the others are detours
_PEOPLES_WORDS = 0.15  # of the steps that have a sentence, when there is noise
_LONGEST_SENTENCE = 20  # words


@dataclass(slots=True)
class ExpertState:
    random: Random
    level: Level
    belief: Belief
    readings: list[Errand] = field(default_factory=list)  # of the goal: the last is the true one
    detour: Subgoal | None = None
    action: str = ""
    finishing: bool = False  # the action should end the game, as the goal is being read


class Expert(StepwiseTeacher):
    """Acts from whatever state it finds itself in, so it can correct an agent.

    With noise it also slips, makes detours, and misreads people's goals until the game shows it
    wrong. Some of its plans are then ALFRED's sentences, to be obeyed but not imitated. With
    `quotes`, it thinks in those sentences wherever one fits.
    """

    def __init__(self, levels: Levels, quotes: bool, noise: float | None = None) -> None:
        self._levels, self._quotes = levels, quotes
        self._noise = NOISE if noise is None else noise

    def start(self, seed: int) -> ExpertState:
        level = self._levels[seed]
        state = ExpertState(Random(f"teacher {seed}"), level, Belief(level.game.containers))
        if self._noise and level.by_person:
            state.readings = mistakes.misreadings(level, state.random)
        state.readings.append(level.game.goal)
        return state

    def step(self, state: ExpertState, observation: str, previous_action: str | None) -> Reasoning:
        belief, random, truth = state.belief, state.random, state.level.game.goal
        belief.read(previous_action, observation)
        begins = self._reread(state, observation) or previous_action is None
        goal = state.readings[0]
        plan = belief.plan(goal)
        # A reading that is under way is kept to. Only its start is a mistake in thought.
        right = _thought(truth, belief.plan(truth)) if begins else _thought(goal, plan)
        origin = Origin.TEACHER if goal == truth else Origin.DETOUR

        said = None
        if state.detour and belief.command(state.detour):
            plan, origin = state.detour, Origin.DETOUR
            right = right if begins else _thought(goal, plan)
        elif random.random() < self._noise:
            if random.random() < _SLIPS:
                origin = Origin.NOISE
            else:
                state.detour, said = mistakes.detour(belief, random)
                plan, origin = state.detour, Origin.DETOUR
        state.action = belief.command(plan) or "look"
        if origin is Origin.NOISE:
            state.action = mistakes.slip(belief, plan, random)
        elif self._quotes or (self._noise and random.random() < _PEOPLES_WORDS):
            said = _sentence(state, plan) or said

        last_step = not state.action.startswith(("go to", "open", "examine"))
        state.finishing = last_step and origin is not Origin.NOISE and plan is not state.detour
        if last_step or plan is not state.detour:
            state.detour = None
        thought = _thought(goal, plan, said)
        if origin is Origin.TEACHER and (self._quotes or thought == right):
            return Reasoning(thought, None, origin)
        return Reasoning(thought, None, origin, right)

    def _reread(self, state: ExpertState, observation: str) -> bool:
        """Give up a misreading that is carried out, or can't be, or whose true target is seen."""
        if len(state.readings) == 1:
            return False
        belief, goal, truth = state.belief, state.readings[0], state.readings[-1]
        seen = [kind_of(thing) for thing in belief.view or ()]
        placed = kind_of(belief.at) == goal.receptacle and seen.count(goal.target) >= goal.number
        ended = observation.startswith(("You turn on", NOTHING)) or (placed and not belief.held)
        better = not belief.held and truth.target in seen and goal.target not in seen
        over = better or (state.finishing and ended)
        if over and state.readings.pop(0).target != state.readings[0].target:
            belief.searches.clear()
        return over


def _thought(goal: Errand, plan: Subgoal, said: str | None = None) -> str:
    if plan.verb == "look":  # which one of the kind is left to the action
        plan = plan._replace(place=kind_of(plan.place))
    return f"{intention(goal)}{SEPARATOR}{said or plan}"


def _sentence(state: ExpertState, plan: Subgoal) -> str | None:
    """What someone wrote about the step that the action takes."""
    verb, names = kind_of(state.action), NAME.findall(state.action)
    verb = "put" if verb == "move" else verb
    about = kind_of(names[-1] if verb in ("go", "put") else plan.thing)
    written = read_annotations(state.level.game.path).sentences.get((verb, about), [])
    usable = [each for each in written if each.count(" ") < _LONGEST_SENTENCE and ":" not in each]
    return state.random.choice(usable) if usable else None
