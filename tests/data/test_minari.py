"""Datasets that Minari wrote."""

import json
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import thinkaloud
from thinkaloud import Outcome, UserError, open_dataset
from thinkaloud.tasks import choose_task

minari = pytest.importorskip("minari")


@pytest.fixture(params=["hdf5", "arrow"])
def real(request, outside):
    return outside / f"minari/gotolocal/bot-{request.param}-v0"


def test_a_babyai_dataset_has_the_tasks_fields_and_each_thought_by_its_action(real):
    summary = thinkaloud.import_data(real, "data")
    assert (summary.episodes, summary.steps, summary.labelled_steps) == (30, 138, 94)
    dataset = open_dataset("data")
    assert dataset.spaces == choose_task("babyai:GoToLocal").spaces
    assert dataset.task.name == "BabyAI-GoToLocal-v0"
    for ours, theirs in zip(dataset, minari.MinariDataset(real / "data"), strict=True):
        said = [t.decode() if isinstance(t, bytes) else t for t in theirs.infos["thought"][1:]]
        thoughts = [None] * len(ours) if ours.thoughts is None else ours.thoughts.tolist()
        assert thoughts == [text or None for text in said]
        assert np.array_equal(ours.observations["image"], theirs.observations["image"])
        assert np.array_equal(ours.actions, theirs.actions)
        assert ours.outcome is Outcome.SUCCESS


def test_a_damaged_one_is_refused(real):
    shutil.copytree(real, "copy", copy_function=shutil.copyfile)
    file = max(Path("copy").rglob("*.[ah]*"), key=lambda each: each.stat().st_size)
    file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(UserError, match="damaged"):
        thinkaloud.import_data("copy", "data")


@pytest.fixture(params=["hdf5", "arrow"])
def written(request):
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    spaces = gym.spaces
    seen = spaces.Tuple([spaces.Box(-9, 9, (2,)), spaces.Dict(time=spaces.Discrete(3, start=1))])
    storage = MinariStorage.new(
        Path("m").resolve(), seen, spaces.Box(-1, 1, (1,)), data_format=request.param
    )
    episode = EpisodeBuffer(
        seed=2**63 + 1,
        observations=(np.ones((3, 2), np.float32), {"time": np.array([1, 2, 3])}),
        actions=np.array([[0.5], [1]], np.float32),
        rewards=[0.0, 1.0],
        terminations=[False, False],
        truncations=[False, True],
        infos={"thought": ["a", "b", "c"], "heat": np.ones((3, 2))},
    )
    storage.update_episodes([episode])
    return Path("m")


def test_where_the_alignment_is_in_doubt_it_must_be_given(written):
    with pytest.raises(UserError, match="--thought-offset 0 or --thought-offset 1"):
        thinkaloud.import_data(written, "data")
    for offset, thoughts in enumerate([["a", "b"], ["b", "c"]]):
        thinkaloud.import_data(written, f"data{offset}", thought_offset=offset)
        (episode,) = dataset = open_dataset(f"data{offset}")
        assert episode.thoughts.tolist() == thoughts
    assert (episode.seed, episode.truncated) == (2**63 + 1, True)
    assert episode.notes["heat"].shape == (3, 2)
    assert dataset.spaces.decode(episode.observations, 2)[1] == {"time": 3}


def test_one_without_spaces_never_builds_the_environment_that_it_names():
    Path("planted.py").write_text("")
    sys.path.insert(0, str(Path.cwd()))
    spec = gym.envs.registration.EnvSpec("Planted-v0", "planted:Env").to_json()
    Path("metadata.json").write_text(json.dumps({"data_format": "hdf5", "env_spec": spec}))
    with pytest.raises(UserError, match="doesn't store its spaces"):
        thinkaloud.import_data(".", "data")
    assert "planted" not in sys.modules


def test_minigrids_whole_grid_is_symbols_without_its_mission():
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage
    from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper

    plain = gym.make("MiniGrid-Empty-8x8-v0")
    env = ImgObsWrapper(FullyObsWrapper(plain))
    seen = np.stack([env.reset(seed=0)[0], env.step(0)[0]])
    spaces = env.observation_space, env.action_space
    storage = MinariStorage.new(Path("m").resolve(), *spaces, plain.spec, data_format="arrow")
    ends = {"terminations": [False], "truncations": [True]}
    storage.update_episodes([EpisodeBuffer(observations=seen, actions=[0], rewards=[0.0], **ends)])
    thinkaloud.import_data("m", "data")
    (episode,) = dataset = open_dataset("data")
    assert dataset.spaces.observation[0].sizes == (11, 6, 4)
    assert np.array_equal(episode.observations["observation"], seen)
    assert episode.outcome is Outcome.FAILURE
