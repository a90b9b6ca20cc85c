import numpy as np
import pytest
import torch

import thinkaloud
from thinkaloud import UserError
from thinkaloud.nets.pretrained import Pretrained
from thinkaloud.nets.pretrained_text import FrozenText, frozen_text
from thinkaloud.runs.checkpoint import read_checkpoint

CPU = torch.device("cpu")


@pytest.fixture
def encoded(monkeypatch):
    """The texts that go through a frozen model."""
    texts, encode = [], FrozenText._encode

    def record(self, new, device):
        texts.extend(new)
        return encode(self, new, device)

    frozen_text.cache_clear()
    monkeypatch.setattr(FrozenText, "_encode", record)
    return texts


def test_a_text_is_encoded_alike_in_any_batch_and_whole_however_long(tiny_model):
    frozen = FrozenText(Pretrained.named(str(tiny_model)))
    long = "go left " * 20
    (alone,) = frozen.states(["turn right"], CPU, learning=False)
    among, one, other = frozen.states(["turn right", long + "go", long + "to"], CPU, learning=False)
    np.testing.assert_allclose(alone, among, atol=0.01)
    assert all(map(len, frozen.states(["", "\ud83d"], CPU, learning=True)))
    assert len(one) > 40 and not np.array_equal(one, other)


@pytest.mark.parametrize("kind", ["category", "text"])
def test_an_agent_learns_through_it_and_its_run_only_names_it(tiny_model, tmp_path, encoded, kind):
    episodes = [
        {"observations": {"sign": [f"go to {way}"]}, "actions": [way], "thoughts": [f"turn {way}"]}
        for way in ["left", "right"] * 15
    ]
    data, run = tmp_path / "data", tmp_path / "run"
    thinkaloud.from_arrays(episodes, data, kinds={"action": kind})
    small = {"width": 16, "frames": 32, "learning_rate": 0.01, "validations": 1}
    thinkaloud.train(data, run, updates=40, settings=small | {"text_encoder": str(tiny_model)})
    assert "go to left" in encoded and len(encoded) == len(set(encoded))
    weights, header = read_checkpoint(run / "model.safetensors")
    assert str(tmp_path) not in str(header) and not any("word_embeddings" in x for x in weights)

    frozen_text.cache_clear()
    agent = thinkaloud.load(run)
    for way in ("left", "right"):
        agent.reset()
        step = agent.step({"sign": f"go to {way}"})
        assert (step.thought, step.action) == (f"turn {way}", way)

    with pytest.raises(UserError, match="can't be exported: PretrainedTextEncoder"):
        thinkaloud.export(run, tmp_path / "exported")
    with pytest.raises(UserError, match="keeps its text_encoder"):
        thinkaloud.train(data, tmp_path / "next", init=run, settings={"text_encoder": "another"})
    frozen_text.cache_clear()
    tiny_model.rename(tmp_path / "elsewhere")
    with pytest.raises(UserError, match="tiny is a folder"):
        thinkaloud.load(run)
