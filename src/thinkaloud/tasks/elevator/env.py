"""An elevator whose displays show handwritten digits."""

from enum import IntEnum
from typing import Any

import gymnasium as gym
import numpy as np

from thinkaloud.core.seeds import Split, split_of
from thinkaloud.tasks.elevator.digits import SHAPE, Digits

FLOORS = 10
STEP_LIMIT = 2 * FLOORS


class Move(IntEnum):
    UP = 0
    DOWN = 1


class ElevatorEnv(gym.Env):
    """The target's image stays, and the floor's is new at each step. The seed picks the split."""

    observation_space = gym.spaces.Dict(
        floor=gym.spaces.Box(0, 255, SHAPE, np.uint8),
        target=gym.spaces.Box(0, 255, SHAPE, np.uint8),
    )
    action_space = gym.spaces.Discrete(len(Move))

    def __init__(self, digits: Digits) -> None:
        self._digits = digits
        self._split = Split.TRAIN

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._split = split_of(seed)
        self.floor, self.target = self.np_random.integers(FLOORS, size=2).tolist()
        self._target_image = self._digits.draw(self.target, self._split, self.np_random)
        self._steps = 0
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        moved = self.floor + (1 if Move(int(action)) is Move.UP else -1)
        self.floor = min(max(moved, 0), FLOORS - 1)
        self._steps += 1
        return self._observe(), 0.0, False, self._steps >= STEP_LIMIT, {}

    def is_done(self) -> bool:
        return self.floor == self.target

    def _observe(self) -> dict[str, np.ndarray]:
        floor = self._digits.draw(self.floor, self._split, self.np_random)
        return {"floor": floor, "target": self._target_image.copy()}
