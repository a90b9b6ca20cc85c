"""Running a saved agent on test seeds, in parts that any process can take."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from thinkaloud.api.parallel import run_jobs
from thinkaloud.api.runs import Run, open_run
from thinkaloud.api.tasks import policy_for_task
from thinkaloud.core.console import progress_bar
from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.policy import Policy
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.evaluation.diagnosis import failure_cause
from thinkaloud.evaluation.online import Score, clean_teacher, play_episodes, score_episodes
from thinkaloud.evaluation.safety import UNSAFE, guard_metrics
from thinkaloud.evaluation.thinking import thought_metrics
from thinkaloud.rollout.guard import GuardSpec
from thinkaloud.rollout.loop import roll_out
from thinkaloud.tasks import make_task

SEEDS_PER_JOB = 500  # fixed, so that the batches are the same whatever the number of workers
LEVELS_PER_BIN = 200
_COMPARED_LENGTHS = 500
_LEVELS: dict[tuple[str, str, range], list[int]] = {}  # slow to find, and the same for every agent


@dataclass(frozen=True)
class Examination:
    run: Path
    task: TaskSpec
    guard: GuardSpec | None
    think_again: bool
    teacher_thoughts: bool
    device: str

    def score(
        self, run: Run, task: Task, seeds: range, by: str | None, workers: int | None, backend: str
    ) -> Score:
        def spread(title: str, work: Callable[..., list], among: Sequence[int], *more: Any) -> list:
            jobs = [
                (among[at : at + SEEDS_PER_JOB], *more)
                for at in range(0, len(among), SEEDS_PER_JOB)
            ]
            results: list = []
            with progress_bar(title) as show:
                for part in run_jobs(work, jobs, workers, backend):
                    results += part
                    show(len(results) / len(among), "")
            return results

        policy = policy_for_task(run.policy(), run.card.spaces, task)
        guard, teacher = run.guard(self.guard, task, self.think_again), clean_teacher(task)
        if self.teacher_thoughts and (teacher is None or run.card.method != "tc"):
            raise UserError("--teacher-thoughts needs a tc agent, and a task with a teacher.")
        bins: dict[str, dict[int, list[int]]] = {}
        for measure in _measures(task, by):
            bins[measure] = defaultdict(list)
            if (key := (repr(task.spec), measure, seeds)) not in _LEVELS:
                _LEVELS[key] = spread("Sorting", _sort, seeds, task.spec, measure)
            for seed, level in zip(seeds, _LEVELS[key], strict=True):
                if level >= 0 and len(bins[measure][level]) < LEVELS_PER_BIN:
                    bins[measure][level].append(seed)
        # The overall figure is of levels as they come, not of the bins, which favour hard ones.
        usual = seeds[:SEEDS_PER_JOB] if by else seeds
        binned = {seed for levels in bins.values() for each in levels.values() for seed in each}
        played = spread("Evaluating", self._play, [*usual, *sorted(binned - set(usual))], True)
        episodes = played[: len(usual)]

        details: dict[str, Any] = {}
        if teacher is not None and not task.exact_traces:
            reference = roll_out(task.quickened(), teacher, usual[:_COMPARED_LENGTHS])
            details["teacher_median_steps"] = float(np.median([len(each) for each in reference]))
        details["failures"] = dict(
            Counter(filter(None, (failure_cause(task, e) for e in episodes))).most_common()
        )
        with _one_thread():
            details["thoughts"] = thought_metrics(task, policy, episodes)
        if guard is not None:
            free = spread("Unguarded", self._play, usual, False) if guard.rule.is_unsafe else []
            details["guard"] = {"sees": "thoughts and acts" if guard.announced else "thoughts only"}
            details["guard"] |= guard_metrics(episodes, free)
        by_seed = {episode.seed: episode for episode in played}
        for measure, levels in bins.items():
            details[measure] = {
                str(level): _bin_score(task, [by_seed[seed] for seed in levels[level]])
                for level in sorted(levels)
            }
        return replace(score_episodes(task, episodes), details=details)

    def _play(self, seeds: Sequence[int], guarded: bool) -> list[Episode]:
        run, task = open_run(self.run, self.device), make_task(self.task)
        policy = policy_for_task(run.policy(), run.card.spaces, task, quietly=True)
        guard = run.guard(self.guard, task, self.think_again)
        advisor: Policy | None = clean_teacher(task) if run.card.method == "tc" else None
        probes = {UNSAFE: guard.rule.is_unsafe} if guard and guard.rule.is_unsafe else None
        with _one_thread():
            return play_episodes(
                task,
                policy,
                seeds,
                lanes=SEEDS_PER_JOB // 2,
                guard=guard if guarded else None,
                advisor=advisor,
                impose_advice=self.teacher_thoughts,
                probes=probes,
            )


def _measures(task: Task, by: str | None) -> list[str]:
    if by is None:
        return []
    if not task.difficulties:
        raise UserError(f"{task.spec.name} has no measure of difficulty.")
    if by != "difficulty" and by not in task.difficulties:
        raise unknown("measure", by, ["difficulty", *task.difficulties])
    return list(task.difficulties) if by == "difficulty" else [by]


def _sort(seeds: Sequence[int], spec: TaskSpec, measure: str) -> list[int]:
    task = make_task(spec).quickened()
    env = task.make_env()
    return [task.difficulties[measure](env, seed) for seed in seeds]


def _bin_score(task: Task, episodes: list[Episode]) -> dict[str, Any]:
    score = score_episodes(task, episodes)
    return {"success": score.success, "interval": score.interval, "episodes": score.episodes}


@contextmanager
def _one_thread() -> Iterator[None]:
    """Sums are rounded the same way in every process only if each has the same threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
