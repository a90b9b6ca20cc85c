"""Loading an agent."""

from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Language
from thinkaloud.guards.guard import GuardSpecs, listed, make_guard
from thinkaloud.rollout.agent import Agent
from thinkaloud.runs.exported import AgentParts, exported_files, read_exported
from thinkaloud.runs.finding import find_run, read_profile
from thinkaloud.runs.folder import DESCRIPTION, MODEL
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
        run: A run's folder, a shipped agent's name, or a folder that `export` wrote.
        guard: What to halt the agent before: a rule of the task, "unfamiliar", a regular
            expression, a function that returns a reason or True, or a list of these, which all
            apply. A function gets the reasoning, and `observation` and `action` if it names them.
        think_again: Have the agent look for another thought before the guard halts it.
        device: Where the network runs. An exported one runs on the CPU.
    """
    if ((folder := Path(run)) / DESCRIPTION).is_file() and not (folder / MODEL).is_file():
        files = exported_files(folder)
    else:
        folder = find_run(run)
        files = {MODEL: (folder / MODEL).read_bytes()}
    return _from_files(folder, files, guard, think_again, device)


def _from_files(
    folder: Path, files: Mapping[str, bytes], guard: GuardSpecs, think_again: bool, device: str
) -> Agent:
    """The agent keeps the files for other processes, by when the run may have changed, or gone."""
    if MODEL in files:
        policy, profile, spec = _read_trained(folder, files[MODEL], device)
    elif device in ("cpu", "auto"):
        policy, profile, spec = read_exported(folder, files)
    else:
        raise UserError(f"An exported agent runs on the CPU, not on {device!r}.")
    task = built_in_task(spec) if listed(guard) else None
    made = make_guard(guard, task, think_again, profile, policy.language or Language())
    reload = partial(_from_files, folder, files, guard, think_again, device)
    return Agent(policy, profile.spaces, made, reload)


def _read_trained(folder: Path, checkpoint: bytes, device: str) -> AgentParts:
    if find_spec("torch") is None:
        raise UserError(f"{folder} is a run, which needs PyTorch. Install that, or `export` it.")
    from thinkaloud.runs.run import parse_run

    run = parse_run(folder, checkpoint, device)
    run.warn_if_unfinished()
    policy = run.policy()
    profile = read_profile(run.metadata.spaces, run.stored_profile, policy.language or Language())
    return AgentParts(policy, profile, run.metadata.task)
