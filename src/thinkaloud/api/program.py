"""Reading learned procedures as a program."""

from pathlib import Path
from typing import Any

from thinkaloud.api.options import OptionalPath, PathLike
from thinkaloud.core.errors import UserError
from thinkaloud.core.program import Program
from thinkaloud.data.dataset import open_dataset
from thinkaloud.data.fitting import data_for_agent
from thinkaloud.tasks import built_in_task


def program(run: PathLike, /, out: OptionalPath = None, *, data: OptionalPath = None) -> Program:
    """Give learned procedures as Python, and say how often it agrees with the networks and traces.

    It is checked on `data`, or else on new episodes of a task whose teacher is a program, or else
    on a quarter of the training episodes, which it wasn't fitted to.

    Args:
        run: The folder of a run trained with --method php, or a shipped agent's name.
        out: A new .py file for a module that needs neither thinkaloud nor PyTorch. Its
            Agent().step(observation) returns the action, or None when done.
        data: A dataset of held-out traces to check it on.
    """
    from thinkaloud.runs.run import open_run

    if out is not None and Path(out).suffix != ".py":
        raise UserError(f"--out names a Python file, such as agent.py, not {out}.")
    opened = open_run(run)
    options: dict[str, Any] = {} if out is None else {"out": Path(out)}
    if data is not None:
        options["episodes"] = data_for_agent(open_dataset(data), opened.metadata.spaces)
    found = opened.method.program(opened.model, built_in_task(opened.metadata.task), **options)
    if found is None:
        raise UserError(
            f"{run} was trained with --method {opened.metadata.method}; only php has a program."
        )
    return found
