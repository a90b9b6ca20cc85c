"""Reading learned procedures as a program."""

from thinkaloud.api.options import PathLike
from thinkaloud.core.errors import UserError
from thinkaloud.core.program import Program
from thinkaloud.tasks import built_in_task


def program(run: PathLike, /) -> Program:
    """Give learned procedures as pseudo-code: small rules, fitted to their decisions.

    The decisions come from new episodes of Karel, Elevator or bubble sort. Other runs keep rules
    that were fitted in training. Agreement is measured on a quarter of the episodes, which the
    rules aren't fitted to.

    Args:
        run: The folder of a run trained with --method php, or a shipped agent's name.
    """
    from thinkaloud.runs.run import open_run

    opened = open_run(run)
    found = opened.method.program(opened.model, built_in_task(opened.metadata.task))
    if found is None:
        raise UserError(
            f"{run} was trained with --method {opened.metadata.method}; only php has a program."
        )
    return found
