import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from thinkaloud import UserError
from thinkaloud.nets.pretrained import Pretrained


def test_a_model_comes_frozen_and_with_its_weights(tiny_model):
    model = Pretrained.named(str(tiny_model)).load()
    stored = load_file(tiny_model / "model.safetensors")
    assert all(torch.equal(value, stored[key]) for key, value in model.state_dict().items())
    assert not model.training and not any(each.requires_grad for each in model.parameters())


def test_a_moved_folder_is_named_and_then_found_here(tiny_model, tmp_path, monkeypatch):
    recorded = Pretrained.named(str(tiny_model))
    tiny_model.rename(tmp_path / "tiny")
    with pytest.raises(UserError, match="tiny is a folder, and its model"):
        recorded.load()
    monkeypatch.chdir(tmp_path)
    assert recorded.load().config.hidden_size == 16


def test_other_weights_are_refused(tiny_model):
    recorded, path = Pretrained.named(str(tiny_model)), tiny_model / "model.safetensors"
    save_file(dict(list(load_file(path).items())[1:]), path)
    with pytest.raises(UserError, match="aren't those that this run learned with"):
        recorded.load()
    with pytest.raises(UserError, match="its weights lack embeddings"):
        Pretrained.named(str(tiny_model)).load()


@pytest.mark.parametrize("model_type", ["bert", "custom"])
def test_a_folder_cannot_name_code_or_a_pickle(tiny_model, model_type):
    config = json.loads((tiny_model / "config.json").read_text()) | {
        "model_type": model_type,
        "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"},
        "transformers_weights": "adapter_model.bin",
    }
    (tiny_model / "config.json").write_text(json.dumps(config))
    (tiny_model / "own.py").write_text("raise SystemExit('ran')")
    (tiny_model / "adapter_model.bin").write_text("not to be read")
    if model_type == "bert":
        assert type(Pretrained.named(str(tiny_model)).load()).__name__ == "BertModel"
    else:
        with pytest.raises(UserError, match="can't be used"):
            Pretrained.named(str(tiny_model)).load()


def test_a_name_that_the_hub_cannot_have():
    with pytest.raises(UserError, match="isn't a folder or in the Hugging Face cache"):
        Pretrained.named("my model")
