"""The training loop. It knows no method and no task."""

import math
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from thinkaloud.core.console import log, progress_bar
from thinkaloud.core.errors import UserError
from thinkaloud.core.recipe import Recipe
from thinkaloud.methods.base import Objective
from thinkaloud.runs.checkpoint import (
    CheckpointMetadata,
    read_checkpoint,
    under_prefix,
    with_prefix,
    write_checkpoint,
)
from thinkaloud.runs.folder import MODEL, RESUME, MetricsLog
from thinkaloud.training.optimiser import Optimiser
from thinkaloud.training.ranks import Ranks

LOG_EVERY = 20  # updates
SAVE_EVERY = 60.0  # seconds, unless a number of updates is asked for
_RECENT = 5.0  # seconds; so little work isn't worth saving again before a validation


class Validation(NamedTuple):
    score: float  # higher is better
    margin: float  # a difference that chance could make
    perfect: bool
    metrics: Mapping[str, float]


@dataclass
class TrainState:
    """How far a run has come."""

    update: int = 0
    frames: int = 0
    seconds: float = 0.0  # spent on updates
    last_update: int | None = None  # where it ends, unless time runs out first
    validations: int = 0
    best_score: float | None = None
    stale_validations: int = 0
    finished: bool = False


@dataclass(frozen=True)
class Budget:
    updates: int | None = None
    minutes: float | None = None
    checkpoint_every: int | None = None


