"""Reading learned procedures as a program."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from thinkaloud.api.options import PathLike
from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.spaces import Columns, Kind
from thinkaloud.core.task import Task
from thinkaloud.rollout.loop import roll_out
from thinkaloud.tasks import choose_task

EPISODES = 200
MOST_STEPS = 500  # of each


@dataclass(frozen=True)
class ProcedureText:
    name: str
    text: str
    agreement: float | None  # None if it made no decision in the episodes that were checked
    decisions: int


@dataclass(frozen=True)
class Program:
    text: str
    agreement: float  # the share of decisions that the text makes as the networks do
    decisions: int
    episode_agreement: float  # the share of episodes in which it makes all of them so
    episodes: int
    procedures: list[ProcedureText]

    def __str__(self) -> str:
        return (
            "# A procedure's rule runs again after each of its calls and actions, until it returns."
            f"\n\n{self.text}\n\n"
            f"# This text agrees with the networks on {self.agreement:.1%} of {self.decisions:,} "
            f"decisions,\n# and throughout {self.episode_agreement:.1%} of {self.episodes:,} "
            "episodes."
        )


def program(run: PathLike, /) -> Program:
    """Fit small rules to the decisions of learned procedures, and give them as pseudo-code.

    The decisions come from new episodes of Karel, Elevator or bubble sort, and otherwise from
    training episodes that the run keeps. Agreement is measured on a quarter of the episodes, which
    the rules aren't fitted to.

    Args:
        run: The folder of a run trained with --method php, or a shipped agent's name.
    """
    import torch

    from thinkaloud.methods.procedures.examples import Example
    from thinkaloud.methods.procedures.model import ProcedureModel
    from thinkaloud.methods.procedures.pseudocode import read_program
    from thinkaloud.runs.run import open_run

    opened = open_run(run)
    if not isinstance(model := opened.model, ProcedureModel):
        raise UserError(
            f"{run} was trained with --method {opened.card.method}; only php has a program."
        )
    examples = list(model.examples.recall())
    task = choose_task(None, opened.card.task)
    if task is not None and task.exact_traces and task.spaces == model.spaces:
        seeds = episode_seeds(Split.PRACTICE, 0, EPISODES)
        examples = []
        for episode in roll_out(task, opened.policy(), seeds, step_limit=MOST_STEPS):
            with torch.no_grad():
                examples.append(
                    Example(model.sense(episode.observations), _readings(task, episode))
                )
    listings, episodes_agreed, episodes = read_program(model, examples)
    procedures = [
        ProcedureText(name, "\n".join(lines), agreed / count if count else None, count)
        for name, lines, agreed, count in listings
    ]
    decisions = sum(listing.decisions for listing in listings)
    return Program(
        text="\n\n".join(procedure.text for procedure in procedures),
        agreement=sum(listing.agreed for listing in listings) / decisions,
        decisions=decisions,
        episode_agreement=episodes_agreed / episodes,
        episodes=episodes,
        procedures=procedures,
    )


def _readings(task: Task, episode: Episode) -> Columns:
    """Numbers and categories, and the number that an image shows if the task's scene has it."""
    fields = task.spaces.observation
    plain = [field.name for field in fields if field.kind in (Kind.NUMBER, Kind.CATEGORY)]
    readings = {name: episode.observations[name] for name in plain}
    images = [field.name for field in fields if field.kind is Kind.IMAGE]
    if images and task.scene is not None:
        with task.make_env() as env:
            env.reset(seed=episode.seed)
            scenes: list[dict[str, Any]] = [task.scene(env)]
            for action in episode.actions:
                env.step(task.spaces.action.decode(action))
                scenes.append(task.scene(env))
        shown = [name for name in images if isinstance(scenes[0].get(name), int)]
        readings |= {name: np.array([scene[name] for scene in scenes]) for name in shown}
    return readings
