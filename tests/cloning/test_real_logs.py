"""Logs as people really have them: bad readings, pauses, stray thoughts and secrets."""

import numpy as np
import pytest
import torch

import thinkaloud
from thinkaloud import Origin, UserError
from thinkaloud.acting.scaling import Standardiser
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.nets.encoders import ImageEncoder
from thinkaloud.nets.observation import choose_encoders
from thinkaloud.runs.run import open_run

SMALL = {"width": 32, "validation_episodes": 0, "learning_rate": 6e-3}


def train(folder, episodes, updates=1, method="tc"):
    thinkaloud.from_arrays(episodes, folder / "data")
    thinkaloud.train(
        folder / "data", folder / "run", method=method, updates=updates, settings=SMALL
    )
    return folder / "run"


def scale_of(column):
    return choose_encoders([Field("x", Kind.NUMBER)], [{"x": column}])["x"]["config"]


def standard(values, scale):
    return Standardiser(scale)(np.array(values, float))[:, 0]


@pytest.mark.parametrize("wild", [1, 300, 700])
def test_a_code_for_no_reading_leaves_the_other_readings_at_unit_scale(wild):
    column = np.random.default_rng(0).normal(5, 2, 1000)
    column[:wild] = 999999
    scale = scale_of(column)
    assert standard([3, 7], scale) == pytest.approx([-1, 1], abs=0.25)
    assert 10 < standard([999999], scale)[0] < 25


@pytest.mark.parametrize("level", [0, 1, 9.81])
def test_a_drift_keeps_a_nearly_constant_column_where_it_was_seen(level):
    column = level + np.random.default_rng(0).uniform(-1e-7, 1e-7, 1000)
    assert standard(column, scale_of(column)).std() == pytest.approx(1, abs=0.1)
    assert standard([level + 2e-7, level + 1e-5], scale_of(column)).tolist() == [2, 0]
    assert standard([level + 5], scale_of(np.full(9, level)))[0] == 0


def test_a_signal_that_settles_is_scaled_by_its_swing():
    column = np.outer(np.linspace(-2, 2, 10), 0.8 ** np.arange(200)).ravel()
    small, large = standard([0.0001, 0.01], scale_of(column))
    assert small < 0.1 and 0.1 < large < 2


def test_sparse_flags_and_heavy_tails_keep_their_order_and_hide_their_rows():
    flag = np.zeros(3_000_000)
    flag[12345] = 73_219
    off, on = standard([0, 73_219], scale_of(flag))
    assert abs(off) < 0.1 and 5 < on < 20
    tail = np.sort(np.random.default_rng(0).lognormal(0, 3, 1000))
    scale = scale_of(tail)
    scaled = standard(tail, scale)
    assert (np.diff(scaled[::10]) > 0).all() and scaled.max() < 20
    assert not np.isin(scale, tail).any()


def test_a_scale_of_format_1_is_linear_and_clipped():
    assert standard([-1e6, 31], [[1], [2]]).tolist() == [-20, 15]


def test_a_rare_large_action_is_learned_beside_a_wild_reading(tmp_path):
    tilts = np.random.default_rng(0).uniform(-1, 1, (100, 10))
    alarms = np.zeros((100, 10))
    alarms[::25, 5] = 1
    actions = np.where(alarms, 0.5, 0.02 * tilts)
    tilts[3, 3] = 999999
    rows = zip(np.dstack([tilts, alarms]), actions[..., None], strict=True)
    run = train(tmp_path, [{"observations": x, "actions": y} for x, y in rows], 200, "bc")
    agent = thinkaloud.load(run)
    acted = [agent.step(x).action[0] for x in np.dstack([tilts, alarms])[50]]
    assert acted[5] == pytest.approx(0.5, abs=0.03)
    assert np.delete(acted - actions[50], 5) == pytest.approx(0, abs=0.004)