class Trainer:
    def __init__(
        self,
        objective: Objective,
        recipe: Recipe,
        metadata: CheckpointMetadata,
        run: Path,
        budget: Budget,
        validate: Callable[[], Validation] | None,
        bfloat16: bool,
        ranks: Ranks,
        profile: Callable[[bool], Mapping[str, Any]],
    ) -> None:
        """`profile` gives what guards need, and is told whether training has finished."""
        self.profile = profile
        self.objective, self.recipe, self.metadata, self.run = objective, recipe, metadata, run
        self.budget, self.validate, self.bfloat16 = budget, validate, bfloat16
        self.ranks, self.loss = ranks, ranks.averaging(objective)
        decay = recipe.weight_decay * objective.decay_factor
        self.optimiser = Optimiser(objective, replace(recipe, weight_decay=decay), bfloat16)
        self.stops_itself = budget.updates is None and budget.minutes is None
        self.state = TrainState(
            last_update=objective.planned_updates if self.stops_itself else budget.updates
        )
        self.best_weights: dict[str, Tensor] = {}
        self.last_validation: Validation | None = None
        self._interrupted = False

    @property
    def progress(self) -> float:
        state, minutes = self.state, self.budget.minutes
        by_updates = state.update / state.last_update if state.last_update else 0.0
        return min(1.0, max(by_updates, state.seconds / (60 * minutes) if minutes else 0.0))

    @property
    def _validation_due(self) -> bool:
        reached = int(self.progress * self.recipe.validations)
        return self.validate is not None and self.state.validations < reached

    def fit(self) -> None:
        """Train to the end of the budget. On Ctrl-C, save and raise KeyboardInterrupt."""
        recent: dict[str, list[float]] = defaultdict(list)
        state, every = self.state, self.budget.checkpoint_every
        saved_at = time.monotonic() - _RECENT
        with (
            closing(MetricsLog(self.run if self.ranks.leads else None, state.update)) as metrics,
            progress_bar("Training") as show,
            _handling_interrupts(self._defer_interrupt),
        ):
            self._validate_if_due(metrics)  # a resumed run may have stopped before it
            while self.progress < 1:
                for name, value in self._update().items():
                    recent[name].append(value)
                loss, speed = fmean(recent["loss"]), state.frames / state.seconds
                status = f"update {state.update:,}, loss {loss:.3f}, {speed:,.0f} frames/s"
                show(self.progress, status)
                if state.update % LOG_EVERY == 0 or self.progress >= 1:
                    means = {name: fmean(values) for name, values in recent.items()}
                    metrics.write(self._clock(), "train", means)
                    recent.clear()
                unsaved = time.monotonic() - saved_at
                overdue = unsaved > SAVE_EVERY and not every
                overdue |= unsaved > _RECENT and self._validation_due
                overdue_anywhere, stopping = self.ranks.total([overdue, self._interrupted])
                if overdue_anywhere or (every and state.update % every == 0):
                    self._save()
                    saved_at = time.monotonic()
                if stopping:
                    self._stop()
                self._validate_if_due(metrics)
            self._finish()

    def _defer_interrupt(self, *_: object) -> None:
        """Turn the first Ctrl-C into a flag, so that an update is never left half done."""
        self._interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def _stop(self) -> NoReturn:
        self._save()
        log.info("Saved at update %d. Add --resume to go on.", self.state.update)
        raise KeyboardInterrupt

    def _update(self) -> dict[str, float]:
        started, progress = time.perf_counter(), self.progress
        rate = self.recipe.rate_at(progress) * self.objective.rate_factor
        parameters = self.optimiser.parameters
        with torch.autocast(parameters[0].device.type, torch.bfloat16, self.bfloat16):
            loss = self.loss(progress)
        self.objective.zero_grad()
        loss.value.backward()
        limit = self.recipe.gradient_clip or math.inf
        norm = torch.nn.utils.clip_grad_norm_(parameters, limit, foreach=True).item()
        value = loss.value.item()
        if not (math.isfinite(value) and math.isfinite(norm)):
            raise UserError(
                f"The loss or its gradient isn't finite at update {self.state.update + 1}. What "
                "was saved is unharmed. Try a lower rate, with --set learning_rate=..."
            )
        self.optimiser.step(rate)
        self.state.update += 1
        frames, seconds = self.ranks.total([loss.frames, time.perf_counter() - started])
        self.state.frames += int(frames)
        self.state.seconds += seconds / self.ranks.count
        return {"loss": value, "gradient_norm": norm, "learning_rate": rate, **loss.metrics}

    def _run_validation(self) -> Validation:
        """The leader's result, on every rank. It changes nothing, so Ctrl-C needn't wait."""
        assert self.validate is not None
        result = None
        if self.ranks.leads:
            self.objective.eval()
            with suppress(KeyboardInterrupt), _handling_interrupts(signal.default_int_handler):
                result = None if self._interrupted else self.validate()
            self.objective.train()
        own = result or Validation(0.0, 0.0, False, {})
        score, margin, perfect, stopping = self.ranks.from_leader([*own[:3], result is None])
        if stopping:
            self._stop()
        return Validation(score, margin, bool(perfect), own.metrics)

    def _validate_if_due(self, metrics: MetricsLog) -> None:
        if not self._validation_due:
            return
        state = self.state
        result = self.last_validation = self._run_validation()
        state.validations = int(self.progress * self.recipe.validations)
        metrics.write(self._clock(), "validation", result.metrics)
        shown = ", ".join(f"{name} {value:.3g}" for name, value in result.metrics.items())
        log.info("Update %d, %.0f s: validation %s", state.update, state.seconds, shown)

        state.stale_validations += 1
        if state.best_score is None or result.score > state.best_score:
            state.best_score, state.stale_validations = result.score, 0
            self.best_weights = {k: v.clone() for k, v in self.objective.model.state_dict().items()}
        levelled_off = result.perfect or state.stale_validations >= self.recipe.patience
        if self.stops_itself and levelled_off and self.progress < 1 - self.recipe.decay_share:
            # Bring the end forward, so that the decay of the learning rate starts now.
            state.last_update = math.floor(state.update / (1 - self.recipe.decay_share))

    def _finish(self) -> None:
        last, best = self.last_validation, self.state.best_score
        if last is not None and best is not None and last.score < best - last.margin:
            log.info("Keeping earlier weights, which validated clearly better.")
            self.objective.model.load_state_dict(self.best_weights)
        self.objective.finish()
        self.state.finished = True
        if self.ranks.leads:
            self._save_model()
            (self.run / RESUME).unlink(missing_ok=True)

    def _clock(self) -> dict[str, Any]:
        state = self.state
        return {"update": state.update, "frames": state.frames, "seconds": round(state.seconds, 3)}

    def _save_model(self) -> None:
        # No wall-clock time here: equal runs give equal files.
        done = {key: getattr(self.state, key) for key in ("update", "frames", "finished")}
        weights = self.objective.model.state_dict()
        header = {"metadata": self.metadata.to_json(), "state": done}
        profile = self.profile(self.state.finished)
        write_checkpoint(self.run / MODEL, weights, {**header, "profile": profile})

    def _save(self) -> None:
        own = with_prefix("objective", self.objective.get_state())
        places = self.ranks.gather({**own, "generator": torch.get_rng_state()})
        if not self.ranks.leads:
            return
        tensors = {
            **with_prefix("objective", self.objective.state_dict()),
            **with_prefix("optimiser", self.optimiser.state()),
            **with_prefix("best", self.best_weights),
        }
        for rank, place in enumerate(places):
            tensors |= with_prefix(f"rank{rank}", place)
        header = {"metadata": self.metadata.to_json(), "state": asdict(self.state)}
        write_checkpoint(self.run / RESUME, tensors, header)
        self._save_model()

    def resume(self) -> None:
        tensors, header = read_checkpoint(self.run / RESUME)
        self.state = TrainState(**header["state"])
        self.objective.load_state_dict(under_prefix("objective", tensors))
        own = under_prefix(f"rank{self.ranks.rank}", tensors)
        self.objective.set_state(under_prefix("objective", own))
        self.best_weights = under_prefix("best", tensors)
        self.optimiser.restore(under_prefix("optimiser", tensors))
        torch.set_rng_state(own["generator"])


@contextmanager
def _handling_interrupts(handler: Callable[..., None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
