"""How a run shares out its updates or its minutes.

Work is counted in trained frames, so that a run with no `minutes` never depends on the clock.
"""

import math
from dataclasses import dataclass

_UPDATE_WORK = 128  # beyond its frames
_LEAST_ALLOWANCE = 1000.0  # for the last validation, however few the updates
_UPDATES_SHARE = 0.5  # of the minutes, at the least


@dataclass
class TrainState:
    """How far a run has come."""

    update: int = 0
    frames: int = 0
    seconds: float = 0.0  # spent on updates
    elapsed: float = 0.0  # seconds spent on everything
    work: float = 0.0  # of one rank's updates
    timed_progress: float = 0.0
    last_update: int | None = None  # where it ends, unless time runs out first
    validations: int = 0  # made or passed over
    validation_work: float = 0.0
    episode_work: float | None = None  # in the last validation
    best_score: float | None = None
    best_margin: float = 0.0
    stale_validations: int = 0
    finished: bool = False

    @property
    def progress(self) -> float:
        by_updates = self.update / self.last_update if self.last_update else 0.0
        return min(1.0, max(by_updates, self.timed_progress))

    def count_update(self, frames: int, seconds: float, ranks: int) -> None:
        self.update += 1
        self.frames += frames
        self.seconds += seconds
        self.work += frames / ranks + _UPDATE_WORK


@dataclass(frozen=True)
class Budget:
    updates: int | None
    minutes: float | None  # for everything, from `started`
    checkpoint_every: int | None
    validation_share: float
    started: float

    @property
    def _share(self) -> float:
        return min(self.validation_share, 1 - _UPDATES_SHARE if self.minutes else 1.0)

    def allowance(self, state: TrainState) -> float:
        """The work that a validation may take now. An early one leaves as much for the last."""
        if self._share >= 1:
            return math.inf
        earned = state.work * self._share / (1 - self._share)
        if state.progress >= 1:
            least = _LEAST_ALLOWANCE if self.minutes is None else 0.0
            return max(earned - state.validation_work, least)
        at_end = earned / state.progress - state.validation_work
        return min(earned - state.validation_work, at_end / 2)

    def pace(self, state: TrainState) -> float | None:
        """The work of a second, if the run goes by the clock."""
        return state.work / state.seconds if self.minutes else None

    def count_time(self, state: TrainState, seconds: float, last_validation: float) -> None:
        """After an update of so many seconds. Time is set aside for the last validation's work."""
        if self.minutes is None:
            return
        whole, pace = 60 * self.minutes, state.work / state.seconds
        unspent = max(0.0, self._share * whole - state.validation_work / pace)
        left = whole - state.elapsed - min(unspent, last_validation / pace)
        left = max(left, _UPDATES_SHARE * whole - state.seconds)
        undone = 1 - state.timed_progress
        state.timed_progress = 1 - undone * left / (left + seconds) if left > seconds / 2 else 1.0
