"""Recording a teacher's episodes, in parts that any process can take and that resume."""

import json
from contextlib import closing
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from thinkaloud.core.console import with_progress
from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.files import atomic_write
from thinkaloud.core.policy import Policy
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.data.dataset import staging, write_manifest, write_shards
from thinkaloud.data.shards import Shard
from thinkaloud.rollout.loop import roll_out
from thinkaloud.tasks import make_task, users_code
from thinkaloud.tasks.user_code import GlobalGenerators, source_digest
from thinkaloud.tasks.user_expert import FunctionTeacher
from thinkaloud.tasks.workers import run_jobs

EPISODES_PER_JOB = 1000


def record(
    task: Task,
    out: str | Path,
    episodes: int,
    labelled: int | None,
    seed: int,
    teacher: str | None,
    noise: float | None,
    workers: int | None,
    backend: str,
) -> None:
    _teacher(task, teacher, noise)  # fail before anything is written

    seeds = episode_seeds(Split.TRAIN, seed, episodes)
    source = {
        "command": "collect",
        "teacher": teacher or next(iter(task.teachers)),
        "noise": noise,
        "seed": seed,
        "episodes": episodes,
        "labelled": labelled,
    }
    # What an edited expert would add to an interrupted collection doesn't belong with it.
    digests = [source_digest(name) for name in users_code(task.spec, teacher) if ":" in name]
    job = [version("thinkaloud"), asdict(task.spec), source, digests]
    with staging(Path(out), json.dumps(job, default=str)) as folder:
        collect = partial(_collect_part, folder, task.spec, teacher, noise, seeds[:labelled])
        starts = range(0, episodes, EPISODES_PER_JOB)
        jobs = list(enumerate(seeds[at : at + EPISODES_PER_JOB] for at in starts))
        parts = run_jobs(collect, jobs, workers, backend, task.spec, teacher)
        shards = list(chain.from_iterable(with_progress("Collecting", parts, len(jobs))))
        write_manifest(folder, task.spaces, task.spec, source, shards)


def _teacher(task: Task, name: str | None, noise: float | None) -> Policy:
    if name is not None and ":" in name:
        return FunctionTeacher(name, task.spaces.action, noise)
    if not task.teachers:
        raise UserError(f"{task.spec.name} has no teacher. Give yours: --teacher module:function.")
    if name is not None and name not in task.teachers:
        raise unknown("teacher", name, task.teachers)
    return task.teachers[name or next(iter(task.teachers))](noise)


def _collect_part(
    folder: Path,
    spec: TaskSpec,
    teacher: str | None,
    noise: float | None,
    labelled: range,
    number: int,
    seeds: range,
) -> list[Shard]:
    receipt = folder / f".{number:06}.json"
    if receipt.exists():
        return [Shard(**shard) for shard in json.loads(receipt.read_bytes())]
    task = make_task(spec).quickened()
    policy = _teacher(task, teacher, noise)
    # A user's expert may keep state of its own, so it gets one episode at a time.
    batch_size = 1 if ":" in (teacher or "") else 8
    with (
        GlobalGenerators(seeds.start, stream=1),
        closing(roll_out(task, policy, seeds, batch_size=batch_size)) as played,
    ):
        episodes = (
            episode if seed in labelled else episode.without_reasoning()
            for seed, episode in zip(seeds, played, strict=True)
        )
        shards = write_shards(folder, f"part{number:06}", episodes, task.spaces)
    with atomic_write(receipt) as scratch:
        scratch.write_text(json.dumps([asdict(shard) for shard in shards]), "utf-8")
    return shards
