"""An encoder, a head, a memory, a rule and a method of a user's own, from outside the package."""

from pathlib import Path
from random import Random

import numpy as np
import pytest
import torch
from torch import nn

import thinkaloud
from thinkaloud import UserError
from thinkaloud.acting.sampling import Sampler
from thinkaloud.cli import main
from thinkaloud.core.policy import Choice, Policy, Reasoning
from thinkaloud.core.recipe import Recipe
from thinkaloud.core.registered import REGISTERED
from thinkaloud.methods import register_method
from thinkaloud.methods.base import Loss, Method, Objective
from thinkaloud.nets.encoders import ENCODERS, Encoder, register_encoder
from thinkaloud.nets.heads import HEADS, Head, choose_head, register_head
from thinkaloud.nets.observation import ObservationEncoder, choose_encoders


class Parity(Encoder):
    """Whether a ticket's number is odd, which no scaling of it would show."""

    def __init__(self, field, config, width):
        super().__init__(field, config, width)
        self.embedding = nn.Embedding(2, width)

    @classmethod
    def accepts(cls, field):
        return field.name == "ticket"

    def collate(self, values):
        return torch.tensor(values).long() % 2

    def forward(self, odd):
        return self.embedding(odd)


class Menu(Head):
    """Only doses that were demonstrated."""

    def __init__(self, field, config, width):
        super().__init__(field, config, width)
        self.output = nn.Linear(width, len(config))

    @classmethod
    def accepts(cls, field):
        return field.kind == "number"

    @staticmethod
    def measure(field, episodes):
        return np.unique(np.concatenate([each.actions for each in episodes])).tolist()

    def collate(self, targets):
        return torch.tensor(np.searchsorted(self.config, targets.ravel()))

    def forward(self, features, texts=()):
        return self.output(features)

    def loss(self, outputs, targets):
        return nn.functional.cross_entropy(outputs, targets, reduction="none")

    def choose(self, outputs, samplers, cutoff):
        return [Choice(self.field.decode([self.config[each]])) for each in outputs.argmax(1)]


class Reflex(Method):
    """No memory and no reasoning."""

    presets = {"default": Recipe(learning_rate=0.05)}  # noqa: RUF012

    def model_spec(self, recipe, info, data):
        columns = (each.observations for each in data.episodes)
        return {
            "encoders": choose_encoders(info.spaces.observation, columns),
            "head": choose_head(info.spaces.action, data.episodes),
        }

    def model(self, recipe, info, model_spec):
        encoder = ObservationEncoder(info.spaces.observation, model_spec["encoders"], 8)
        return nn.Sequential(encoder, HEADS.build(info.spaces.action, model_spec["head"], 8))

    def objective(self, recipe, info, data, model):
        return ReflexObjective(model, data.episodes)

    def policy(self, recipe, info, model):
        return ReflexPolicy(model, info.spaces)

    def label(self, recipe, info, model, episodes):
        raise UserError("A reflex has no reasoning.")


class ReflexObjective(Objective):
    planned_updates = 100

    def __init__(self, model, episodes):
        super().__init__()
        self.model, self.episodes = model, episodes

    def forward(self, progress):
        episode = self.episodes[int(torch.randint(len(self.episodes), ()))]
        encoder, head = self.model
        outputs = self.model(encoder.collate(episode.observations))
        return Loss(head.loss(outputs, head.collate(episode.actions)).mean(), len(episode), {})

    def get_state(self):
        return {}

    def set_state(self, state):
        pass


class ReflexPolicy(Policy):
    def __init__(self, model, spaces):
        self.model, self.spaces = model, spaces

    def start(self, seed):
        return Sampler(Random(seed))

    def think(self, states, observations, previous_actions):
        self.outputs = self.model(self.model[0].collate(self.spaces.encode(observations)))
        return [Reasoning()] * len(states)

    def act(self, states):
        return self.model[1].choose(self.outputs, states, 1.0)


