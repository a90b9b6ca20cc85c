"""Continuous actions: different ways stay apart, and chunks give way at once."""

from random import Random

import numpy as np
import pytest
import torch

import thinkaloud
from thinkaloud import Field, Kind
from thinkaloud.acting.sampling import Sampler
from thinkaloud.acting.scaling import Scale
from thinkaloud.methods.thought_cloning.windows import gather
from thinkaloud.nets.chunking import measure_chunking
from thinkaloud.nets.encoders import NumberEncoder
from thinkaloud.nets.mixture import Mixture, MixtureHead
from thinkaloud.runs.run import open_run

UNIT = Scale([0.0], [1.0])
SMALL = {"width": 16, "frames": 256, "learning_rate": 0.01, "validation_episodes": 0}


def head_and_mixture(weights, means, std, rows=1):
    head = MixtureHead(Field("action", Kind.NUMBER, (1,), "float32"), {"scale": UNIT}, 8)
    parts = np.log(weights), np.c_[means], np.full(len(means), std)
    return head, Mixture(*(torch.tensor(np.stack([each] * rows)).float() for each in parts))


def encoders(*names):
    return [NumberEncoder(Field(name, Kind.NUMBER, (), "float32"), UNIT, 8) for name in names]


def choose(weights, means, std, cutoff=0.05):
    head, mixture = head_and_mixture(weights, means, std, 200)
    choices = head.choose(mixture, [Sampler(Random(seed)) for seed in range(200)], cutoff)
    return np.array([choice.action.item() for choice in choices])


def test_ways_are_taken_in_proportion_and_the_noise_of_one_way_is_not():
    apart = choose([0.7, 0.3], [-1, 1], 0.1)
    assert abs(apart) == pytest.approx(1) and (apart > 0).mean() == pytest.approx(0.3, abs=0.07)
    assert choose([0.7, 0.3], [-1, 1], 0.1, cutoff=1) == pytest.approx(-1)
    assert choose([0.5, 0.5], [0.9, 1.1], 0.1) == pytest.approx(1, abs=0.002)


def test_the_loss_is_a_negative_log_likelihood_and_the_entropy_its_mean():
    points = torch.linspace(-3, 3, 601)[:, None]
    head, mixture = head_and_mixture([0.7, 0.3], [-1, 1], 0.2, len(points))
    nll = head.eval().loss(mixture, points)
    mass = (-nll).exp() / (2 * np.pi) ** 0.5 / 100
    assert mass.sum().item() == pytest.approx(1, abs=1e-3)
    assert (mass * nll).sum().item() == pytest.approx(head.entropy(mixture)[0].item(), abs=1e-3)


@pytest.mark.parametrize(
    ("period", "steps", "executed"), [(1000, 200, 8), (75, 200, 4), (20, 200, 1), (1000, 3, 1)]
)
def test_chunks_are_for_slow_actions_in_long_episodes(period, steps, executed):
    waves = np.sin(2 * np.pi * (np.arange(steps) / period + np.arange(20)[:, None] / 20))
    noise = np.random.default_rng(0).normal(size=waves.shape)
    episodes = [({"at": x, "other": y}, 2 * x + 1) for x, y in zip(waves, noise, strict=True)]
    chunking = measure_chunking(episodes, encoders("at", "other"), UNIT)
    assert (chunking.executed if chunking else 1) == executed
    if executed > 1:
        assert np.ravel(chunking.fit) == pytest.approx([2, 0, 1], abs=0.01)


def test_an_angle_is_found_and_a_switch_is_not_taken_for_one():
    random = np.random.default_rng(0)
    turned = random.uniform(0, 7, (20, 1)) + 0.05 * np.arange(200)
    switch = (np.sin(turned) > 0) + random.normal(0, 0.02, turned.shape)
    columns = zip(np.sin(turned), turned % (2 * np.pi), switch, strict=True)
    episodes = [({"wave": x, "angle": y, "switch": z}, x) for x, y, z in columns]
    chunking = measure_chunking(episodes, encoders("wave", "angle", "switch"), UNIT)
    assert chunking.periods == [(1, pytest.approx(2 * np.pi, abs=0.02))]


