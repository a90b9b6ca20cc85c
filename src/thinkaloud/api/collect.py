"""Recording a teacher's demonstrations."""

import json
from dataclasses import asdict
from pathlib import Path

from thinkaloud.api.inspect import DatasetSummary, summarise
from thinkaloud.api.options import OptionalPath, Pairs, PathLike
from thinkaloud.api.parallel import run_jobs
from thinkaloud.api.tasks import choose_task
from thinkaloud.core.console import progress_bar
from thinkaloud.core.errors import UserError, require_positive, unknown
from thinkaloud.core.files import atomic_write
from thinkaloud.core.policy import Policy
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.data.dataset import open_dataset, staging, write_manifest, write_shards
from thinkaloud.data.shards import Shard
from thinkaloud.rollout.loop import roll_out
from thinkaloud.tasks import make_task

EPISODES_PER_JOB = 1000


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
        task: babyai:LEVEL, karel:NAME, karel:FILE, bubble-sort, mnist-elevator, a Gymnasium id or
            module:factory.
        out: The new dataset's folder.
        episodes: How many to record. Failed ones are stored and counted.
        labelled: Keep the reasoning of this many episodes only.
        seed: Picks the levels. Different seeds share none.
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
    _teacher(chosen, teacher, noise)  # fail before anything is written

    seeds = episode_seeds(Split.TRAIN, seed, episodes)
    first_unlabelled = seeds.stop if labelled is None else seeds.start + labelled
    source = {
        "command": "collect",
        "teacher": teacher or next(iter(chosen.teachers)),
        "noise": noise,
        "seed": seed,
        "episodes": episodes,
        "labelled": labelled,
    }
    with (
        staging(Path(out), json.dumps([asdict(chosen.spec), source])) as folder,
        progress_bar("Collecting") as show,
    ):
        parts = [seeds[at : at + EPISODES_PER_JOB] for at in range(0, episodes, EPISODES_PER_JOB)]
        jobs = [
            (folder, f"{number:06}", chosen.spec, teacher, noise, part, first_unlabelled)
            for number, part in enumerate(parts)
        ]
        shards: list[Shard] = []
        for done, written in enumerate(run_jobs(_collect_part, jobs, workers, backend), 1):
            shards += written
            show(done / len(jobs), "")
        write_manifest(folder, chosen.spaces, chosen.spec, source, shards)
    return summarise(open_dataset(out))


def _teacher(task: Task, name: str | None, noise: float | None) -> Policy:
    if name is not None and ":" in name:
        from thinkaloud.tasks.user import function_teacher

        return function_teacher(name, task, noise)
    if not task.teachers:
        raise UserError(f"{task.spec.name} has no teacher. Give yours: --teacher module:function.")
    if name is not None and name not in task.teachers:
        raise unknown("teacher", name, task.teachers)
    return task.teachers[name or next(iter(task.teachers))](noise)


def _collect_part(
    folder: Path,
    part: str,
    spec: TaskSpec,
    teacher: str | None,
    noise: float | None,
    seeds: range,
    first_unlabelled: int,
) -> list[Shard]:
    receipt = folder / f".{part}.json"
    if receipt.exists():
        return [Shard(**shard) for shard in json.loads(receipt.read_bytes())]
    task = make_task(spec)
    # A user's expert may keep state of its own, so it gets one episode at a time.
    lanes = 1 if ":" in (teacher or "") else 8
    recorded = roll_out(task, _teacher(task, teacher, noise), seeds, lanes=lanes)
    episodes = (
        episode if seed < first_unlabelled else episode.without_reasoning()
        for seed, episode in zip(seeds, recorded, strict=True)
    )
    shards = write_shards(folder, f"part{part}", episodes)
    with atomic_write(receipt) as scratch:
        scratch.write_text(json.dumps([asdict(shard) for shard in shards]), "utf-8")
    return shards
