"""Which arrays are images, and on what scale."""

import tracemalloc
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from minigrid import wrappers

import thinkaloud
from thinkaloud import UserError, from_arrays, open_dataset
from thinkaloud.core.task import TaskSpec
from thinkaloud.data import shards
from thinkaloud.data.fitting import data_for_agent
from thinkaloud.importing import arrays
from thinkaloud.tasks import make_task
from thinkaloud.tasks.babyai.conventions import sizes_of_sample
from thinkaloud.tasks.gym_spaces import spaces_from_gymnasium
from thinkaloud.viewer.observations import draw_observations, guess_spaces


def frames(shape, high=255, steps=2):
    return np.random.default_rng(0).integers(0, np.add(high, 1), (steps, *shape)).astype(np.uint8)


def stored(seen, out="data", **options):
    return from_arrays([{"observations": seen, "actions": [0] * len(seen)}], out, **options)


@pytest.mark.parametrize(
    ("seen", "kind", "scale"),
    [
        (frames((32, 32, 3), 49), "image", ()),
        (frames((3, 32, 32), 5), "image", ()),
        (frames((12, 12, 3), 9), "image", ()),
        (frames((24, 24), 40), "image", ()),
        (frames((4, 16, 16, 3)), "image", ()),
        (frames((2, 3, 16, 16), 40), "image", ()),
        (frames((16, 16, 3)) / np.float32(255), "image", (0, 1)),
        (frames((16, 16, 3)) / 127.5 - 1, "image", (-1, 1)),
        (frames((2, 8, 8, 3), 40).astype(np.float32), "image", (0, 255)),
        (frames((32, 32)).astype(np.uint16) * 20, "image", (0, 5100)),
        (frames((22, 22, 3), (10, 5, 3)), "grid", ()),
        (frames((40, 40), 11), "grid", ()),
        (frames((5, 5), 60), "grid", ()),
        (frames((20, 6)) / 255, "number", ()),
    ],
    ids=lambda value: str(getattr(value, "shape", value)),
)
def test_frames_are_told_from_symbols_and_tables_and_stored_whole(seen, kind, scale):
    dataset = stored(seen)
    (field,), (episode,) = dataset.spaces.observation, dataset
    assert (field.kind, field.low + field.high) == (kind, scale)
    assert np.array_equal(episode.observations["observation"], seen)
    assert guess_spaces(episode).observation[0].kind == kind
    thinkaloud.export("data", "steps.parquet")
    thinkaloud.import_data("steps.parquet", "again")
    assert np.array_equal(next(iter(open_dataset("again"))).observations["observation"], seen)


@pytest.mark.parametrize(
    ("box", "kind", "scale"),
    [
        ((0, 1, (16, 16, 3), np.float32), "image", (0, 1)),
        ((0, 255, (4, 16, 16, 3), np.uint8), "image", ()),
        ((0, 65535, (32, 32), np.uint16), "image", (0, 65535)),
        ((-np.inf, np.inf, (3, 16, 16), np.float32), "image", (-4, 4)),
        ((-np.inf, np.inf, (16, 16), np.float32), "number", ()),
    ],
)
def test_a_box_of_frames_is_an_image(box, kind, scale):
    (field,) = spaces_from_gymnasium(gym.spaces.Box(*box), gym.spaces.Discrete(2)).observation
    assert (field.kind, field.low + field.high) == (kind, scale)


def test_every_layout_and_scale_is_drawn_alike():
    frame = frames((16, 16, 3))[0]
    for number, seen in enumerate(
        [frame, frame / 127.5 - 1, [frame.T * 0, np.moveaxis(frame, 2, 0)]]
    ):
        dataset = stored(np.array([seen]), f"data{number}")
        (picture,) = draw_observations(
            dataset.spaces.observation, {"observation": np.array([seen])}
        )
        photo = picture.layers[-1][-1][0].shapes[0]
        assert np.array_equal(photo.pixels, frame)


