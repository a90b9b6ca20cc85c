"""Cameras: keypoints, crops, and a pretrained model that sees each frame once."""

import json

import numpy as np
import pytest
import torch

import thinkaloud
from thinkaloud import Field, Kind, UserError
from thinkaloud.nets.cameras import CameraEncoder
from thinkaloud.nets.encoders import ENCODERS
from thinkaloud.nets.pretrained_images import ImageBackbone

SMALL = {"width": 16, "frames": 32, "learning_rate": 0.01, "validation_episodes": 0}


def frame(column, shape=(64, 64, 3)):
    pixels = np.full(shape, 90, np.uint8)
    pixels[24:36, column : column + 10] = 250, 30, 30
    return pixels


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The action is the side that the red box is on."""
    columns, path = np.random.default_rng(0).choice([8, 13, 41, 46], (8, 4)), tmp_path_factory
    episodes = [
        {
            "observations": {"eye": np.array([frame(each) for each in row])},
            "actions": np.where(row < 27, "left", "right"),
        }
        for row in columns
    ]
    thinkaloud.from_arrays(episodes, path := path.mktemp("camera") / "data")
    return path


@pytest.fixture
def tiny_resnet(tmp_path):
    import transformers

    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1])
    transformers.ResNetModel(config).save_pretrained(folder := tmp_path / "resnet")
    scale = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(scale))
    return str(folder)


def sides(run):
    agent = thinkaloud.load(run)
    return [agent.step({"eye": frame(column)}).action for column in (10, 44)]


def test_it_learns_where_a_thing_is(data, tmp_path):
    thinkaloud.train(data, tmp_path / "run", method="bc", updates=40, settings=SMALL)
    assert sides(tmp_path / "run") == ["left", "right"]


def test_a_keypoint_stays_on_its_thing_wherever_the_crop_is():
    torch.manual_seed(0)
    encoder = CameraEncoder(Field("eye", Kind.IMAGE, (64, 64, 3), "uint8"), None, 8)
    with torch.no_grad():  # the first keypoint is the middle of what is red
        for name, weight in encoder.named_parameters():
            weight.fill_(name == "heat.weight")
        encoder.patches.weight[0, ::3] = 0.02
        encoder.halve.weight[0, 0, 1:, 1:] = 1
        encoder.heat.weight *= 10
    frames = encoder.collate(np.array([frame(20)] * 30))
    crops, moved = encoder._crops(frames)
    assert len(crops.unique(dim=0)) > 15 and moved.abs().max() == 0.5
    pixels = encoder(frames)[:, 1] * 7 / 12 * 8 + 32
    assert abs(pixels - 25).max() < 3.5 and abs(pixels.mean() - 25) < 1


@pytest.mark.parametrize(
    ("shape", "dtype", "name"),
    [
        ((480, 640, 3), "uint8", "camera"),
        ((3, 128, 128), "float32", "camera"),
        ((32, 32, 3), "uint8", "convolutions"),
        ((4, 84, 84), "uint8", "convolutions"),
    ],
)
def test_frames_of_any_size_and_layout_are_read_small(shape, dtype, name):
    field = Field("eye", Kind.IMAGE, shape, dtype, low=(0.0,), high=(1.0,))
    assert ENCODERS.choose(field)["name"] == name
    if name == "camera":
        encoder = CameraEncoder(field, None, 8)
        frames = encoder.collate(np.full((2, *shape), 255 if dtype == "uint8" else 1, dtype))
        assert frames.shape[1] == 96 and (frames == 255).all()
        assert encoder(frames).shape == (2, encoder.size)


def test_a_pretrained_model_sees_each_frame_once(data, tiny_resnet, tmp_path, monkeypatch):
    seen, encode = [], ImageBackbone.__call__
    monkeypatch.setattr(ImageBackbone, "__call__", lambda *x: seen.extend(x[1]) or encode(*x))
    settings = SMALL | {"image_encoder": tiny_resnet}
    thinkaloud.train(data, tmp_path / "run", method="bc", updates=40, settings=settings)
    assert len(seen) == 1 + 4  # a blank one, to count its channels
    assert sides(tmp_path / "run") == ["left", "right"]


def test_an_image_encoder_needs_a_camera(maze_data, tmp_path):
    with pytest.raises(UserError, match="colour frames"):
        thinkaloud.train(maze_data, tmp_path / "run", settings={"image_encoder": "any"})