@pytest.mark.parametrize("method", ["bc", "php"])
def test_two_ways_round_are_not_averaged(method, tmp_path):
    steering = np.random.default_rng(0).normal(0, 0.02, (60, 2, 1))
    steering[:, 1, 0] += (-1) ** np.arange(60)
    episodes = [
        {"observations": np.c_[[0.5, 1.5]], "actions": each, "stacks": ["main", "main"]}
        for each in steering
    ]
    thinkaloud.from_arrays(episodes, tmp_path / "data")
    settings = SMALL if method == "bc" else {"validation_episodes": 0}
    thinkaloud.train(
        tmp_path / "data", tmp_path / "run", method=method, updates=80, settings=settings
    )
    agent, steered = thinkaloud.load(tmp_path / "run"), []
    for seed in range(12):
        agent.reset(seed)
        assert agent.step([0.5]).action == pytest.approx(0, abs=0.1)
        steered.append(agent.step([1.5]).action.item())
    assert np.abs(steered) == pytest.approx(1, abs=0.1)
    assert len(set(np.sign(steered))) == (2 if method == "bc" else 1)  # a program doesn't sample


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """An arm that is sent to one side or the other, a little further at each step."""
    folder, random, episodes = tmp_path_factory.mktemp("arm"), np.random.default_rng(0), []
    for side in (-1) ** np.arange(40):
        path = random.uniform(-4, 4) + 0.1 * side * np.arange(65)[:, None]
        thoughts = [random.choice(["move away", "move along"])] * 64
        episodes.append({"observations": path[:-1], "actions": path[1:], "thoughts": thoughts})
    thinkaloud.from_arrays(episodes, folder / "data")
    settings = SMALL | {"learning_rate": 0.005}
    thinkaloud.train(folder / "data", folder / "run", updates=300, settings=settings)
    return folder / "run"


def test_an_agent_keeps_to_a_way_and_over_episodes_takes_each(run):
    agent, ends = thinkaloud.load(run), []
    assert agent.policy.network.head.executed == 4
    for _ in range(10):
        agent.reset()
        position = np.zeros(1)
        for _ in range(20):
            position = agent.step(position).action
        ends.append(position.item())
    assert np.abs(ends) == pytest.approx(2, abs=0.4) and min(ends) < 0 < max(ends)


def test_chunks_follow_a_cue_that_is_long_gone(tmp_path, monkeypatch):
    monkeypatch.setattr("thinkaloud.nets.flow._OPEN_FRAMES", 150 * 256)
    episodes, steps = [], np.arange(48)[:, None]
    for side in (-1) ** np.arange(40):
        observations = np.c_[steps / 48, side * (steps < 2)]
        episodes.append(
            {"observations": observations, "actions": side * np.clip(steps / 48, 0.5, 1)}
        )
    thinkaloud.from_arrays(episodes, tmp_path / "data")
    settings = SMALL | {"learning_rate": 0.003}
    thinkaloud.train(
        tmp_path / "data", tmp_path / "run", method="bc", updates=500, settings=settings
    )
    agent = thinkaloud.load(tmp_path / "run")
    assert agent.policy.network.head.horizon > 1
    for seed, episode in enumerate(episodes[:6]):
        agent.reset(seed)
        actions = [agent.step(each).action for each in episode["observations"][:24]]
        assert actions[-1] == pytest.approx(episode["actions"][23], abs=0.2)


@pytest.mark.parametrize(("speed", "left"), [(0.1, 3), (0.0, 15)])
def test_a_pause_is_sat_out(speed, left, run):
    agent = thinkaloud.load(run)
    for step in range(5):
        agent.step([speed * step])
    assert len(agent._episode.policy.sampler.chunk) == left


@pytest.mark.parametrize("event", ["nothing", "given", "changed", "taken", "halt", "likeliest"])
def test_the_rest_of_a_chunk_is_dropped_at_once(event, run, monkeypatch):
    policy = open_run(run).policy()
    policy = policy.likeliest() if event == "likeliest" else policy
    state = policy.start(0)
    (reasoning,) = policy.think([state], [np.zeros(1)], [None])
    action = policy.act([state])[0].action
    planned = [each.copy() for each in state.sampler.chunk]
    assert len(planned) == (0 if event == "likeliest" else 3)
    if event == "changed":
        think = policy.network.think
        monkeypatch.setattr(policy.network, "think", lambda *x: (["move"], think(*x)[1]))
    policy.think([state], [action], [{"taken": action + 1, "halt": None}.get(event, action)])
    if event == "given":
        policy.steer(state, reasoning.thought)
    assert np.array_equal(state.sampler.chunk, planned if event == "nothing" else [])


def test_windows_of_training_give_what_single_steps_do(run):
    model = open_run(run).model.requires_grad_(False)
    frames = model.frames_of(next(iter(thinkaloud.open_dataset(run.with_name("data")))))
    state, windows = torch.zeros(1, model.state_size), []
    for start in (0, 2):
        scored = model.score(*gather([(frames, start, start + 2)]), state, True)
        state = scored.state
        windows += zip(*(each.split(1) for each in scored.action.head), strict=True)

    state = torch.zeros(1, model.state_size)
    for step, expected in enumerate(windows):
        row, _ = gather([(frames, step, step + 1)])
        thoughts = np.array([[frames.heard[:1]] * 3])
        thoughts[0, 0] = row.history[0] or ""
        inputs = model.collate(row.inputs, thoughts)
        output = model(inputs, state)
        torch.testing.assert_close(tuple(output.action.head), expected, atol=1e-4, rtol=1e-4)
        state = output.state
