"""What a cloning agent's network is given at each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from thinkaloud.acting.transcript import Transcript
from thinkaloud.core.spaces import Columns, Field, Kind, Spaces
from thinkaloud.core.task import Memory
from thinkaloud.core.tool_calls import canonical

PREVIOUS_ACTION, TRANSCRIPT = "(previous action)", "(transcript)"


@dataclass(frozen=True)
class AgentInfo:
    """What an agent sees and does, and the memory that it reads in place of what it sees."""

    spaces: Spaces
    memory: Memory | None = None

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.memory.fields if self.memory else self.spaces.observation


def perceive(info: AgentInfo, memory: Any, observations: Columns, previous: np.ndarray) -> Columns:
    """The model's inputs for steps of one episode. The first follows `no_action`."""
    inputs = {name: values[: len(previous)] for name, values in observations.items()}
    if info.memory is not None:
        inputs = info.memory.recall(memory, inputs, previous)
    if info.spaces.action.kind is Kind.TEXT:
        inputs[PREVIOUS_ACTION] = np.array(list(map(canonical, previous)), object)
    elif info.spaces.self_ending or info.spaces.action.sizes:
        inputs[PREVIOUS_ACTION] = previous if previous.dtype.kind == "f" else previous.clip(0)
    return inputs


def no_action(info: AgentInfo) -> np.ndarray:
    action = info.spaces.action
    if action.kind is Kind.TEXT:
        return np.array([""], object)
    return np.full((1, *action.shape), -1, np.result_type(action.dtype, np.int8))


def transcribe(
    info: AgentInfo, fields: Sequence[str], last: Transcript, inputs: Columns, row: int
) -> Transcript:
    """For a model that copies from these fields, its transcript with one more row of inputs."""
    command = inputs[PREVIOUS_ACTION][row] if info.spaces.action.kind is Kind.TEXT else ""
    return last.then(command, [inputs[name][row] for name in fields])
