"""One of Meta-World's environments, with a new layout for each seed."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

HAND, OBJECT = slice(0, 3), slice(4, 7)  # of an observation, in metres
_START = (-0.08, -0.05, 0.0), (0.08, 0.05, 0.08)  # the hand's, around the usual one


class ArmEnv(gym.Env):
    """An episode ends on success, or after the simulator's 500 steps."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (39,), np.float32)
    action_space = gym.spaces.Box(-1, 1, (4,), np.float32)

    def __init__(self, make_simulator: Callable[..., Any]) -> None:
        self._simulator = simulator = make_simulator(seed=0)
        # Otherwise it keeps one layout, or draws from NumPy's global generator.
        simulator._freeze_rand_vec, simulator.seeded_rand_vec = False, True
        self._usual_start = np.array(simulator.hand_init_pos)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._simulator.np_random = self.np_random
        self._simulator.hand_init_pos = self._usual_start + self.np_random.uniform(*_START)
        return self._simulator.reset()[0].astype(np.float32), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        observation, reward, _, truncated, info = self._simulator.step(action)
        return observation.astype(np.float32), reward, bool(info["success"]), truncated, info

    def close(self) -> None:
        self._simulator.close()
