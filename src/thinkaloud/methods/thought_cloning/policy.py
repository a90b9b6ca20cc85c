"""A trained network, acting."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from thinkaloud.acting.cloning import CloningState, ThinkingPolicy
from thinkaloud.core.policy import Choice, Language
from thinkaloud.core.spaces import Columns
from thinkaloud.methods.thought_cloning.network import Network


class CloningPolicy(ThinkingPolicy):
    def __init__(self, network: Network, action_cutoff: float) -> None:
        spec, self.network = network.spec, network
        language = Language(spec.words, network.clauses, copies=bool(spec.copying))
        copied = spec.copying["fields"] if spec.copying else ()
        super().__init__(network.info, language, copied, network.state_size, action_cutoff)

    @torch.inference_mode()
    def _think(
        self, inputs: Columns, states: Sequence[CloningState]
    ) -> tuple[list[str | None], Any]:
        recurrent = torch.from_numpy(np.stack([state.recurrent for state in states]))
        history, samplers = [state.thought for state in states], [state.sampler for state in states]
        return self.network.think(inputs, history, recurrent, samplers, self.thought_cutoff)

    @torch.inference_mode()
    def _alternatives(self, state: CloningState, thought: str) -> list[str]:
        return self.network.alternatives(state.cache, state.row, thought, state.sampler)

    @torch.inference_mode()
    def _act(self, states: Sequence[CloningState]) -> Iterable[tuple[Choice, float, np.ndarray]]:
        action, recurrent = self.network.act(states[0].cache, [state.thought for state in states])
        samplers = [state.sampler for state in states]
        choices = self.network.head.choose(action.head, samplers, self.action_cutoff)
        stops = [-np.inf] * len(states) if action.stop is None else action.stop.tolist()
        return zip(choices, stops, recurrent.float().cpu().numpy(), strict=True)
