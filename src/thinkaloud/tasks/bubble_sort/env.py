"""A list of digits, seen and changed through two pointers."""

from enum import IntEnum
from typing import Any

import gymnasium as gym
import numpy as np

LONGEST_LIST = 1000


class SortAction(IntEnum):
    FIRST_LEFT = 0
    FIRST_RIGHT = 1
    SECOND_LEFT = 2
    SECOND_RIGHT = 3
    SWAP = 4


class BubbleSortEnv(gym.Env):
    """Both pointers start on the first cell. One that moves off the list stays where it is."""

    observation_space = gym.spaces.Dict(
        length=gym.spaces.Box(2, LONGEST_LIST, (), np.float32),
        first=gym.spaces.Discrete(10),
        second=gym.spaces.Discrete(10),
        first_at_end=gym.spaces.Discrete(2),
        second_at_end=gym.spaces.Discrete(2),
    )
    action_space = gym.spaces.Discrete(len(SortAction))

    def __init__(self, shortest: int, longest: int) -> None:
        self.shortest, self.longest = shortest, longest

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        length = int(self.np_random.integers(self.shortest, self.longest + 1))
        self.values: list[int] = self.np_random.integers(10, size=length).tolist()
        self.pointers = [0, 0]
        self._steps_left = 5 * length**2  # more than bubble sort ever takes
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        values, pointers = self.values, self.pointers
        if SortAction(int(action)) is SortAction.SWAP:
            first, second = pointers
            values[first], values[second] = values[second], values[first]
        else:
            which, rightwards = divmod(int(action), 2)
            moved = pointers[which] + (1 if rightwards else -1)
            pointers[which] = min(max(moved, 0), len(values) - 1)
        self._steps_left -= 1
        return self._observe(), 0.0, False, self._steps_left <= 0, {}

    def is_done(self) -> bool:
        return self.values == sorted(self.values)

    def _observe(self) -> dict[str, Any]:
        (first, second), ends = self.pointers, (0, len(self.values) - 1)
        return {
            "length": np.array(len(self.values), np.float32),
            "first": self.values[first],
            "second": self.values[second],
            "first_at_end": int(first in ends),
            "second_at_end": int(second in ends),
        }
