"""Karel as a Gymnasium environment."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym

from thinkaloud.tasks.karel.program import Construct, run_program
from thinkaloud.tasks.karel.world import SENSORS, Command, Crash, World

LONGEST_TRACE = 10_000


class KarelEnv(gym.Env):
    """The job is to leave the world as the program would. A crash ends the episode."""

    observation_space = gym.spaces.Dict([(name, gym.spaces.Discrete(2)) for name in SENSORS])
    action_space = gym.spaces.Discrete(len(Command))

    def __init__(self, program: Construct, world_for: Callable[[int], World]) -> None:
        self._program, self._world_for = program, world_for

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        start = self._world_for(int(self.np_random.integers(2**31)) if seed is None else seed)
        self.world, self._goal = start.copy(), start.copy()
        steps, _ = run_program(self._program, self._goal, LONGEST_TRACE)
        self._steps_left = 2 * steps + 10
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        try:
            self.world.apply(Command(int(action)))
        except Crash as crash:
            return self._observe(), 0.0, True, False, {"crash": str(crash)}
        self._steps_left -= 1
        return self._observe(), 0.0, False, self._steps_left <= 0, {}

    def is_done(self) -> bool:
        return self.world.outcome() == self._goal.outcome()

    def _observe(self) -> dict[str, int]:
        return {sensor: self.world[sensor] for sensor in SENSORS}
