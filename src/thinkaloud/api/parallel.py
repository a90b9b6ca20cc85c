"""Spreading jobs over processes or a cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from thinkaloud.core.errors import import_extra, require_positive, unknown

Result = TypeVar("Result")


def run_jobs(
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
        import_extra("ray.util.joblib", "ray").register_ray()
        return iter(joblib.Parallel(workers or -1, backend="ray")(calls))
    count = max(1, min(workers or joblib.cpu_count(), len(calls)))
    return joblib.Parallel(count, return_as="generator", batch_size=1)(calls)