@pytest.mark.parametrize("thoughts", [("reach", "reach"), ("wait", "go")])
def test_an_agent_ends_a_pause_about_when_its_demonstrators_did(thoughts, tmp_path):
    random, episodes = np.random.default_rng(0), []
    for pause in random.geometric(1 / 40, 200):
        moving = (np.arange(pause + 8) >= pause).astype(int)
        position = moving.cumsum() - moving + random.normal(0, 0.02, len(moving))
        episodes.append(
            {
                "observations": position[:, None],
                "actions": np.array(["stay", "move"])[moving],
                "thoughts": np.array(thoughts)[moving],
            }
        )
    agent = thinkaloud.load(train(tmp_path, episodes, 120))
    for seed in range(3):
        agent.reset(seed)
        steps = (agent.step(random.normal(0, 0.02, 1)) for _ in range(120))
        assert next(step for step in steps if step.action == "move").thought == thoughts[1]


def log(episodes=30):
    return [
        {
            "observations": {"x": np.arange(5.0), "note": ["look at the red cup"] * 5},
            "actions": ["left", "left", "left", "right", "right"],
            "thoughts": ["tidy: reach"] * 3 + ["tidy: lift"] * 2,
        }
        for _ in range(episodes)
    ]


def test_a_few_odd_thoughts_leave_the_architecture_alone(tmp_path):
    episodes = log()
    episodes[4]["thoughts"][1:4] = ["hmm", None, "a: b: look at the red cup"]
    model_spec = open_run(train(tmp_path, episodes)).metadata.model_spec
    assert model_spec["clauses"] == 2
    assert model_spec["actor_sees_all"] and not model_spec["infers_labels"]


@pytest.mark.parametrize("stray", [["hmm"], ["hmm", "oops"], ["hmm"] * 5])
def test_stray_thoughts_are_not_enough(stray, tmp_path):
    episodes = [{**episode, "thoughts": [None] * 5} for episode in log()]
    episodes[4]["thoughts"][: len(stray)] = stray
    with pytest.raises(UserError, match=r"no thoughts but 'hmm'.*--method bc"):
        train(tmp_path, episodes)


def test_one_labelled_episode_in_a_hundred_gives_all_its_words(tmp_path):
    episodes = log(1) + [{**episode, "thoughts": [None] * 5} for episode in log(99)]
    assert {" tidy", " reach", " lift"} <= set(open_run(train(tmp_path, episodes)).model.spec.words)


def test_a_word_of_one_episode_stays_out_of_the_model(tmp_path):
    episodes = log()
    episodes[4]["observations"]["note"] = ["the password is swordfish"] * 5
    episodes[7]["thoughts"][2:] = ["tidy: type xyzzy", "plugh: lift", "tidy: plugh"]
    run = train(tmp_path, episodes)
    expected = {"look", "at", "the", "red", "cup", "tidy", "reach", "lift"}
    assert {word.strip() for word in open_run(run).model.spec.words} == expected
    stored = (run / "model.safetensors").read_bytes()
    assert b"swordfish" not in stored and b"xyzzy" not in stored


def test_a_detour_is_imitated_only_with_its_thought(maze_run, maze_data):
    model, silent = open_run(maze_run).model, open_run("babyai-boss-bc").model
    episode = next(e for e in thinkaloud.open_dataset(maze_data) if Origin.DETOUR in e.origins)
    taught, detour = (episode.origins == each for each in (Origin.TEACHER, Origin.DETOUR))
    assert (model.frames_of(episode).imitated == (taught | detour)).all()
    assert (silent.frames_of(episode).imitated == taught).all()


@pytest.mark.parametrize("frames", [(), (2,)])
def test_a_picture_is_the_same_in_any_layout_and_range(frames):
    pixels = np.random.default_rng(0).integers(256, size=(4, *frames, 12, 16, 3), dtype=np.uint8)
    floats = np.moveaxis(pixels, -1, -3) / 127.5 - 1
    encoded = []
    for values, bounds in ((pixels, {}), (floats, {"low": (-1.0,), "high": (1.0,)})):
        torch.manual_seed(0)
        field = Field("camera", Kind.IMAGE, values.shape[1:], values.dtype.name, **bounds)
        encoder = ImageEncoder(field, None, 8)
        encoded.append(encoder(encoder.collate(values)))
    torch.testing.assert_close(*encoded)
