"""A trained network, acting."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor

from thinkaloud.core.policy import Choice, Language, Policy, Reasoning
from thinkaloud.methods.thought_cloning.network import Network
from thinkaloud.methods.thought_cloning.windows import no_action, perceive
from thinkaloud.nets.method import Setting
from thinkaloud.nets.sampling import Streak


@dataclass(slots=True)
class Mind:
    random: Random
    memory: Any
    recurrent: Tensor
    gate_streaks: list[Streak]
    action_streaks: list[Streak]
    thought: str | None = None
    moment: Any = None  # shared by the batch, from `think` until `act`
    row: int = 0
    untried: list[str] | None = None


class CloningPolicy(Policy[Mind]):
    def __init__(self, network: Network, setting: Setting, action_cutoff: float) -> None:
        self.network, self.setting = network, setting
        self.language = Language(network.words, network.clauses)
        # A program's trace is right or wrong, so there is nothing to gain by sampling it.
        self.action_cutoff = 1.0 if setting.spaces.self_ending else action_cutoff

    def start(self, seed: int) -> Mind:
        memory = self.setting.memory.start() if self.setting.memory else None
        gates = [Streak() for _ in range(self.network.clauses)]
        actions = [Streak() for _ in self.network.head.sizes]
        return Mind(Random(seed), memory, torch.zeros(self.network.state_size), gates, actions)

    @torch.inference_mode()
    def think(
        self, states: Sequence[Mind], observations: Sequence[Any], previous_actions: Sequence[Any]
    ) -> list[Reasoning]:
        setting = self.setting
        columns = setting.spaces.encode(observations)
        previous = no_action(setting).repeat(len(states), 0)
        if acted := [row for row, action in enumerate(previous_actions) if action is not None]:
            previous[acted] = setting.spaces.action.encode([previous_actions[row] for row in acted])
        if setting.memory is None:
            inputs = perceive(setting, None, columns, previous)
        else:
            rows = [
                perceive(
                    setting,
                    mind.memory,
                    {name: values[row:] for name, values in columns.items()},
                    previous[row : row + 1],
                )
                for row, mind in enumerate(states)
            ]
            inputs = {name: np.concatenate([each[name] for each in rows]) for name in rows[0]}

        recurrent = torch.stack([mind.recurrent for mind in states])
        history, randoms = [mind.thought for mind in states], [mind.random for mind in states]
        streaks = [mind.gate_streaks for mind in states]
        thoughts, moment = self.network.think(inputs, history, recurrent, randoms, streaks)
        for row, (mind, thought) in enumerate(zip(states, thoughts, strict=True)):
            mind.thought, mind.moment, mind.row, mind.untried = thought, moment, row, None
        return [Reasoning(thought) for thought in thoughts]

    def steer(self, state: Mind, thought: str) -> None:
        if not self.network.clauses:
            super().steer(state, thought)
        state.thought = thought

    @torch.inference_mode()
    def reconsider(self, state: Mind) -> Reasoning | None:
        if state.untried is None and state.thought:
            others = self.network.alternatives(state.moment, state.row, state.thought, state.random)
            state.untried = [thought for thought in others if thought != state.thought]
        if not state.untried:
            return None
        state.thought = state.untried.pop(0)
        return Reasoning(state.thought)

    @torch.inference_mode()
    def act(self, states: Sequence[Mind]) -> list[Choice]:
        features, recurrent = self.network.act(states[0].moment, [mind.thought for mind in states])
        for mind, row in zip(states, recurrent.cpu(), strict=True):
            mind.recurrent = row
        randoms = [mind.random for mind in states]
        streaks = [mind.action_streaks for mind in states]
        return self.network.head.choose(features, randoms, self.action_cutoff, streaks)
