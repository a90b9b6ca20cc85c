"""A scratch pad of four rows, each seen and written through its own pointer."""

from collections import defaultdict
from enum import IntEnum
from typing import Any

import gymnasium as gym

MOST_DIGITS = 10_000


class PadAction(IntEnum):
    """Below these, an action writes its own number in the sum's row."""

    WRITE_CARRY = 10
    FIRST_LEFT = 11
    SECOND_LEFT = 12
    CARRY_LEFT = 13
    SUM_LEFT = 14
    CARRY_RIGHT = 15


ACTIONS = [*(f"write_{digit}" for digit in range(10)), *(each.name.lower() for each in PadAction)]
_FIRST, _SECOND, _CARRY, _SUM = range(4)


class AdditionEnv(gym.Env):
    """Pointers start at the units. An empty cell reads as 0; `blank` is that both numbers' are."""

    observation_space = gym.spaces.Dict(
        first=gym.spaces.Discrete(10),
        second=gym.spaces.Discrete(10),
        carry=gym.spaces.Discrete(2),
        blank=gym.spaces.Discrete(2),
    )
    action_space = gym.spaces.Discrete(len(ACTIONS))

    def __init__(self, shortest: int, longest: int) -> None:
        self.shortest, self.longest = shortest, longest

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        lengths = self.np_random.integers(self.shortest, self.longest + 1, size=2).tolist()
        numbers = [self.np_random.integers(10, size=each).tolist() for each in lengths]
        numbers += [[], []]  # the carries and the sum
        self.rows = [defaultdict(int, enumerate(each)) for each in numbers]
        self.pointers, self.lengths = [0] * 4, lengths
        self._steps_left = 10 * (max(self.lengths) + 1)  # more than adding ever takes
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        rows, pointers, action = self.rows, self.pointers, int(action)
        if action < PadAction.WRITE_CARRY:
            rows[_SUM][pointers[_SUM]] = action
        elif action == PadAction.WRITE_CARRY:
            rows[_CARRY][pointers[_CARRY]] = 1
        elif action == PadAction.CARRY_RIGHT:
            pointers[_CARRY] = max(0, pointers[_CARRY] - 1)
        else:
            pointers[action - PadAction.FIRST_LEFT] += 1
        self._steps_left -= 1
        return self._observe(), 0.0, False, self._steps_left <= 0, {}

    def is_done(self) -> bool:
        first, second, _, total = (sum(x * 10**at for at, x in row.items()) for row in self.rows)
        return first + second == total

    def _observe(self) -> dict[str, int]:
        first, second, carry = (self.rows[at][self.pointers[at]] for at in range(_SUM))
        blank = all(self.pointers[at] >= self.lengths[at] for at in (_FIRST, _SECOND))
        return {"first": first, "second": second, "carry": carry, "blank": int(blank)}
