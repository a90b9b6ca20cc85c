"""DAgger: the agent's own episodes, with the teacher's corrections, mixed into the data."""

import shutil
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import torch
from torch import nn

from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy
from thinkaloud.core.seeds import EPISODES_PER_SEED, Split, episode_seeds
from thinkaloud.core.task import Task
from thinkaloud.data.dataset import MANIFEST, open_dataset, write_dataset
from thinkaloud.data.stream import EpisodeStream
from thinkaloud.rollout.loop import roll_out
from thinkaloud.training.ranks import Ranks

EVERY = 3  # one episode in so many is the agent's
ROUND = 256  # episodes rolled out with the same weights
PATIENCE = 5  # times the mean demonstration, after which a lost agent only repeats itself


class DaggerDataset:
    """Each round is stored until the run ends, so that a resumed run sees the same episodes."""

    def __init__(
        self, stream: EpisodeStream, task: Task | None, run: Path, seed: int, ranks: Ranks
    ) -> None:
        teacher = task.clean_teacher() if task else None
        if task is None or teacher is None or task.spaces.self_ending:
            raise UserError(
                "--dagger needs a task whose teacher can correct any state, like BabyAI."
            )
        if (taught_by := stream.dataset.source.get("teacher")) in list(task.teachers)[1:]:
            raise UserError(
                f"--dagger corrects with the default teacher, and this data is from {taught_by!r}. "
                "Collect it without --teacher."
            )
        self._stream, self._task, self._teacher = stream, task.quickened(), teacher
        self._folder = run / "dagger" / str(ranks.rank)
        seeds = episode_seeds(Split.PRACTICE, seed, EPISODES_PER_SEED)
        self._seeds = seeds[ranks.rank :: ranks.count]
        self._round = lru_cache(maxsize=2)(self._load_round)

    def join(self, model: nn.Module, policy: Policy) -> None:
        self._model, self._policy = model, policy

    def __len__(self) -> int:
        return len(self._stream)

    def __iter__(self) -> Iterator[Episode]:
        return iter(self._stream)

    def __getitem__(self, position: int) -> Episode:
        own, turn = divmod(position, EVERY)
        if turn < EVERY - 1:
            return self._stream[position - own]
        return self._round(own // ROUND)[own % ROUND]

    def _load_round(self, number: int) -> list[Episode]:
        path, dataset = self._folder / f"{number:06}", self._stream.dataset
        if not (path / MANIFEST).exists():
            episodes = roll_out(
                self._task,
                self._policy,
                self._seeds[number * ROUND :][:ROUND],
                batch_size=ROUND,
                advisor=self._teacher,
                step_limit=PATIENCE * dataset.steps // len(dataset) + 1,
            )
            self._model.eval()
            with torch.autocast(next(self._model.parameters()).device.type, enabled=False):
                write_dataset(path, episodes, self._task.spaces, self._task.spec)
            self._model.train()
        return list(open_dataset(path))


def discard_rounds(run: Path) -> None:
    shutil.rmtree(run / "dagger", ignore_errors=True)