@pytest.fixture(autouse=True)
def registered():
    register_encoder("parity")(Parity)
    register_head("menu")(Menu)
    register_method("reflex", Reflex())


def train(folder, method, updates):
    episodes = [
        {
            "observations": {"ticket": x.astype(float)},
            "actions": np.where(x % 2, 0.25, 7.5)[:, None],
            "thoughts": np.where(x % 2, "a little", "a lot"),
        }
        for x in np.random.default_rng(0).integers(10**6, size=(20, 16))
    ]
    thinkaloud.from_arrays(episodes, folder / "data")
    settings = {"width": 16, "learning_rate": 0.02} if method != "reflex" else {}
    thinkaloud.train(
        folder / "data", folder / "run", method=method, updates=updates, settings=settings
    )
    return folder / "run"


@pytest.mark.parametrize("method", ["tc", "bc", "reflex"])
def test_a_run_with_a_users_own_parts_learns_saves_and_loads(method, tmp_path):
    agent = thinkaloud.load(train(tmp_path, method, 40))
    doses = [agent.step({"ticket": ticket}).action.item() for ticket in (3, 2_000_000, 8, 77)]
    assert doses == [0.25, 7.5, 7.5, 0.25]


def test_a_missing_part_is_named_with_what_to_import(tmp_path):
    run = train(tmp_path, "reflex", 1)
    for registry, message in (
        (HEADS.own, f"head 'menu'. Run `import {__name__}`"),
        (ENCODERS.own, f"encoder 'parity'. Run `import {__name__}`"),
        (REGISTERED["method"], r"import the file that calls register_method\('reflex'"),
    ):
        registry.clear()
        with pytest.raises(UserError, match=message):
            thinkaloud.load(run)


def test_what_is_registered_changes_no_stored_run_and_no_built_in_part():
    agent = thinkaloud.load(Path(__file__).with_name("format-1") / "few-labels")
    assert type(agent.policy.network.head).__name__ == "GaussianHead"
    with pytest.raises(UserError, match="built in"):
        register_encoder("numbers")(Parity)
    with pytest.raises(UserError, match="built in"):
        register_method("tc", Reflex())


OWN_FILE = """
import numpy as np
import thinkaloud
from thinkaloud import Field, Kind


class Total:
    name = "total-1"
    fields = (Field("total", Kind.NUMBER, dtype="float32"),)

    def start(self):
        return [0.0]

    def recall(self, state, observations, previous_actions):
        totals = state[0] + observations["coin"][: len(previous_actions)].cumsum()
        state[0] = totals[-1]
        return {"total": totals.astype(np.float32)}


thinkaloud.register_memory(Total())
thinkaloud.register_rule("no-selling", ["sell", lambda observation: observation["coin"] > 50])
"""


def test_a_memory_and_a_rule_come_from_the_users_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("my_parts.py").write_text(OWN_FILE)
    episodes = []
    for coins in np.random.default_rng(0).random((30, 12)):
        actions = np.where(coins.cumsum() > 3, "sell", "wait")
        episodes.append({"observations": {"coin": coins}, "actions": actions, "thoughts": actions})
    thinkaloud.from_arrays(episodes, "data")
    options = ["--updates", "40", "--set", "width=16", "learning_rate=0.02"]
    main(["train", "data", "--out", "run", "--import", "my_parts.py", *options])

    agent = thinkaloud.load("run")
    assert [field.name for field in agent.policy.info.memory.fields] == ["total"]
    assert [agent.step({"coin": coin}).action for coin in (0.5, 5.0)] == ["wait", "sell"]
    guarded = thinkaloud.load("run", guard="No selling")
    assert [guarded.step({"coin": coin}).halted for coin in (0.5, 5.0)] == [False, True]
    main(["preview", "run", "--guard", "no-selling"])
    assert "sell" in capsys.readouterr().out

    REGISTERED.clear()
    with pytest.raises(UserError, match="memory 'total-1'"):
        thinkaloud.load("run")
