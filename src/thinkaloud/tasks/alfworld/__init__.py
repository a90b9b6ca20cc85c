"""ALFWorld (Shridhar et al., 2021): household errands, read and done in text."""

import os
from functools import partial
from pathlib import Path

from thinkaloud.core.episode import Outcome
from thinkaloud.core.errors import UserError, import_extra, unknown
from thinkaloud.core.policy import Policy
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.core.task import Ending, Task, TaskSpec
from thinkaloud.core.text import split_thought
from thinkaloud.tasks.alfworld.env import AlfworldEnv
from thinkaloud.tasks.alfworld.levels import TEST_GAMES, Levels
from thinkaloud.tasks.alfworld.quick import QuickSimulator
from thinkaloud.tasks.alfworld.teacher import Expert
from thinkaloud.tasks.scripts import read_options

SPACES = Spaces(
    (Field("observation", Kind.TEXT, dtype="object"),), Field("action", Kind.TEXT, dtype="object")
)
_CHOICES = {
    "games": tuple(TEST_GAMES),
    "goals": ("templates", "people"),
    "wording": ("put", "move", "react"),
}
_MOST_SIMULATORS = 8  # each loads its own copy of the planner, of 34 MB


def make_task(spec: TaskSpec) -> Task:
    usual = os.environ.get("ALFWORLD_DATA") or "~/.cache/alfworld"  # as ALFWorld has it
    options = read_options(spec, dict.fromkeys(_CHOICES) | {"folder": usual, "games": "unseen"})
    for name, choices in _CHOICES.items():
        if options[name] is not None and str(options[name]) not in choices:
            raise unknown(f"value of {name}", str(options[name]), choices)
    # The games are read on first use, so that loading an agent doesn't need them.
    folder = Path(str(options.pop("folder"))).expanduser().resolve()
    levels = Levels(folder, **options)
    given = {**spec.options, "folder": str(folder)} if "folder" in spec.options else spec.options
    return Task(
        spec=TaskSpec("alfworld", given),
        spaces=SPACES,
        make_env=partial(_make_env, levels),
        make_quick_env=lambda: AlfworldEnv(levels, QuickSimulator()),
        most_envs=_MOST_SIMULATORS,
        test_episodes=TEST_GAMES.get(levels.games),
        judge=_judge,
        teachers={
            "expert": partial(Expert, levels, False),
            "people": partial(Expert, levels, True),
            "alfworld": partial(_hand_coded, levels),
        },
        compare_thoughts=_compare_thoughts,
    )


def _make_env(levels: Levels) -> AlfworldEnv:
    return AlfworldEnv(levels, import_extra(f"{__name__}.simulator", "alfworld").Simulator())


def _hand_coded(levels: Levels, noise: float | None) -> Policy:
    if noise:
        raise UserError("ALFWorld's own expert makes no deliberate mistakes. Leave out --noise.")
    return import_extra(f"{__name__}.hand_coded", "alfworld").HandCodedExpert(levels)


def _judge(ending: Ending) -> Outcome:
    return Outcome.SUCCESS if ending.reward > 0 else Outcome.FAILURE


def _compare_thoughts(thought: str, teachers: str) -> str | None:
    (intention, plan), (right_intention, right_plan) = map(split_thought, (thought, teachers))
    if not (intention.startswith(("put ", "examine ")) and plan):  # it learned from other logs
        return "can't be told, as it doesn't think in the teacher's words"
    if intention != right_intention:
        return "misread the goal"
    if plan == right_plan:
        return None
    searching = all(each.startswith(("look", "go back")) for each in (plan, right_plan))
    return "searched elsewhere" if searching else "wrong step"
