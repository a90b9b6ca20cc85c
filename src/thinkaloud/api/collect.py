"""Recording a teacher's demonstrations."""

from thinkaloud.api.options import OptionalPath, Pairs, PathLike
from thinkaloud.core.errors import UserError, require_positive
from thinkaloud.data.dataset import open_dataset
from thinkaloud.data.summary import DatasetSummary, summarise
from thinkaloud.tasks import choose_task
from thinkaloud.tasks.collection import record


def collect(
    task: str,
    /,
    out: PathLike,
    *,
    episodes: int = 1000,
    labelled: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    teacher: str | None = None,
    noise: float | None = None,
    task_options: Pairs = None,
    worlds: OptionalPath = None,
    mnist: OptionalPath = None,
    backend: str = "local",
) -> DatasetSummary:
    """Record a teacher's demonstrations. If interrupted, the same call goes on where it stopped.

    Args:
        task: babyai:LEVEL, karel:NAME, karel:FILE, bubble-sort, addition, hanoi, mnist-elevator, a
            Gymnasium id or module:factory.
        out: The new dataset's folder.
        episodes: How many to record. Failed ones are stored and counted.
        labelled: Keep the reasoning of this many episodes only.
        seed: Picks the levels, which are never those of validation or testing.
        workers: Processes to use; all the cores by default. The data doesn't depend on it.
        teacher: One of the task's teachers, or your own as module:function.
        noise: The chance, at each step, that the teacher starts to go wrong on purpose.
        task_options: Settings of the task.
        worlds: A folder of Karel world files.
        mnist: A folder with MNIST's IDX files.
        backend: local or ray.
    """
    require_positive(episodes=episodes)
    if labelled is not None and not 0 <= labelled <= episodes:
        raise UserError(f"labelled must be from 0 to the {episodes} episodes, not {labelled}.")
    if noise is not None and not 0 <= noise <= 1:
        raise UserError(f"noise is a probability, from 0 to 1, not {noise}.")
    chosen = choose_task(task, None, task_options, worlds=worlds, mnist=mnist)
    assert chosen is not None
    record(chosen, out, episodes, labelled, seed, teacher, noise, workers, backend)
    return summarise(open_dataset(out))
