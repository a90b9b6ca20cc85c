"""Three pegs with changeable roles, and a pointer at the base of the tower in hand."""

from enum import IntEnum
from typing import Any

import gymnasium as gym

MOST_DISCS = 14


class HanoiAction(IntEnum):
    MOVE = 0  # the source's top disc, onto the target
    SMALLER = 1  # point at the next disc up
    LARGER = 2
    SWAP_SOURCE = 3  # the spare peg changes roles with the source
    SWAP_TARGET = 4


class HanoiEnv(gym.Env):
    """It shows only whether the pointer is at the smallest disc. An illegal move ends it."""

    observation_space = gym.spaces.Dict(smallest=gym.spaces.Discrete(2))
    action_space = gym.spaces.Discrete(len(HanoiAction))

    def __init__(self, fewest: int, most: int) -> None:
        self.fewest, self.most = fewest, most

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.discs = self.pointer = int(self.np_random.integers(self.fewest, self.most + 1))
        self.pegs: list[list[int]] = [list(range(self.discs, 0, -1)), [], []]
        self._source, self._spare, self._target = self.pegs
        self._steps_left = 5 * 2**self.discs  # more than the solution takes
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        source, target = self._source, self._target
        match HanoiAction(int(action)):
            case HanoiAction.MOVE:
                if not source or (target and target[-1] < source[-1]):
                    return self._observe(), 0.0, True, False, {}
                target.append(source.pop())
            case HanoiAction.SMALLER:
                self.pointer = max(self.pointer - 1, 1)
            case HanoiAction.LARGER:
                self.pointer = min(self.pointer + 1, self.discs)
            case HanoiAction.SWAP_SOURCE:
                self._source, self._spare = self._spare, source
            case HanoiAction.SWAP_TARGET:
                self._target, self._spare = self._spare, target
        self._steps_left -= 1
        return self._observe(), 0.0, False, self._steps_left <= 0, {}

    def is_done(self) -> bool:
        return len(self.pegs[-1]) == self.discs

    def _observe(self) -> dict[str, int]:
        return {"smallest": int(self.pointer == 1)}
