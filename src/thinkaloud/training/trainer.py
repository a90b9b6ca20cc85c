"""The training loop. It knows no method and no task."""

import math
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any, NoReturn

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
from thinkaloud.training.budget import Budget, TrainState
from thinkaloud.training.optimiser import Optimiser
from thinkaloud.training.ranks import Ranks
from thinkaloud.training.validation import Meter, Validation, Validator

LOG_EVERY = 20  # updates
SAVE_EVERY = 60.0  # seconds, unless a number of updates is asked for
_RECENT = 5.0  # seconds; so little work isn't worth saving again before a validation
_TELLING = 100  # episodes; a validation before the last is passed over if it can't afford them


class Trainer:
    def __init__(
        self,
        objective: Objective,
        recipe: Recipe,
        metadata: CheckpointMetadata,
        run: Path,
        budget: Budget,
        validate: Validator | None,
        bfloat16: bool,
        ranks: Ranks,
        profile: Callable[[bool], Mapping[str, Any]],
    ) -> None:
        """`profile` gives what guards need, and is told whether training has finished."""
        self.profile = profile
        self.objective, self.recipe, self.metadata, self.run = objective, recipe, metadata, run
        self.budget, self.bfloat16 = budget, bfloat16
        self.validate = validate if recipe.validations else None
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
        self._started = budget.started  # as if a resumed run had never stopped

    @property
    def _validations_reached(self) -> int:
        return int(self.state.progress * self.recipe.validations)

    @property
    def _episodes_due(self) -> int:
        """How many to validate on now, if any."""
        state, validate = self.state, self.validate
        if validate is None or state.validations >= self._validations_reached:
            return 0
        count = validate.affordable(self.budget.allowance(state), state.episode_work)
        return count if state.progress >= 1 or count >= min(_TELLING, validate.episodes) else 0

    def fit(self) -> None:
        """Train to the end of the budget. On Ctrl-C, save and raise KeyboardInterrupt."""
        recent: dict[str, list[float]] = defaultdict(list)
        state, every = self.state, self.budget.checkpoint_every
        saved_at = time.monotonic()
        with (
            closing(MetricsLog(self.run if self.ranks.leads else None, state.update)) as metrics,
            progress_bar("Training") as show,
            _handling_interrupts(self._defer_interrupt),
        ):
            if self.budget.minutes and self.ranks.leads:
                self.profile(False)  # which it keeps, so that little is left to do at the end
            self._validate_if_due(metrics)  # a resumed run may have stopped before it
            while state.progress < 1:
                for name, value in self._update().items():
                    recent[name].append(value)
                loss, speed = fmean(recent["loss"]), state.frames / state.seconds
                status = f"update {state.update:,}, loss {loss:.3f}, {speed:,.0f} frames/s"
                show(state.progress, status)
                if state.update % LOG_EVERY == 0 or state.progress >= 1:
                    means = {name: fmean(values) for name, values in recent.items()}
                    metrics.write(self._clock(), "train", means)
                    recent.clear()
                unsaved = time.monotonic() - saved_at
                overdue = unsaved > SAVE_EVERY and not every
                overdue |= unsaved > _RECENT and self._episodes_due > 0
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
        started, progress = time.monotonic(), self.state.progress
        rate = self.recipe.rate_at(progress) * self.objective.rate_factor
        parameters = self.optimiser.parameters
        with torch.autocast(parameters[0].device.type, torch.bfloat16, self.bfloat16):
            loss = self.loss(progress)
        for each in parameters:  # `zero_grad` would walk through every module
            each.grad = None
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
        now, state, ranks = time.monotonic(), self.state, self.ranks.count
        frames, seconds, elapsed = self.ranks.total(
            [loss.frames, now - started, now - self._started]
        )
        state.count_update(int(frames), seconds / ranks, ranks)
        state.elapsed = elapsed / ranks
        last = self.validate.expected_work(state.episode_work) if self.validate else 0.0
        self.budget.count_time(state, seconds / ranks, last)
        return {"loss": value, "gradient_norm": norm, "learning_rate": rate, **loss.metrics}

    def _run_validation(self, episodes: int) -> Validation:
        """The leader's result, on every rank. It changes nothing, so Ctrl-C needn't wait."""
        assert self.validate is not None
        state, result = self.state, None
        meter = Meter(self.budget.allowance(state), self.budget.pace(state))
        if self.ranks.leads:
            self.objective.eval()
            with suppress(KeyboardInterrupt), _handling_interrupts(signal.default_int_handler):
                result = None if self._interrupted else self.validate(episodes, meter)
            self.objective.train()
        own = result or Validation(0.0, 0.0, False, {})
        told = self.ranks.from_leader([*own[:3], meter.spent, result is None])
        score, margin, perfect, work, stopping = told
        if stopping:
            self._stop()
        state.validation_work += work
        state.episode_work = work / episodes
        return Validation(score, margin, bool(perfect), own.metrics)

    def _validate_if_due(self, metrics: MetricsLog) -> None:
        state, episodes = self.state, self._episodes_due
        result = self._run_validation(episodes) if episodes else None
        state.validations = self._validations_reached
        if result is None:
            return
        self.last_validation = result
        metrics.write(self._clock(), "validation", result.metrics)
        shown = ", ".join(f"{name} {value:.3g}" for name, value in result.metrics.items())
        log.info("Update %d, %.0f s: validation %s", state.update, state.seconds, shown)
        if math.isinf(result.margin):
            return

        state.stale_validations += 1
        if state.best_score is None or result.score > state.best_score:
            state.best_score, state.best_margin = result.score, result.margin
            state.stale_validations = 0
            self.best_weights = {k: v.clone() for k, v in self.objective.model.state_dict().items()}
        levelled_off = result.perfect or state.stale_validations >= self.recipe.patience
        if self.stops_itself and levelled_off and state.progress < 1 - self.recipe.decay_share:
            # Bring the end forward, so that the decay of the learning rate starts now.
            state.last_update = math.floor(state.update / (1 - self.recipe.decay_share))

    def _finish(self) -> None:
        last, best, margin = self.last_validation, self.state.best_score, self.state.best_margin
        if last is not None and best is not None and last.score < best - max(last.margin, margin):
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
        self._started -= self.state.elapsed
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
