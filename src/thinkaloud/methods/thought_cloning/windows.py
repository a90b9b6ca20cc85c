"""Batches for truncated backpropagation: the next few steps of many episodes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from thinkaloud.acting.padding import round_up
from thinkaloud.core.episode import MISTAKES, Episode, Origin
from thinkaloud.core.spaces import Columns
from thinkaloud.methods.base import TaskInfo
from thinkaloud.methods.thought_cloning.block import BatchLayout
from thinkaloud.methods.thought_cloning.spec import episode_inputs
from thinkaloud.nets.heads import Head


@dataclass(frozen=True)
class Frames:
    """Steps, as the model trains on them. Thoughts are None where unknown."""

    inputs: Columns
    history: np.ndarray  # the thought that was acted on a step earlier
    targets: np.ndarray  # the thought to think
    heard: np.ndarray  # the thought that the action serves
    actions: np.ndarray
    action_targets: np.ndarray  # as the head wants them
    imitated: np.ndarray  # whether the action is one to learn
    ended: np.ndarray  # a self-ending agent should stop here

    def __len__(self) -> int:
        return len(self.actions)


def frames_of(episode: Episode, info: TaskInfo, head: Head, reads_thoughts: bool) -> Frames:
    """A detour is imitated only by a model that reads the wrong thought that explains it."""
    steps = len(episode)
    ends = info.spaces.self_ending and not episode.truncated
    count = steps + ends
    if ends:  # without a final observation, the one before stands in
        episode = replace(episode, observations=episode.observed(count))

    def padded(values: np.ndarray | None, filler: Any, dtype: Any) -> np.ndarray:
        full = np.full((count, *(() if values is None else values.shape[1:])), filler, dtype)
        if values is not None:
            full[:steps] = values
        return full

    thoughts = padded(episode.thoughts, None, object)
    origins = padded(episode.origins, Origin.NONE, np.uint8)
    targets = thoughts.copy()
    mistaken = np.isin(origins, MISTAKES)
    targets[mistaken] = None
    if episode.advised_thoughts is not None:
        advised = padded(episode.advised_thoughts, None, object)
        targets = np.where(advised.astype(bool), advised, targets)
    corrected = episode.advised_actions is not None
    actions = episode.actions if episode.advised_actions is None else episode.advised_actions
    action_targets = head.targets(actions)
    return Frames(
        inputs=episode_inputs(episode, info, count),
        history=np.concatenate([[None], thoughts])[:count],
        targets=targets,
        heard=targets if corrected else thoughts,
        actions=padded(actions, 0, episode.actions.dtype),
        action_targets=padded(action_targets, 0, action_targets.dtype),
        imitated=(origins != Origin.NOISE if reads_thoughts else ~mistaken) | corrected,
        ended=np.arange(count) >= steps,
    )


def gather(spans: list[tuple[Frames, int, int]], size: int = 0) -> tuple[Frames, BatchLayout]:
    """A span of steps of each episode, padded to `size` frames with copies that teach nothing."""
    lengths = np.array([stop - start for _, start, stop in spans])
    real, episodes = int(lengths.sum()), round_up(len(spans), 16 if size else 1)
    order = np.arange(max(size, real)) % real

    def joined(tables: list[Columns]) -> Columns:
        pieces = [(table, slice(*span[1:])) for table, span in zip(tables, spans, strict=True)]
        return {
            name: np.concatenate([table[name][steps] for table, steps in pieces])[order]
            for name, column in tables[0].items()
            if isinstance(column, np.ndarray)
        }

    inputs = joined([frames.inputs for frames, _, _ in spans])
    batch = Frames(inputs, **joined([vars(frames) for frames, _, _ in spans]))
    batch.targets[real:], batch.imitated[real:] = None, False
    episode = np.repeat(np.arange(len(spans)), lengths)
    step = np.arange(real) - np.repeat(lengths.cumsum() - lengths, lengths)
    cells = torch.from_numpy((step * episodes + episode)[order])
    return batch, BatchLayout(int(lengths.max()), episodes, real, cells)


class Windows:
    """Deals each episode out a window at a time, and keeps its recurrent state in between."""

    def __init__(self, source: Callable[[int], Frames], size: int, window: int) -> None:
        self._source, self._size, self._window = source, size, window
        self._position = 0  # of the next episode in the source
        self._upcoming: Frames | None = None
        self._open: list[tuple[int, Frames, int]] = []  # (position, its frames, its next step)
        self._going_on: list[int] = []
        self._carried = torch.zeros(0, 0)

    def next(self, state_size: int) -> tuple[Frames, BatchLayout, Tensor]:
        """A batch, its layout, and each episode's state. Follow it with `carry`."""
        dealt = list(self._open)
        room = self._size - sum(min(self._window, len(f) - at) for _, f, at in dealt)
        while True:
            if self._upcoming is None:
                self._upcoming = self._source(self._position)
            if (length := min(self._window, len(self._upcoming))) > room:
                break
            if length:
                dealt.append((self._position, self._upcoming, 0))
            self._position, self._upcoming, room = self._position + 1, None, room - length
        spans = [(frames, at, min(at + self._window, len(frames))) for _, frames, at in dealt]
        batch, layout = gather(spans, self._size)
        state = torch.zeros(layout.episodes, state_size)
        if self._open:
            state[: len(self._open)] = self._carried
        self._going_on = [row for row, (frames, _, stop) in enumerate(spans) if stop < len(frames)]
        self._open = [(dealt[row][0], *spans[row][::2]) for row in self._going_on]
        return batch, layout, state

    def carry(self, state: Tensor) -> None:
        self._carried = state.detach()[self._going_on].float().cpu()

    def get_state(self) -> dict[str, Tensor]:
        places = torch.tensor([(position, at) for position, _, at in self._open], dtype=torch.int64)
        return {"position": torch.tensor(self._position), "open": places, "state": self._carried}

    def set_state(self, state: Mapping[str, Tensor]) -> None:
        self._upcoming = None
        self._position, self._carried = int(state["position"]), state["state"]
        self._open = [(where, self._source(where), at) for where, at in state["open"].tolist()]
