"""Procedures on logs like users' own: what a run keeps of them, and odd numbers in them."""

import re
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import thinkaloud
from thinkaloud.runs.run import open_run
from thinkaloud.training.trainer import Trainer

FORMAT_1 = Path(__file__).parents[1] / "spine" / "format-1" / "php"
SMALL = {"tree_depth": 1, "restarts": 2}


def train(folder, observations, actions, updates, **options):
    """On rows of [episodes, steps]."""
    episodes = [
        {"observations": {name: each[at] for name, each in observations.items()}, "actions": taken}
        for at, taken in enumerate(actions)
    ]
    thinkaloud.from_arrays(episodes, folder / "data")
    options = {"method": "php", "updates": updates, "settings": SMALL, **options}
    thinkaloud.train(folder / "data", folder / "run", **options)
    return folder / "run"


def salaries(rows):
    return np.random.default_rng(0).choice(np.arange(30_001, 130_000, 2.0), (rows // 10, 10))


@pytest.mark.parametrize("finished", [True, False])
def test_a_run_keeps_a_program_and_no_rows(tmp_path, monkeypatch, finished):
    sizes = []
    for rows in (500, 1500):
        folder, paid = tmp_path / str(rows), salaries(rows)
        log = {"salary": paid}, np.where(paid > 81_234, "audit", "pass")
        if finished:
            train(folder, *log, 80)
        else:
            monkeypatch.setattr(Trainer, "_finish", Mock(side_effect=KeyboardInterrupt))
            with pytest.raises(KeyboardInterrupt):
                train(folder, *log, 80, checkpoint_every=79)
        shutil.rmtree(folder / "data")
        program = thinkaloud.program(folder / "run")
        thresholds = np.array(re.findall(r"salary [><]=? ([\d.]+)", program.text), float)
        assert len(thresholds) and abs(thresholds - 81_234).max() < 3000
        assert program.agreement > 0.98

        files = sorted((folder / "run").glob("*.safetensors"))
        assert len(files) == 2 - finished
        tensors = [each for file in files for each in load_file(file).values()]
        numbers = [
            float(each) for f in files for each in re.findall(rb"\b\d{5,6}\b", f.read_bytes())
        ]
        assert not any(np.isin(paid, each).any() for each in [*tensors, numbers])
        sizes.append(sum(each.size for each in tensors if each.dtype.kind == "f"))
    assert sizes[0] == sizes[1]  # nor in any other form


def test_format_1_gives_its_program_and_passes_on_no_rows(tmp_path):
    assert "examples.readings" in load_file(FORMAT_1 / "model.safetensors")
    stored = open_run(FORMAT_1).model.program
    assert stored.agreement == thinkaloud.program(FORMAT_1).agreement == 1
    thinkaloud.collect("karel:square", tmp_path / "data", episodes=4, workers=1)
    thinkaloud.train(tmp_path / "data", tmp_path / "run", method="php", updates=1, init=FORMAT_1)
    assert b"example" not in (tmp_path / "run" / "model.safetensors").read_bytes()


def test_one_bad_reading_hides_nothing(tmp_path):
    tilts = np.random.default_rng(0).uniform(-1, 1, (50, 20))
    actions = np.where(tilts > 0, "right", "left")
    tilts[3, 5] = 999_999
    agent = thinkaloud.load(train(tmp_path, {"tilt": tilts}, actions, 100))
    assert [agent.step({"tilt": each}).action for each in (-0.1, 0.1)] == ["left", "right"]


def test_a_nearly_constant_column_may_drift(tmp_path):
    random = np.random.default_rng(0)
    tilts, volts = random.uniform(-1, 1, (50, 20)), random.normal(0.5, 1e-7, (50, 20))
    actions = np.where(tilts > 0, "right", "left")
    agent = thinkaloud.load(train(tmp_path, {"tilt": tilts, "volts": volts}, actions, 100))
    steps = [agent.step({"tilt": each, "volts": 0.50001}) for each in (-0.1, 0.1)]
    assert [step.action for step in steps] == ["left", "right"]


def test_a_rare_action_is_learned_at_its_size(tmp_path):
    alarms = np.zeros((50, 20))
    alarms[7, 11] = 1
    agent = thinkaloud.load(train(tmp_path, {"alarm": alarms}, alarms / 2, 600))
    actions = [agent.step({"alarm": each}).action for each in (0, 0, 0, 0, 0, 1, 0)]
    assert actions == pytest.approx([0, 0, 0, 0, 0, 0.5, 0], abs=0.03)


class NoDoubles(TorchFunctionMode):
    """As on Apple's MPS: only what `.cpu()` gave, and what comes of that, may be float64."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        given, made = (
            [each for each in tree_leaves(tree) if isinstance(each, torch.Tensor)]
            for tree in (arguments, result)
        )
        on_host = function is torch.Tensor.cpu or any(hasattr(each, "on_host") for each in given)
        for tensor in made:
            if on_host:
                tensor.on_host = True
            assert on_host or tensor.dtype != torch.float64, function
        return result


@pytest.mark.parametrize("inference", ["exact", "svi"])
def test_nothing_on_the_device_is_float64(tmp_path, inference):
    numbers = np.random.default_rng(0).normal(size=(4, 5))
    with NoDoubles():
        run = train(tmp_path, {"x": numbers}, numbers / 2, 2, inference=inference)
        thinkaloud.label(run, tmp_path / "data", tmp_path / "labelled")
        thinkaloud.load(run).step({"x": 0.5})
