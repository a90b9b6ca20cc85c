"""Running a saved agent on test seeds, in parts that any process can take."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from thinkaloud.core.console import with_progress
from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.evaluation.diagnosis import failure_cause
from thinkaloud.evaluation.online import Score, play_episodes, score_episodes
from thinkaloud.evaluation.safety import guard_counts, guard_metrics
from thinkaloud.evaluation.thinking import thought_metrics
from thinkaloud.guards.guard import GuardSpecs, listed
from thinkaloud.rollout.loop import roll_out
from thinkaloud.runs.run import Run, read_run
from thinkaloud.tasks import make_task
from thinkaloud.tasks.workers import run_jobs

SEEDS_PER_JOB = 500  # fixed, so that the batches are the same whatever the number of workers
_COMPARED_LENGTHS = 500
_LEVELS: dict[tuple[str, str, range], list[int]] = {}  # slow to find, and the same for every agent


@dataclass(frozen=True)
class Evaluator:
    run: Path
    task: TaskSpec
    workers: int | None
    backend: str
    guard: GuardSpecs = None
    think_again: bool = False
    teacher_thoughts: bool = False
    device: str = "cpu"

    def score(self, run: Run, task: Task, seeds: range, by: str | None, per_bin: int) -> Score:
        policy = run.policy(task)
        guard, teacher = run.guard(self.guard, task, self.think_again), run.teacher(task)
        if self.teacher_thoughts and (teacher is None or not run.language.clauses):
            raise UserError("--teacher-thoughts needs a tc agent, and a task with a teacher.")
        bins = {measure: self._bins(measure, seeds, per_bin) for measure in _measures(task, by)}
        # The overall figure is of levels as they come, not of the bins, which favour hard ones.
        usual = seeds[:SEEDS_PER_JOB] if by else seeds
        binned = {seed for levels in bins.values() for each in levels.values() for seed in each}
        watched = [name for name, rule in guard.rules.items() if rule.is_unsafe]
        played = self.play([*usual, *sorted(binned - set(usual))], watched)
        episodes = played[: len(usual)]

        details: dict[str, Any] = {}
        if teacher is not None and not task.exact_traces:
            reference = roll_out(task.quickened(), teacher, usual[:_COMPARED_LENGTHS])
            details["teacher_median_steps"] = float(np.median([len(each) for each in reference]))
        causes = Counter(filter(None, (failure_cause(task, each) for each in episodes)))
        details["failures"] = dict(causes.most_common())
        with _one_thread():
            details["thoughts"] = thought_metrics(task, policy, episodes)
        if listed(self.guard):
            details["guard"] = {"sees": guard.sees, **guard_counts(episodes)}
        if watched:
            free = replace(self, guard=None, think_again=False).play(usual, watched, "Unguarded")
            details["guard"] |= guard_metrics(episodes, free, watched)
        by_seed = {episode.seed: episode for episode in played}
        for measure, levels in bins.items():
            details[measure] = {
                str(level): _bin_score(task, [by_seed[seed] for seed in levels[level]])
                for level in sorted(levels)
            }
        return replace(score_episodes(task, episodes), details=details)

    def play(
        self, seeds: Sequence[int], watched: Sequence[str], title: str = "Evaluating"
    ) -> list[Episode]:
        """For each watched rule, a note of that name says which steps broke it."""
        return self._spread(title, self._play_part, seeds, watched)

    def _bins(self, measure: str, seeds: range, per_bin: int) -> dict[int, list[int]]:
        if (key := (repr(self.task), measure, seeds)) not in _LEVELS:
            _LEVELS[key] = self._spread("Sorting", _sort, seeds, self.task, measure)
        bins: dict[int, list[int]] = defaultdict(list)
        for seed, level in zip(seeds, _LEVELS[key], strict=True):
            if level >= 0 and len(bins[level]) < per_bin:
                bins[level].append(seed)
        return bins

    def _spread(
        self, title: str, work: Callable[..., list], seeds: Sequence[int], *more: Any
    ) -> list:
        jobs = [
            (seeds[at : at + SEEDS_PER_JOB], *more) for at in range(0, len(seeds), SEEDS_PER_JOB)
        ]
        parts = run_jobs(work, jobs, self.workers, self.backend, self.task)
        return list(chain.from_iterable(with_progress(title, parts, len(jobs))))

    def _play_part(self, seeds: Sequence[int], watched: Sequence[str]) -> list[Episode]:
        run, task = read_run(self.run, self.device), make_task(self.task)
        with _one_thread():
            return play_episodes(
                task,
                run.policy(task, quietly=True),
                seeds,
                batch_size=SEEDS_PER_JOB // 2,
                guard=run.guard(self.guard, task, self.think_again) if listed(self.guard) else None,
                advisor=run.teacher(task) if run.language.clauses else None,
                impose_advice=self.teacher_thoughts,
                probes={name: task.rules[name].is_unsafe for name in watched},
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
    with closing(task.make_env()) as env:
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
