"""Trained procedures, acting."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from thinkaloud.acting.procedures import ProgramState, StackPolicy
from thinkaloud.acting.sampling import Sampler
from thinkaloud.core.policy import Choice
from thinkaloud.core.spaces import Columns
from thinkaloud.methods.procedures.model import ProcedureModel


class ProcedurePolicy(StackPolicy):
    def __init__(self, model: ProcedureModel) -> None:
        super().__init__(model.machine)
        self._model = model

    def advance(self, state: ProgramState, scores: np.ndarray, features: Tensor) -> list[int]:
        """The moves of one step, from a row's scores and features."""
        rescore = partial(self._rescore, (None, features[None]), 0)
        return state.advance(self._machine, scores, rescore)

    @torch.no_grad()
    def _score(self, observations: Columns) -> tuple[np.ndarray, Any]:
        table, hidden, features = self._model(self._model.collate(observations))
        return table[0].T.cpu().numpy(), (hidden, features)

    @torch.no_grad()
    def _rescore(self, cache: Any, row: int, beyond: int) -> np.ndarray:
        _, features = cache
        return self._model.networks(features[row, None], beyond)[0][0, :, 0].cpu().numpy()

    @torch.no_grad()
    def _choose(
        self, cache: Any, rows: list[int], slots: np.ndarray, samplers: list[Sampler]
    ) -> list[Choice]:
        hidden, _ = cache
        return self._model.head.choose(self._model.head(hidden[0, slots, rows]), samplers, 1.0)