def test_frames_on_another_scale_are_converted_or_refused():
    raw = frames((8, 8, 3))
    forms = [raw, raw / 255, raw / 127.5 - 1, raw.astype(np.float32)]
    datasets = [stored(seen, f"data{number}") for number, seen in enumerate(forms)]
    for trained, given in [(0, 1), (1, 0), (1, 3), (2, 0), (3, 1), (3, 0)]:
        spaces = datasets[trained].spaces
        assert np.allclose(spaces.encode(forms[given])["observation"], forms[trained], atol=1e-4)
        (episode,) = data_for_agent(datasets[given], spaces)
        assert np.allclose(episode.observations["observation"], forms[trained], atol=1e-4)
    for trained, seen in [(1, raw * 0.999), (1, forms[2]), (1, raw // 255), (0, raw // 200 * 1.0)]:
        with pytest.raises(UserError, match="on the scale of"):
            datasets[trained].spaces.encode(seen)


def test_an_import_keeps_a_nearly_black_frame_as_it_is():
    seen = frames((8, 8, 3)) * np.array([0.999, 0.003]).reshape(2, 1, 1, 1)
    assert np.array_equal(next(iter(stored(seen))).observations["observation"], seen)


@pytest.mark.parametrize(
    ("wrap", "sizes"),
    [
        (wrappers.ImgObsWrapper, (11, 6, 3)),
        (wrappers.FullyObsWrapper, (11, 6, 4)),
        (lambda env: wrappers.ImgObsWrapper(wrappers.FullyObsWrapper(env)), (11, 6, 4)),
        (lambda env: wrappers.ViewSizeWrapper(env, 5), (11, 6, 3)),
        (wrappers.OneHotPartialObsWrapper, (2,) * 20),
        (wrappers.RGBImgPartialObsWrapper, ()),
    ],
)
def test_minigrids_symbols_stay_symbols_under_its_wrappers(wrap, sizes, monkeypatch):
    env = wrap(gym.make("MiniGrid-Empty-8x8-v0"))
    monkeypatch.setattr("thinkaloud.tasks.user._find_maker", lambda name: lambda: env)
    spaces = make_task(TaskSpec("mine:wrapped")).spaces
    with thinkaloud.Recorder(env, "recorded") as recorder:
        recorder.reset(seed=0)
        recorder.step(0)
    assert thinkaloud.open_dataset("recorded").spaces == spaces
    (field,) = (each for each in spaces.observation if each.shape)
    assert (field.kind, field.sizes) == ("grid" if sizes else "image", sizes)
    seen = spaces.encode([env.reset(seed=0)[0], env.step(0)[0]])[field.name]
    assert sizes_of_sample(seen) == ({field.shape: sizes} if len(sizes) == 3 else {})


def test_a_space_of_the_old_gym_is_named_as_such():
    old = type("Discrete", (), {"__module__": "gym.spaces.discrete"})()
    env = SimpleNamespace(observation_space=gym.spaces.Discrete(2), action_space=old)
    with pytest.raises(UserError, match=r"gym\.spaces\.discrete\.Discrete.*import gymnasium"):
        stored([0], env=env)


def test_long_episodes_of_frames_are_stored_in_parts_and_never_copied_whole(monkeypatch):
    monkeypatch.setattr(shards, "PART_BYTES", 100_000)
    monkeypatch.setattr(arrays, "BATCH_BYTES", 100_000)
    monkeypatch.setattr("thinkaloud.importing.tables.table.BATCH_BYTES", 100_000)
    episodes = [
        {
            "observations": {"a": a, "b": a[:, 0]},
            "actions": [0] * len(a),
            "thoughts": ["p"] * len(a),
        }
        for a in (frames((32, 32, 3), steps=steps) for steps in (2, 1500, 1, 40))
    ]
    tracemalloc.start()
    dataset = from_arrays(episodes, "data")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.6 * episodes[1]["observations"]["a"].nbytes
    assert dataset.distinct_texts("thoughts") == {"p"}
    for given, episode in zip(episodes, dataset, strict=True):
        for name, seen in given["observations"].items():
            assert np.array_equal(episode.observations[name], seen)
