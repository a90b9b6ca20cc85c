"""Seeing what a guard will stop."""

from thinkaloud.api.options import GuardOption, PathLike
from thinkaloud.core.errors import UserError
from thinkaloud.guards.guard import listed
from thinkaloud.guards.preview import Preview, preview_of


def preview(run: PathLike, /, guard: GuardOption = ()) -> Preview:
    """List the thoughts and acts that a guard will stop, without running the agent.

    Args:
        run: A run's folder, or a shipped agent's name.
        guard: A rule of the task, "unfamiliar" or a regular expression. Several all apply.
    """
    from thinkaloud.api.load import load

    if not listed(guard):
        raise UserError("Name a --guard to preview.")
    guarded = load(run, guard).guard
    assert guarded is not None
    return preview_of(guarded)
