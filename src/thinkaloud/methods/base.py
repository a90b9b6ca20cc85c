"""What a method gives the trainer, and what it gets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from thinkaloud.acting.inputs import AgentInfo
from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy
from thinkaloud.core.program import Program
from thinkaloud.core.recipe import Recipe
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import Task


class Episodes(Protocol):
    """Training episodes: indexing gives an endless shuffled sequence, iterating gives one pass."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Episode]: ...
    def __getitem__(self, position: int) -> Episode: ...


@dataclass(frozen=True)
class TaskInfo(AgentInfo):
    """What a method knows about the task, when training and when acting."""

    device: torch.device = field(default_factory=lambda: torch.device("cpu"))


@dataclass(frozen=True)
class TrainingData:
    """What a method is given to learn from."""

    episodes: Episodes
    steps: int
    labelled_steps: int
    distinct_texts: Callable[[str], set[str]]  # see Dataset.distinct_texts
    call_graph: Mapping[str, Any] | None  # from `--graph`, or else the task
    seed: int


class RunSize(NamedTuple):
    spaces: Spaces
    episodes: int
    steps: int
    updates: int | None
    minutes: float | None


class Loss(NamedTuple):
    value: Tensor
    frames: int
    metrics: Mapping[str, float]


class Exported(NamedTuple):
    described: dict[str, Any]  # the method's part of agent.json
    graphs: dict[str, Any]  # from `StepExporter.export`


class Objective(nn.Module, ABC):
    """Draws its own batches and owns its schedules. The trainer optimises all its parameters."""

    model: nn.Module  # the part that acts, and all that `model.safetensors` holds
    planned_updates: int  # the most that a run with no budget takes
    rate_factor = decay_factor = 1.0  # of the recipe's learning rate and weight decay

    @abstractmethod
    def forward(self, progress: float) -> Loss:
        """The loss on the next batch, when `progress`, from 0 to 1, of the run is done."""

    @abstractmethod
    def get_state(self) -> dict[str, Tensor]:
        """All that an exact resume needs, beyond `state_dict` and torch's global generator."""

    @abstractmethod
    def set_state(self, state: Mapping[str, Tensor]) -> None: ...

    def completed(self, episode: Episode) -> Episode:
        """With any missing reasoning that it is sure enough of for guards to learn from."""
        return episode

    def finish(self) -> None:
        """Settle `model` after the last update, for example by keeping the best restart."""


class Method(ABC):
    """A model spec is JSON that, with the recipe and the spaces, fixes the model's shape."""

    title = "Your own method"
    presets: Mapping[str, Recipe]  # has "default"

    def sized_settings(self, size: RunSize) -> dict[str, Any]:
        """Changes to the default preset that suit a run of this size."""
        return {}

    @abstractmethod
    def model_spec(self, recipe: Any, info: TaskInfo, data: TrainingData) -> dict[str, Any]: ...

    @abstractmethod
    def model(self, recipe: Any, info: TaskInfo, model_spec: Mapping[str, Any]) -> nn.Module: ...

    def migrate(
        self,
        recipe: Any,
        info: TaskInfo,
        model_spec: Mapping[str, Any],
        weights: dict[str, Tensor],
    ) -> tuple[Mapping[str, Any], dict[str, Tensor]]:
        """The model spec and weights of a checkpoint of format 1, as they are stored today."""
        return model_spec, weights

    @abstractmethod
    def objective(
        self, recipe: Any, info: TaskInfo, data: TrainingData, model: Any
    ) -> Objective: ...

    @abstractmethod
    def policy(self, recipe: Any, info: TaskInfo, model: Any) -> Policy: ...

    @abstractmethod
    def label(
        self, recipe: Any, info: TaskInfo, model: Any, episodes: Iterable[Episode]
    ) -> Iterator[Episode]:
        """Fill in missing reasoning, marked INFERRED, with a `confidence` note."""

    def program(self, model: Any, task: Task | None, **options: Any) -> Program | None:
        """What the model has learned as code, if the method offers that.

        The options are `episodes` to check it on and a file `out` to write, where users give them.
        """
        return None

    def export(self, recipe: Any, info: TaskInfo, model: Any) -> Exported:
        """The model as ONNX graphs. Only the built-in methods have a policy that runs those."""
        raise UserError("Only agents of tc, bc and php can be exported.")
