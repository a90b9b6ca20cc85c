import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import zarr

import thinkaloud
from thinkaloud import UserError


def folder_of(files, **options):
    for name, text in files.items():
        Path("logs", name).parent.mkdir(parents=True, exist_ok=True)
        Path("logs", name).write_text(text)
    thinkaloud.import_data("logs", "data", **options)
    return thinkaloud.open_dataset("data")


def seen(dataset):
    return [(episode.id, episode.observations["x"].tolist()) for episode in dataset]


def test_a_file_without_ids_is_an_episode():
    files = {
        "run10.csv": "x;action;thought\n3,5;1;go\n",
        "run2.CSV": "action;x\n0;1\n1;2\n",
        "spans.csv": "episode,start_step,thought\nrun2,1,stop\n",
        **dict.fromkeys(("._run2.csv", ".old/run1.csv", "notes.txt", "metadata.json"), "{}"),
    }
    dataset = folder_of(files, labels="logs/spans.csv")
    assert seen(dataset) == [("run2", [1, 2]), ("run10", [3.5])]
    assert [each.thoughts.tolist() for each in dataset] == [[None, "stop"], ["go"]]


def test_files_of_one_name_go_by_their_folders_and_a_dataset_among_them_is_left_out():
    dataset = folder_of({"a/log.csv": "x,action\n1,0\n", "b/log.csv": "x,action\n2,1\n"})
    dataset.path.rename("logs/data")
    assert seen(folder_of({})) == [("a", [1]), ("b", [2])]


def test_an_episode_goes_on_in_another_file_by_its_steps():
    files = {f"{n}.csv": f"episode,step,x,action\n0,{1 - n},{n},0\n" for n in range(2)}
    assert seen(folder_of(files)) == [("0", [1, 0])]


@pytest.mark.parametrize("step", ["step", "y"])
def test_files_that_number_their_own_episodes_must_say_so(step):
    files = {f"day{n}.csv": f"trial,{step},x,action\n0,0,{n},0\n" for n in range(2)}
    with pytest.raises(UserError, match=r"day1.csv, line 2.*day0.csv too.*--ids-per-file"):
        folder_of(files, rename={"trial": "episode"})
    dataset = folder_of(files, rename={"trial": "episode"}, ids_per_file=True)
    assert seen(dataset) == [("day0/0", [0]), ("day1/0", [1])]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("b.csv", "x,action\n1,0\n", "b.csv has no column y"),
        ("b.csv", "x,y,action\n1,2,0\n1,high,0\n", r"b.csv, line 3 \(episode b\), column y"),
        ("b.csv", "version https://git-lfs.github.com/spec/v1\n", "b.csv is only a Git LFS"),
        ("b.jsonl", "{}", "b.jsonl are of two formats"),
    ],
)
def test_a_fault_names_its_file(name, text, message):
    with pytest.raises(UserError, match=message):
        folder_of({"a.csv": "x,y,action\n1,2,0\n", name: text})


def test_clocks_and_padding_flags_are_notes(imported):
    dataset = imported("episode,x,arm_timestamp,action_x,action_is_pad\na,1,0.25,0.5,false\n")
    assert [field.name for field in dataset.spaces.observation] == ["x"]
    assert dataset.spaces.action.parts == ("action_x",)
    assert set(next(iter(dataset)).notes) == {"arm_timestamp", "action_is_pad"}


def replay_buffer(version=2, ends=(3, 5), **others):
    group, count = zarr.open_group("buffer", mode="w", zarr_format=version), np.arange(5.0)
    arrays = {
        "x": count,
        "action": count[:, None] / 2,
        "timestamp": count[:, None],
        "obs/img": np.ones((5, 3, 192, 256), np.float32) * count.reshape(5, 1, 1, 1) * 8 / 255,
    }
    for name, values in (arrays | others).items():
        group.create_array(f"data/{name}", data=values, chunks=(2, *values.shape[1:]))
    group.create_array("meta/episode_ends", data=np.array(ends))
    return group


@pytest.mark.parametrize("version", [2, 3])
def test_a_replay_buffer_is_cut_at_its_ends(version, filmed, monkeypatch):
    monkeypatch.setattr("thinkaloud.importing.replay_buffers.BATCH_BYTES", 40)
    replay_buffer(version)
    thinkaloud.import_data("buffer", "data")
    dataset = thinkaloud.open_dataset("data")
    assert seen(dataset) == [("0", [0, 1, 2]), ("1", [3, 4])]
    assert {f.name: f.shape for f in dataset.spaces.observation} == {
        "x": (),
        "obs.img": (96, 128, 3),
    }
    assert filmed("data", "obs.img") == [[0, 1, 2], [3, 4]]
    assert list(dataset)[1].actions.tolist() == [[1.5], [2]]


@pytest.mark.filterwarnings("ignore:The Pickle codec")
def test_a_faulty_replay_buffer_is_refused():
    def refused(message):
        with pytest.raises(UserError, match=message):
            thinkaloud.import_data("buffer", "data")

    replay_buffer(y=np.ones(4))
    refused("y can't be read: it has 4 rows, and the episodes 5")
    replay_buffer(ends=(4, 3, 5))
    refused("episode_ends can't be read")
    replay_buffer(y=np.array(list("abcde"), "T"))  # zarr itself refuses it for numbers
    stored = Path("buffer/data/y/.zarray")
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"compressor": {"id": "pickle"}}))
    refused("y can't be read: it is pickled")
    del replay_buffer()["meta"]
    refused("it has no array meta/episode_ends")
    replay_buffer()
    Path("buffer/data/x/1").write_text("cut short")
    refused("x can't be read")


def test_push_t(outside):
    with tarfile.open(outside / "pusht/pusht_cchi_v7_replay.zarr.tar") as archive:
        archive.extractall()
    path = "pusht_cchi_v7_replay.zarr"
    thinkaloud.import_data(path, "data", drop=["img"])
    dataset, source = thinkaloud.open_dataset("data"), zarr.open_group(path, mode="r")
    assert np.array_equal(np.cumsum(list(map(len, dataset))), source["meta/episode_ends"][:])
    assert np.array_equal(np.concatenate([e.actions for e in dataset]), source["data/action"][:])
    for name in ("state", "keypoint"):
        stored = np.concatenate([episode.observations[name] for episode in dataset])
        assert np.array_equal(stored, source["data"][name][:])
