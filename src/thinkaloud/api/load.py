"""Loading an agent."""

import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from thinkaloud.guards.guard import GuardSpecs, listed
from thinkaloud.rollout.agent import Agent
from thinkaloud.runs.folder import MODEL
from thinkaloud.runs.run import read_run
from thinkaloud.tasks import built_in_task


def load(
    run: str | Path,
    guard: GuardSpecs = None,
    *,
    think_again: bool = False,
    device: str = "cpu",
) -> Agent:
    """Load a trained agent.

    Args:
        run: A run's folder, or a shipped agent's name.
        guard: What to halt the agent before: a rule of the task, "unfamiliar", a regular
            expression, a function that returns a reason or True, or a list of these, which all
            apply. A function gets the reasoning, and `observation` and `action` if it names them.
        think_again: Have the agent look for another thought before the guard halts it.
        device: Where the network runs.
    """
    opened = read_run(run, device)
    opened.warn_if_unfinished()
    task = built_in_task(opened.metadata.task) if listed(guard) else None
    spaces = opened.metadata.spaces
    options = {"guard": guard, "think_again": think_again, "device": device}
    reload = partial(_from_bytes, (opened.folder / MODEL).read_bytes(), options)
    return Agent(opened.policy(), spaces, opened.guard(guard, task, think_again, spaces), reload)


def _from_bytes(checkpoint: bytes, options: Mapping[str, Any]) -> Agent:
    """For another process, by when the run may have trained on, or be gone."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / MODEL).write_bytes(checkpoint)
        return load(folder, **options)
