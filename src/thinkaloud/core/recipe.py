"""Training settings that every method has. Methods extend them, and presets are instances."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from thinkaloud.core.errors import UserError, unknown


@dataclass(frozen=True)
class Recipe:
    fixed_at_start: ClassVar[tuple[str, ...]] = ()  # settings of text that `--init` can't change

    learning_rate: float = 2e-3
    warmup_share: float = 0.02  # of the run, rising linearly from `first_rate_share`
    first_rate_share: float = 0.02
    decay_share: float = 0.4  # of the run, falling linearly to `last_rate_share`
    last_rate_share: float = 0.0
    step_decay: bool = False  # drop at once instead
    muon: bool = False  # orthogonalise the steps of weight matrices; AdamW takes the rest
    momentum: float = 0.95  # Muon's
    beta1: float = 0.9
    beta2: float = 0.99
    epsilon: float = 1e-8
    weight_decay: float = 0.01
    gradient_clip: float = 1.0
    mixed_precision: bool = True  # under `--precision auto`, where the hardware has it
    uses_memory: bool = True  # the task's, where it has one, in place of the bare observation
    learn_from_failures: bool = False  # imitate failed episodes too
    validations: int = 8  # the most in a run
    validation_episodes: int = 200  # the most in each; 0 turns validation off
    validation_share: float = 0.1  # of the run, at most; setting the episodes makes it 1
    patience: int = 3  # validations without a gain, before a run with no budget winds down

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if isinstance(value, int | float) and not 0 <= value < float("inf"):
                raise UserError(f"The setting {setting.name} can't be {value}.")

    def rate_at(self, progress: float) -> float:
        """The learning rate when `progress`, from 0 to 1, of the run is done."""
        share = 1.0
        if progress < self.warmup_share:
            rise = progress / self.warmup_share
            share = self.first_rate_share + (1 - self.first_rate_share) * rise
        elif progress > 1 - self.decay_share:
            left = 0 if self.step_decay else (1 - progress) / self.decay_share
            share = self.last_rate_share + (1 - self.last_rate_share) * left
        return self.learning_rate * share

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """A copy with settings changed, each checked against the type of its present value."""
        names = [setting.name for setting in fields(self)]
        changes = {}
        for given, value in settings.items():
            name = given.replace("-", "_")
            if name not in names:
                raise unknown("setting", given, names)
            present = getattr(self, name)
            if isinstance(present, tuple) and isinstance(value, list):
                value = tuple(value)
            elif isinstance(present, float) and type(value) is int:
                value = float(value)
            if present is not None and type(value) is not type(present):
                raise UserError(
                    f"The setting {name} takes a value like {json.dumps(present)}, not {value!r}."
                )
            changes[name] = value
        return replace(self, **changes)
