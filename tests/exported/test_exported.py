"""An exported agent does what the trained one does, step by step."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import minigrid  # noqa: F401
import numpy as np
import pytest
import torch

import thinkaloud
from thinkaloud import UserError
from thinkaloud.cli import main
from thinkaloud.nets.encoders import NumberEncoder
from thinkaloud.nets.heads import CategoricalHead

TESTS = Path(__file__).parents[1]
BRIEFLY = {"updates": 1, "settings": {"width": 16, "frames": 64, "validation_episodes": 0}}


@pytest.fixture(scope="module")
def boss(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "boss"
    main(["export", "babyai-boss", "--out", str(folder)])
    return folder


def play(agent, seed, thoughts=None, steps=60):
    env, taken = gym.make("BabyAI-BossLevel-v0"), []
    observation, _ = env.reset(seed=seed)
    agent.reset(seed)
    while len(taken) < steps:
        taken.append(agent.step(observation, (thoughts or {}).get(len(taken))))
        if taken[-1].halted:
            break
        observation, _, terminated, *_ = env.step(taken[-1].action)
        if terminated:
            break
    return taken


def test_it_thinks_acts_and_is_steered_as_the_trained_agent(boss, same_steps):
    given = {3: "open the red door"}
    trained, exported = (play(thinkaloud.load(x), 1, given) for x in ("babyai-boss", boss))
    same_steps(trained, exported)
    assert exported[3].understood.endswith(": open the red door")
    assert len({step.thought for step in exported}) > 3


@pytest.mark.parametrize("think_again", [False, True])
def test_guards_stop_it_and_have_it_think_again(boss, think_again, same_steps):
    runs = "babyai-boss", boss
    agents = (thinkaloud.load(run, "west door", think_again=think_again) for run in runs)
    trained, exported = (play(agent, 4, steps=8) for agent in agents)
    same_steps(trained, exported)
    assert exported[4].halted == ("west door" in exported[4].thought) != think_again


def test_a_batch_and_a_pickled_copy_go_on_without_the_folder(boss, tmp_path, same_steps):
    seen = [gym.make("BabyAI-BossLevel-v0").reset(seed=seed)[0] for seed in range(3)]
    agent = thinkaloud.load(shutil.copytree(boss, tmp_path / "copy"))
    shutil.rmtree(tmp_path / "copy")
    states = [each.predict(seen)[1] for each in (thinkaloud.load("babyai-boss"), agent)]
    same_steps(*(state.steps for state in states))
    agent.step(seen[0])
    same_steps([pickle.loads(pickle.dumps(agent)).step(seen[0])], [agent.step(seen[0])])


def test_it_runs_without_pytorch(boss):
    script = f"""
import sys, numpy, thinkaloud
agent = thinkaloud.load({str(boss)!r}, "unfamiliar")
seen = dict(image=numpy.ones((7, 7, 3), "uint8"), direction=0, mission="go to a red ball")
print(agent.step(seen, "open the red door").understood)
assert not {{"torch", "onnx", "pyarrow"}} & sys.modules.keys()
"""
    assert b": open the red door" in subprocess.check_output([sys.executable, "-c", script])


def test_the_files_hold_no_path_and_are_strict_json(boss):
    for file in boss.iterdir():
        contents = file.read_bytes()
        assert b"site-packages" not in contents and str(TESTS.parent).encode() not in contents
    json.loads((boss / "agent.json").read_bytes(), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("act.onnx", None, "has no act.onnx"),
        ("text.onnx", b"version https://git-lfs", "text.onnx can't be read"),
        ("agent.json", b"{", "is damaged"),
        ("agent.json", b'{"format_version": 99}', "Upgrade thinkaloud"),
    ],
)
def test_a_damaged_folder_gets_one_error(boss, tmp_path, name, contents, message):
    file = shutil.copytree(boss, tmp_path / "copy") / name
    file.write_bytes(contents) if contents else file.unlink()
    with pytest.raises(UserError, match=message):
        thinkaloud.load(file.parent)


def test_mistakes_in_the_command_get_one_error(boss, tmp_path):
    for source, out, message in (
        ("babyai-boss", boss, "already exists"),
        (boss, tmp_path, "is an exported agent"),
        (tmp_path, tmp_path, "isn't a run.* Nor is it a dataset"),
    ):
        with pytest.raises(UserError, match=message):
            thinkaloud.export(source, out)


def test_chunks_of_a_flow_from_a_camera(tmp_path, exports_alike):
    random = np.random.default_rng(0)
    paths = random.uniform(-4, 4, (4, 1, 1)) + 0.1 * np.arange(65)[:, None]
    frames = random.integers(256, size=(64, 64, 64, 3), dtype=np.uint8)
    episodes = [{"observations": {"x": x[:-1], "camera": frames}, "actions": x[1:]} for x in paths]
    thinkaloud.from_arrays(episodes, tmp_path / "data")
    thinkaloud.train(tmp_path / "data", tmp_path / "run", method="bc", **BRIEFLY)
    seen = [{"x": [min(step, 6) ** 2], "camera": frames[min(step, 6)]} for step in range(20)]
    assert exports_alike(tmp_path / "run", seen)["head"]["name"] == "flow"


def test_procedures_that_count_and_steer_with_a_mixture(tmp_path, exports_alike):
    episodes = [
        {"observations": {"laps": np.full(n, float(n))}, "actions": np.linspace(0, 1, n)}
        for n in (2, 3, 4)
    ]
    thinkaloud.from_arrays(episodes, tmp_path / "data")
    (tmp_path / "graph.json").write_text('{"main": {"counter": 1, "counts": ["laps"]}}')
    options = {"method": "php", "graph": tmp_path / "graph.json", "updates": 1}
    thinkaloud.train(tmp_path / "data", tmp_path / "run", **options)
    described = exports_alike(tmp_path / "run", [{"laps": 25.0}] * 30)
    assert described["head"]["name"] == "mixture"


@pytest.mark.parametrize("run", ["procedures/format-1", "spine/format-1/paper"])
def test_stored_runs_with_every_kind_of_field(run, exports_alike):
    spaces, random = thinkaloud.load(TESTS / run).spaces, np.random.default_rng(0)
    columns = {
        field.name: np.array(["go to the red ball", "", "stop"] * 2, object)
        if field.kind == "text"
        else random.integers(min(field.sizes or [9]), size=(6, *field.shape))
        for field in spaces.observation
    }
    exports_alike(TESTS / run, [spaces.decode(columns, step) for step in range(6)])


class Rounded(NumberEncoder):
    def collate(self, values):
        return torch.tensor(values).float().round().reshape(-1, 1)


class Stubborn(CategoricalHead):
    def choose(self, outputs, samplers, cutoff):
        return super().choose(outputs, samplers, 1.0)


@pytest.mark.parametrize(
    ("register", "part", "named"),
    [
        (thinkaloud.register_encoder, Rounded, "Rounded.collate"),
        (thinkaloud.register_head, Stubborn, "Stubborn.choose"),
    ],
)
def test_a_part_that_runs_outside_the_network_is_refused(register, part, named, tmp_path):
    register("own")(part)
    episode = {"observations": np.arange(3.5), "actions": ["left", "right"] * 2}
    thinkaloud.from_arrays([episode], tmp_path / "data")
    thinkaloud.train(tmp_path / "data", tmp_path / "run", method="bc", **BRIEFLY)
    with pytest.raises(UserError, match=named):
        thinkaloud.export(tmp_path / "run", tmp_path / "agent")
    assert not (tmp_path / "agent").exists()
