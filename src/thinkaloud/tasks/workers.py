"""Spreading jobs over processes or a cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from thinkaloud.core.console import log
from thinkaloud.core.errors import UserError, import_extra, require_positive, unknown
from thinkaloud.core.task import TaskSpec
from thinkaloud.tasks import make_task, users_code


def run_jobs[Result](
    function: Callable[..., Result],
    jobs: Iterable[tuple[Any, ...]],
    workers: int | None,
    backend: str = "local",
    task: TaskSpec | None = None,
    teacher: str | None = None,
) -> Iterator[Result]:
    """Yield `function(*job)` for each job, in order. `workers` defaults to all the cores.

    If the jobs' `task` or `teacher` is the user's, they stay in this process unless it means the
    same in the others. It doesn't if the calling program registered, defined or changed it.
    """
    import joblib

    require_positive(workers=workers)
    if backend not in ("local", "ray"):
        raise unknown("backend", backend, ("local", "ray"))
    jobs, names = list(jobs), users_code(task, teacher) if task else []
    count = min(workers or joblib.cpu_count(), len(jobs))
    if backend == "ray":
        _join_ray_cluster()
        pool = partial(joblib.Parallel, workers or -1, backend="ray")
    elif count > 1:
        # Workers keep what they have imported, and joblib keeps them until their arguments change.
        fresh = {"initializer": str, "initargs": (uuid4(),)} if names else {}
        pool = partial(joblib.Parallel, count, return_as="generator", batch_size=1, **fresh)
    else:
        return (function(*job) for job in jobs)
    if names:
        here = partial(_in_folder, Path.cwd())
        (theirs,) = pool()([joblib.delayed(here)(_definitions_in_worker, task, names)])
        if theirs != _definitions(names):
            log.info("Using one process: new ones would see another %s.", " or ".join(names))
            return run_jobs(function, jobs, 1)
        function = partial(here, function)
    return iter(pool()(joblib.delayed(function)(*job) for job in jobs))


def _in_folder[Result](folder: Path, function: Callable[..., Result], *job: Any) -> Result:
    with chdir(folder):  # where the user's modules are; a cluster's workers start elsewhere
        return function(*job)


def _definitions(names: list[str]) -> list[object]:
    from thinkaloud.tasks.user import definition

    return list(map(definition, names))


def _definitions_in_worker(task: TaskSpec, names: list[str]) -> list[object] | None:
    try:
        make_task(task)  # as the caller has, which may fill a module's caches
        return _definitions(names)
    except UserError:
        return None


def _join_ray_cluster() -> None:
    """Never start one: a new cluster opens ports and asks cloud metadata services where it is."""
    ray = import_extra("ray", "ray")
    try:
        if not ray.is_initialized():
            ray.init(address=os.environ.get("RAY_ADDRESS") or "auto")
    except ConnectionError as error:
        raise UserError(
            "There is no Ray cluster to join. Set RAY_ADDRESS, or run: ray start --head"
        ) from error
    import_extra("ray.util.joblib", "ray").register_ray()
