"""Batches for truncated backpropagation: the next few steps of many episodes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from thinkaloud.core.episode import Episode, Origin
from thinkaloud.core.spaces import Columns
from thinkaloud.methods.thought_cloning.blueprint import PREVIOUS_ACTION
from thinkaloud.nets.method import Setting
from thinkaloud.nets.vocabulary import round_up


@dataclass(frozen=True)
class Frames:
    """Steps, as the model trains on them. Thoughts are None where unknown."""

    inputs: Columns
    history: np.ndarray  # the thought that was acted on a step earlier
    targets: np.ndarray  # the thought to think
    heard: np.ndarray  # the thought that the action serves
    actions: np.ndarray
    imitated: np.ndarray  # whether the action is one to learn
    ended: np.ndarray  # a self-ending agent should stop here

    def __len__(self) -> int:
        return len(self.actions)


@dataclass(frozen=True)
class Layout:
    """Where each frame lies in a [steps, lanes] grid. Frames beyond `real` are padding."""

    steps: int
    lanes: int
    real: int
    cells: np.ndarray  # step * lanes + lane

    def reversed(self) -> Layout:
        """Each lane's frames, last first."""
        steps, lanes = np.divmod(self.cells, self.lanes)
        lengths = np.bincount(lanes[: self.real])
        return replace(self, cells=(lengths[lanes] - 1 - steps) * self.lanes + lanes)


def perceive(setting: Setting, memory: Any, observations: Columns, previous: np.ndarray) -> Columns:
    """The model's inputs for steps of one episode. Before the first, the previous action is -1."""
    inputs = {name: values[: len(previous)] for name, values in observations.items()}
    if setting.memory is not None:
        inputs = setting.memory.recall(memory, inputs, previous)
    if setting.spaces.self_ending:
        inputs[PREVIOUS_ACTION] = previous if previous.dtype.kind == "f" else previous.clip(0)
    return inputs


def no_action(setting: Setting) -> np.ndarray:
    action = setting.spaces.action
    return np.full((1, *action.shape), -1, np.result_type(action.dtype, np.int8))


def frames_of(episode: Episode, setting: Setting, reads_thoughts: bool = True) -> Frames:
    """A detour is imitated only by a model that reads the wrong thought that explains it."""
    steps = len(episode)
    ends = setting.spaces.self_ending and not episode.truncated
    count = min(steps + ends, len(next(iter(episode.observations.values()))))

    def padded(values: np.ndarray | None, filler: Any, dtype: Any) -> np.ndarray:
        full = np.full((count, *(() if values is None else values.shape[1:])), filler, dtype)
        if values is not None:
            full[:steps] = values
        return full

    thoughts = padded(episode.thoughts, None, object)
    origins = padded(episode.origins, Origin.NONE, np.uint8)
    targets = thoughts.copy()
    mistaken = (origins == Origin.NOISE) | (origins == Origin.DETOUR)
    targets[mistaken] = None
    if episode.advised_thoughts is not None:
        advised = padded(episode.advised_thoughts, None, object)
        targets = np.where(advised.astype(bool), advised, targets)
    corrected = episode.advised_actions is not None
    actions = episode.advised_actions if corrected else episode.actions

    previous = np.concatenate([no_action(setting), episode.actions])[:count]
    memory = setting.memory.start() if setting.memory else None
    return Frames(
        inputs=perceive(setting, memory, episode.observations, previous),
        history=np.concatenate([[None], thoughts])[:count],
        targets=targets,
        heard=targets if corrected else thoughts,
        actions=padded(actions, 0, episode.actions.dtype),
        imitated=(origins != Origin.NOISE if reads_thoughts else ~mistaken) | corrected,
        ended=np.arange(count) >= steps,
    )


def gather(spans: list[tuple[Frames, int, int]], size: int = 0) -> tuple[Frames, Layout]:
    """One span of steps for each lane, padded to `size` frames with copies that teach nothing."""
    lengths = np.array([stop - start for _, start, stop in spans])
    real, lanes = int(lengths.sum()), round_up(len(spans), 16 if size else 1)
    order = np.arange(max(size, real)) % real

    def joined(get: Callable[[Frames], np.ndarray]) -> np.ndarray:
        pieces = [get(frames)[start:stop] for frames, start, stop in spans]
        return np.concatenate(pieces)[order]

    first = spans[0][0]
    inputs = {name: joined(lambda f, name=name: f.inputs[name]) for name in first.inputs}  # type: ignore[misc]
    names = [name for name in vars(first) if name != "inputs"]
    batch = Frames(inputs, *(joined(lambda f, name=name: getattr(f, name)) for name in names))  # type: ignore[misc]
    batch.targets[real:], batch.imitated[real:] = None, False
    lane = np.repeat(np.arange(len(spans)), lengths)
    step = np.arange(real) - np.repeat(lengths.cumsum() - lengths, lengths)
    return batch, Layout(int(lengths.max()), lanes, real, (step * lanes + lane)[order])


class Windows:
    """Deals each episode out a window at a time, and keeps its recurrent state in between."""

    def __init__(self, source: Callable[[int], Frames], size: int, window: int) -> None:
        self._source, self._size, self._window = source, size, window
        self._position = 0  # of the next episode in the source
        self._upcoming: Frames | None = None
        self._open: list[tuple[int, Frames, int]] = []  # (position, its frames, its next step)
        self._going_on: list[int] = []
        self._carried = torch.zeros(0, 0)

    def next(self, state_size: int) -> tuple[Frames, Layout, Tensor]:
        """A batch, its layout, and each lane's state. Follow it with `carry`."""
        lanes = list(self._open)
        room = self._size - sum(min(self._window, len(f) - at) for _, f, at in lanes)
        while True:
            if self._upcoming is None:
                self._upcoming = self._source(self._position)
            if (length := min(self._window, len(self._upcoming))) > room:
                break
            if length:
                lanes.append((self._position, self._upcoming, 0))
            self._position, self._upcoming, room = self._position + 1, None, room - length
        spans = [(frames, at, min(at + self._window, len(frames))) for _, frames, at in lanes]
        batch, layout = gather(spans, self._size)
        state = torch.zeros(layout.lanes, state_size)
        if self._open:
            state[: len(self._open)] = self._carried
        self._going_on = [
            lane for lane, (frames, _, stop) in enumerate(spans) if stop < len(frames)
        ]
        self._open = [(lanes[lane][0], *spans[lane][::2]) for lane in self._going_on]
        return batch, layout, state

    def carry(self, state: Tensor) -> None:
        self._carried = state.detach()[self._going_on].float().cpu()

    def bookmark(self) -> dict[str, Tensor]:
        lanes = torch.tensor([(position, at) for position, _, at in self._open], dtype=torch.int64)
        return {"position": torch.tensor(self._position), "lanes": lanes, "state": self._carried}

    def return_to(self, bookmark: Mapping[str, Tensor]) -> None:
        self._upcoming = None
        self._position, self._carried = int(bookmark["position"]), bookmark["state"]
        self._open = [(where, self._source(where), at) for where, at in bookmark["lanes"].tolist()]
