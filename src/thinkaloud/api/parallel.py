"""Spreading jobs over processes or a cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from thinkaloud.core.errors import UserError, import_extra, require_positive, unknown


def run_jobs[Result](
    function: Callable[..., Result],
    jobs: Iterable[tuple[Any, ...]],
    workers: int | None,
    backend: str = "local",
) -> Iterator[Result]:
    """Yield `function(*job)` for each job, in order. `workers` defaults to all the cores."""
    import joblib

    require_positive(workers=workers)
    if backend not in ("local", "ray"):
        raise unknown("backend", backend, ("local", "ray"))
    calls = [joblib.delayed(function)(*job) for job in jobs]
    if backend == "ray":
        _join_ray_cluster()
        return iter(joblib.Parallel(workers or -1, backend="ray")(calls))
    count = max(1, min(workers or joblib.cpu_count(), len(calls)))
    return joblib.Parallel(count, return_as="generator", batch_size=1)(calls)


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
