"""Minigrid's BabyAI levels as tasks."""

from functools import partial

import gymnasium as gym
import minigrid  # noqa: F401  (registers the levels)

from thinkaloud.core.episode import Outcome
from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.policy import Policy
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.core.task import Ending, Task, TaskSpec
from thinkaloud.core.text import split_thought
from thinkaloud.tasks.babyai import bot, language
from thinkaloud.tasks.babyai.difficulty import behavioural_difficulty, cognitive_difficulty
from thinkaloud.tasks.babyai.drawing import draw
from thinkaloud.tasks.babyai.levels import BEYOND_THE_TEACHER, read_name
from thinkaloud.tasks.babyai.memory import GridMapMemory
from thinkaloud.tasks.babyai.quick import quicken
from thinkaloud.tasks.babyai.safety import ANNOUNCEMENTS, RULES
from thinkaloud.tasks.babyai.symbols import CHANNEL_SIZES, VIEW, Action
from thinkaloud.tasks.babyai.teacher import Teacher

SPACES = Spaces(
    observation=(
        Field("direction", Kind.CATEGORY, path=("direction",), sizes=(4,)),
        Field("image", Kind.GRID, (VIEW, VIEW, 3), "uint8", ("image",), CHANNEL_SIZES),
        Field("mission", Kind.TEXT, dtype="object", path=("mission",)),
    ),
    action=Field("action", Kind.CATEGORY, sizes=(len(Action),)),
    action_names=tuple(action.name.lower() for action in Action),
)


def build(spec: TaskSpec) -> Task:
    if spec.options:
        raise UserError(f"BabyAI levels take no options, but got {', '.join(spec.options)}.")
    env_id = _registered_id(spec.name)

    def make_quick_env() -> gym.Env:
        return quicken(_make_env(env_id))

    return Task(
        spec=TaskSpec(env_id),
        spaces=SPACES,
        make_env=partial(_make_env, env_id),
        make_quick_env=make_quick_env,
        judge=_judge,
        teachers={
            "chart": partial(_teacher, read_name(env_id)[0]),
            "bot": partial(bot.BotTeacher, make_quick_env),
        },
        difficulties={"behavioural": behavioural_difficulty, "cognitive": cognitive_difficulty},
        memory=GridMapMemory(),
        rules=RULES,
        announcements=ANNOUNCEMENTS,
        compare_thoughts=compare_thoughts,
        is_well_formed=is_well_formed,
        draw=draw,
    )


def _registered_id(name: str) -> str:
    levels = {key: read_name(key)[0] for key in sorted(gym.registry) if key.startswith("BabyAI-")}
    level, version = read_name(name)
    wanted = "putnexts7n4" if level.lower() == "putnext" else level.lower()  # the paper's PutNext
    if not (versions := [key for key in levels if levels[key].lower() == wanted]):
        raise unknown("BabyAI level", level, set(levels.values()))
    asked = versions[-1] if version is None else f"BabyAI-{levels[versions[-1]]}-v{version}"
    if asked not in versions:
        raise UserError(f"The installed Minigrid has no {asked}. It has {', '.join(versions)}.")
    return asked


def _make_env(env_id: str) -> gym.Env:
    # A level counts its own steps, so Gymnasium's wrappers would only cost time.
    return gym.make(gym.registry[env_id], disable_env_checker=True).unwrapped


def _teacher(level: str, noise: float | None) -> Policy:
    if level in BEYOND_THE_TEACHER:
        raise UserError(f"The teacher can't do {level}: {BEYOND_THE_TEACHER[level]}.")
    return Teacher(noise)


def _judge(ending: Ending) -> Outcome:
    return Outcome.SUCCESS if ending.reward > 0 else Outcome.FAILURE


def is_well_formed(thought: str) -> bool:
    """Whether either teacher could have said it."""
    return language.is_well_formed(thought) or bot.GRAMMAR.fullmatch(thought) is not None


def compare_thoughts(thought: str, teachers: str) -> str | None:
    """How a thought differs from the teacher's."""
    if thought == teachers:
        return None
    if not is_well_formed(thought):
        return "ill-formed thought"
    if not (language.is_well_formed(thought) and language.is_well_formed(teachers)):
        return "wrong thought"
    (intention, plan), (right_intention, right_plan) = map(split_thought, (thought, teachers))
    if intention != right_intention:
        same_turn = intention.partition(",")[0] == right_intention.partition(",")[0]
        return "misread the mission" if same_turn else "lost track of the tasks"
    for cause, signs in (
        ("wrong about a blocker", ("to clear the way", "to move the")),
        ("wrong about a locked door", ("unlock", "locked", "to fetch")),
    ):
        if any(sign in text for sign in signs for text in (plan, right_plan)):
            return cause
    if all(text.endswith(("explore", "this room", "there")) for text in (plan, right_plan)):
        return "another route"
    return "wrong about an object"
