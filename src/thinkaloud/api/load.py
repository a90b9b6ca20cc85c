"""Loading an agent."""

from pathlib import Path

from thinkaloud.guards.guard import GuardSpecs, listed
from thinkaloud.rollout.agent import Agent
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
    return Agent(opened.policy(), spaces, opened.guard(guard, task, think_again, spaces))
