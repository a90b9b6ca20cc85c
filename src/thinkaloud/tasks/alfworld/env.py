"""A game as a Gymnasium environment, whose observations and actions are the simulator's text."""

import re
from typing import Any, Protocol

import gymnasium as gym

from thinkaloud.core.seeds import EPISODES_PER_SEED
from thinkaloud.tasks.alfworld.levels import Level, Levels

STEP_LIMIT = 50
_CUT_BY_REACT = re.compile(r"^-= .* =-\n\n|^You arrive at loc \d+\. |\n(?=\n)")


class Engine(Protocol):
    def start(self, level: Level) -> str: ...

    def step(self, command: str) -> tuple[str, bool]:
        """The answer, and whether the goal is met."""

    def close(self) -> None: ...


class AlfworldEnv(gym.Env):
    def __init__(self, levels: Levels, engine: Engine) -> None:
        self.levels, self.engine = levels, engine

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = 0
        seed = int(self.np_random.integers(EPISODES_PER_SEED)) if seed is None else seed
        return self._shown(self.engine.start(self.levels[seed])), {}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        text, won = self.engine.step(action)
        self._steps += 1
        return self._shown(text), float(won), won, not won and self._steps >= STEP_LIMIT, {}

    def _shown(self, text: str) -> str:
        return _CUT_BY_REACT.sub("", text) if self.levels.wording == "react" else text

    def close(self) -> None:
        self.engine.close()
