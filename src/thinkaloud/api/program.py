"""Reading learned procedures as a program."""

from thinkaloud.api.options import PathLike
from thinkaloud.api.tasks import choose_task
from thinkaloud.core.errors import UserError
from thinkaloud.core.program import Program


def program(run: PathLike, /) -> Program:
    """Give learned procedures as pseudo-code: small rules, fitted to their decisions.

    The decisions come from new episodes of Karel, Elevator or bubble sort. Other runs keep rules
    that were fitted in training. Agreement is measured on a quarter of the episodes, which the
    rules aren't fitted to.

    Args:
        run: The folder of a run trained with --method php, or a shipped agent's name.
    """
    from thinkaloud.api.runs import open_run
    from thinkaloud.methods.procedures.model import ProcedureModel
    from thinkaloud.methods.procedures.pseudocode import read_program

    opened = open_run(run)
    if not isinstance(opened.model, ProcedureModel):
        raise UserError(
            f"{run} was trained with --method {opened.card.method}; only php has a program."
        )
    found = read_program(opened.model, choose_task(None, opened.card.task))
    assert found is not None
    return found
