"""Opening a run, or a shipped agent."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from thinkaloud.api.tasks import choose_task
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy
from thinkaloud.core.recipe import Recipe
from thinkaloud.core.task import Task
from thinkaloud.evaluation.online import clean_teacher
from thinkaloud.methods import find_method
from thinkaloud.nets.method import Method, Setting
from thinkaloud.rollout.agent import Agent
from thinkaloud.rollout.guard import Guard, GuardSpec, make_guard
from thinkaloud.training.checkpoint import Card, read_checkpoint
from thinkaloud.training.hardware import choose_device
from thinkaloud.training.run_folder import MODEL

SHIPPED = Path(__file__).parents[1] / "agents"


@dataclass(frozen=True)
class Run:
    folder: Path
    card: Card
    tally: dict[str, Any]
    method: Method
    recipe: Recipe
    setting: Setting
    model: nn.Module

    def policy(self) -> Policy:
        return self.method.policy(self.recipe, self.setting, self.model)

    def teacher(self, task: Task) -> Policy | None:
        """The one whose words it learned."""
        return clean_teacher(task, self.card.training.get("teacher"))

    def guard(self, spec: GuardSpec | None, task: Task | None, think_again: bool) -> Guard | None:
        if spec is None:
            if think_again:
                raise UserError("--think-again needs a --guard.")
            return None
        if self.card.method == "bc":
            raise UserError("A guard reads reasoning, and this agent (--method bc) has none.")
        return make_guard(spec, task, think_again)


def find_run(run: str | Path) -> Path:
    """The folder of a run, given as its path, its weights' path or a shipped agent's name."""
    path = Path(run)
    shipped = {each.parent.name: each.parent for each in sorted(SHIPPED.glob(f"*/{MODEL}"))}
    for folder in (path.parent if path.name == MODEL else path, shipped.get(str(run))):
        if folder is not None and (folder / MODEL).is_file():
            return folder
    others = f" Shipped agents: {', '.join(shipped)}." if shipped else ""
    raise UserError(f"{run} isn't a run: it has no {MODEL}.{others}")


def open_run(run: str | Path, device: str = "cpu") -> Run:
    folder = find_run(run)
    weights, facts = read_checkpoint(folder / MODEL)
    try:
        card = Card.from_json(facts["card"])
        method = find_method(card.method)
        recipe = method.presets[card.preset].with_settings(card.recipe)
        task = choose_task(None, card.task) if card.memory else None
        memory = task.memory if task else None
        if card.memory != (memory and memory.name):
            raise UserError(f"{run} needs the memory {card.memory!r}. Upgrade thinkaloud.")
        setting = Setting(card.spaces, memory, choose_device(device))
        with torch.random.fork_rng(devices=[]):  # loading leaves the user's generator alone
            if facts["format_version"] == 1:
                blueprint, weights = method.migrate(recipe, setting, card.blueprint, weights)
                card = replace(card, blueprint=blueprint)
            model = method.model(recipe, setting, card.blueprint)
        model.load_state_dict(weights)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"{folder / MODEL} is damaged: {error!r:.120}") from error
    model.to(setting.device).eval()
    return Run(folder, card, facts["tally"], method, recipe, setting, model)


def load(
    run: str | Path,
    guard: GuardSpec | None = None,
    *,
    think_again: bool = False,
    device: str = "cpu",
) -> Agent:
    """Load a trained agent.

    Args:
        run: A run's folder, or a shipped agent's name.
        guard: Halts the agent before it acts on reasoning that matches: a rule of the task, a
            regular expression, or a function of the reasoning that returns a reason or True.
        think_again: Have the agent look for another thought before the guard halts it.
        device: Where the network runs.
    """
    opened = open_run(run, device)
    task = choose_task(None, opened.card.task) if guard is not None else None
    return Agent(opened.policy(), opened.card.spaces, opened.guard(guard, task, think_again))
