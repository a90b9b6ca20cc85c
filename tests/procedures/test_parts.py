"""Procedures on the shared encoders and heads: export, a user's own parts, and format 1."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import thinkaloud
from thinkaloud.core.policy import Choice
from thinkaloud.nets.encoders import Encoder, register_encoder
from thinkaloud.nets.heads import Head, register_head
from thinkaloud.runs.run import open_run

EVERY_KIND = Path(__file__).with_name("format-1")  # two images, a grid, text, numbers, categories
STORED = json.loads((EVERY_KIND / "steps.json").read_bytes())


def test_format_1_with_every_kind_of_field_acts_as_it_did_and_has_a_program():
    agent = thinkaloud.load(EVERY_KIND)
    for observation, stack, action in STORED["steps"]:
        step = agent.step(observation)
        assert step.stack == stack
        assert step.action == pytest.approx(action, abs=1e-4)
    program = thinkaloud.program(EVERY_KIND)
    assert "seen.lit" in program.text and program.agreement == 1


class AngleEncoder(Encoder):
    def __init__(self, field, config, width):
        super().__init__(field, config, width)
        self.linear = nn.Linear(2, width)

    @classmethod
    def accepts(cls, field):
        return field.name == "angle"

    def forward(self, angles):
        return self.linear(torch.stack([angles.sin(), angles.cos()], 1))


class SwitchHead(Head):
    def __init__(self, field, config, width):
        super().__init__(field, config, width)
        self.linear = nn.Linear(width, 1)

    @classmethod
    def accepts(cls, field):
        return field.sizes == (2,)

    def forward(self, features, texts=()):
        return self.linear(features)[:, 0]

    def loss(self, outputs, targets):
        return nn.functional.softplus(outputs * (1 - 2 * targets))

    def choose(self, outputs, samplers, cutoff):
        return [Choice(self.field.decode(int(each > 0))) for each in outputs]


@pytest.mark.parametrize("inference", ["exact", "svi"])
def test_a_users_encoder_and_head_are_used(tmp_path, monkeypatch, inference):
    register_encoder("angle")(AngleEncoder)
    register_head("switch")(SwitchHead)
    angles = np.random.default_rng(0).uniform(
        0, 100, (20, 10)
    )  # too many turns to learn as numbers
    episodes = [
        {"observations": {"angle": each}, "actions": np.where(np.sin(each) > 0, "up", "down")}
        for each in angles
    ]
    thinkaloud.from_arrays(episodes, tmp_path / "data")
    options = {"updates": 60, "inference": inference, "settings": {"tree_depth": 1}}
    thinkaloud.train(tmp_path / "data", tmp_path / "run", method="php", **options)
    assert isinstance(open_run(tmp_path / "run").model.head, SwitchHead)
    agent = thinkaloud.load(tmp_path / "run")
    actions = [agent.step({"angle": np.pi * (turn + 0.5)}).action for turn in range(40, 46)]
    assert actions == ["up", "down"] * 3
