"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    core_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 1 else 1}f} s, {self.megabytes:.0f} MB"


def python(*arguments: object, **environment: str) -> Cost:
    """A new process, start-up included. Its peak memory is at least its caller's."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    messages = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed:\n{messages}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Cost(time.perf_counter() - started, megabytes, usage.ru_utime + usage.ru_stime)


def command(*arguments: object, **environment: str) -> Cost:
    return python("-m", "thinkaloud", *arguments, **environment)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def core_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def training_speed(data: Path, run: Path, updates: int, **options: Any) -> float:
    """Frames in a processor second of updates, with these options of `train`."""
    import thinkaloud
    from thinkaloud.training.trainer import Trainer

    update, taken = Trainer._update, []

    def timed(trainer: Trainer) -> dict[str, float]:
        started = time.process_time()
        metrics = update(trainer)
        taken.append(time.process_time() - started)
        return metrics

    with patch.object(Trainer, "_update", timed):
        return thinkaloud.train(data, run, updates=updates, **options).frames / sum(taken)


def step_seconds(run: str | Path, task: str, steps: int = 2000) -> list[float]:
    """The processor time of each `agent.step`, in the task's own environment."""
    import thinkaloud
    from thinkaloud.core.task import TaskSpec
    from thinkaloud.tasks import make_task

    agent, env = thinkaloud.load(run), make_task(TaskSpec(task)).make_env()
    times: list[float] = []
    over = True
    while len(times) <= steps:
        if over:
            agent.reset()
            observation = env.reset(seed=len(times))[0]
        started = time.process_time()
        step = agent.step(observation)
        times.append(time.process_time() - started)
        if not (over := step.done):
            observation, _, terminated, truncated, _ = env.step(step.action)
            over = terminated or truncated
    return times[1:]  # the first loads the kernels
