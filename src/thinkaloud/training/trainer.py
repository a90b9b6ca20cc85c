"""The training loop. It knows no method and no task."""

import math
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch import Tensor

from thinkaloud.core.console import log, progress_bar
from thinkaloud.core.errors import UserError
from thinkaloud.core.recipe import Recipe
from thinkaloud.nets.method import Objective
from thinkaloud.training.checkpoint import (
    Card,
    read_checkpoint,
    under_prefix,
    with_prefix,
    write_checkpoint,
)
from thinkaloud.training.optimiser import Optimiser
from thinkaloud.training.ranks import Ranks
from thinkaloud.training.run_folder import MODEL, RESUME, MetricsLog

LOG_EVERY = 20  # updates
SAVE_EVERY = 60.0  # seconds, unless a number of updates is asked for


class Validation(NamedTuple):
    score: float  # higher is better
    margin: float  # a difference that chance could make
    perfect: bool
    metrics: Mapping[str, float]


@dataclass
class Tally:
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
        card: Card,
        run: Path,
        budget: Budget,
        validate: Callable[[], Validation] | None,
        bfloat16: bool,
        ranks: Ranks,
    ) -> None:
        self.objective, self.recipe, self.card, self.run = objective, recipe, card, run
        self.budget, self.validate, self.bfloat16 = budget, validate, bfloat16
        self.ranks, self.loss = ranks, ranks.averaging(objective)
        self.optimiser = Optimiser(objective, recipe, bfloat16)
        self.stops_itself = budget.updates is None and budget.minutes is None
        self.tally = Tally(
            last_update=objective.planned_updates if self.stops_itself else budget.updates
        )
        self.best_weights: dict[str, Tensor] = {}
        self.last_validation: Validation | None = None

    @property
    def progress(self) -> float:
        tally, minutes = self.tally, self.budget.minutes
        by_updates = tally.update / tally.last_update if tally.last_update else 0.0
        return min(1.0, max(by_updates, tally.seconds / (60 * minutes) if minutes else 0.0))

    def fit(self) -> None:
        """Train to the end of the budget. On Ctrl-C, save and raise KeyboardInterrupt."""
        recent: dict[str, list[float]] = defaultdict(list)
        saved_at = time.monotonic()
        with (
            closing(
                MetricsLog(self.run if self.ranks.leads else None, self.tally.update + 1)
            ) as metrics,
            progress_bar("Training") as show,
            _deferred_interrupt() as interrupted,
        ):
            while self.progress < 1:
                for name, value in self._update().items():
                    recent[name].append(value)
                tally, every = self.tally, self.budget.checkpoint_every
                if tally.update % LOG_EVERY == 0 or self.progress >= 1:
                    means = {name: fmean(values) for name, values in recent.items()}
                    metrics.write(self._clock(), "train", means)
                    speed = tally.frames / tally.seconds
                    show(self.progress, f"loss {means['loss']:.3f}, {speed:,.0f} frames/s")
                    recent.clear()
                if tally.validations + 1 <= self.progress * self.recipe.validations:
                    self._validate(metrics)
                overdue = time.monotonic() - saved_at > SAVE_EVERY
                overdue_anywhere, stopping = self.ranks.total([overdue, interrupted.is_set()])
                if stopping or (tally.update % every == 0 if every else overdue_anywhere):
                    self._save()
                    saved_at = time.monotonic()
                if stopping:
                    log.info("Saved at update %d. Add --resume to go on.", tally.update)
                    raise KeyboardInterrupt
            self._finish()

    def _update(self) -> dict[str, float]:
        started, progress = time.perf_counter(), self.progress
        rate = self.recipe.rate_at(progress)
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
                f"The loss or its gradient isn't finite at update {self.tally.update + 1}. What "
                "was saved is unharmed. Try a lower rate, with --set learning_rate=..."
            )
        self.optimiser.step(rate)
        self.tally.update += 1
        frames, seconds = self.ranks.total([loss.frames, time.perf_counter() - started])
        self.tally.frames += int(frames)
        self.tally.seconds += seconds / self.ranks.count
        return {"loss": value, "gradient_norm": norm, "learning_rate": rate, **loss.metrics}

    def _validate(self, metrics: MetricsLog) -> None:
        tally = self.tally
        tally.validations = int(self.progress * self.recipe.validations)
        if self.validate is None:
            return
        result = Validation(0.0, 0.0, False, {})
        if self.ranks.leads:
            self.objective.eval()
            result = self.validate()
            self.objective.train()
        score, margin, perfect = self.ranks.from_leader(result[:3])
        result = self.last_validation = Validation(score, margin, bool(perfect), result.metrics)
        metrics.write(self._clock(), "validation", result.metrics)
        shown = ", ".join(f"{name} {value:.3g}" for name, value in result.metrics.items())
        log.info("Update %d, %.0f s: validation %s", tally.update, tally.seconds, shown)

        tally.stale_validations += 1
        if tally.best_score is None or result.score > tally.best_score:
            tally.best_score, tally.stale_validations = result.score, 0
            self.best_weights = {k: v.clone() for k, v in self.objective.model.state_dict().items()}
        levelled_off = result.perfect or tally.stale_validations >= self.recipe.patience
        if self.stops_itself and levelled_off and self.progress < 1 - self.recipe.decay_share:
            # Bring the end forward, so that the decay of the learning rate starts now.
            tally.last_update = math.floor(tally.update / (1 - self.recipe.decay_share))

    def _finish(self) -> None:
        last, best = self.last_validation, self.tally.best_score
        if last is not None and best is not None and last.score < best - last.margin:
            log.info("Keeping earlier weights, which validated clearly better.")
            self.objective.model.load_state_dict(self.best_weights)
        self.objective.finish()
        self.tally.finished = True
        if self.ranks.leads:
            self._save_model()
            (self.run / RESUME).unlink(missing_ok=True)

    def _clock(self) -> dict[str, Any]:
        tally = self.tally
        return {"update": tally.update, "frames": tally.frames, "seconds": round(tally.seconds, 3)}

    def _save_model(self) -> None:
        # No wall-clock time here: equal runs give equal files.
        done = {key: getattr(self.tally, key) for key in ("update", "frames", "finished")}
        weights = self.objective.model.state_dict()
        write_checkpoint(self.run / MODEL, weights, {"card": self.card.to_json(), "tally": done})

    def _save(self) -> None:
        own = with_prefix("bookmark", self.objective.bookmark())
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
        facts = {"card": self.card.to_json(), "tally": asdict(self.tally)}
        write_checkpoint(self.run / RESUME, tensors, facts)
        self._save_model()

    def resume(self) -> None:
        tensors, facts = read_checkpoint(self.run / RESUME)
        self.tally = Tally(**facts["tally"])
        self.objective.load_state_dict(under_prefix("objective", tensors))
        own = under_prefix(f"rank{self.ranks.rank}", tensors)
        self.objective.return_to(under_prefix("bookmark", own))
        self.best_weights = under_prefix("best", tensors)
        self.optimiser.restore(under_prefix("optimiser", tensors))
        torch.set_rng_state(own["generator"])


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into a flag, so that an update is never left half done."""
    flag = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield flag
        return

    def on_interrupt(*_: object) -> None:
        flag.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    previous = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield flag
    finally:
        signal.signal(signal.SIGINT, previous)
