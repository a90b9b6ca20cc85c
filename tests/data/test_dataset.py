"""The stored format: nothing is lost, and nothing damaged is read."""

import errno
import json
import os
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from thinkaloud import UserError, open_dataset, write_dataset
from thinkaloud.core.task import TaskSpec
from thinkaloud.data import dataset as dataset_module

FORMAT_1 = Path(__file__).parent / "format-1"


@pytest.fixture
def stored(varied):
    spaces, episodes = varied
    return write_dataset("data", episodes, spaces)


@pytest.mark.parametrize("episodes_per_shard", [1, 100])
def test_episodes_come_back_exactly(varied, contents, monkeypatch, episodes_per_shard):
    monkeypatch.setattr(dataset_module, "SHARD_EPISODES", episodes_per_shard)
    spaces, episodes = varied
    dataset = write_dataset("data", episodes, spaces, TaskSpec("mine:make", {"size": 3}))
    assert contents(dataset) == contents(episodes)
    assert (dataset.spaces, dataset.task) == (spaces, TaskSpec("mine:make", {"size": 3}))
    assert (len(dataset), dataset.steps, dataset.labelled_steps, dataset.failed) == (4, 9, 6, 1)


def test_a_dataset_of_format_1_still_opens(varied, contents):
    """Never write this folder again: it stands for the datasets that users have."""
    spaces, episodes = varied
    dataset = open_dataset(FORMAT_1)
    assert dataset.spaces == spaces
    assert contents(dataset) == contents(episodes)


def test_distinct_texts_are_of_one_column_only(stored):
    assert stored.distinct_texts("observations.order.before") == {"12"}
    assert "12" not in stored.distinct_texts("observations.order")
    assert stored.distinct_texts("stacks") == {"a", "a > b(1)@2"}
    assert stored.distinct_texts("observations") == set()


def test_a_truncated_or_missing_shard_is_named(stored):
    file = stored.path / stored.shards[0].file
    file.write_bytes(file.read_bytes()[:-10])
    with pytest.raises(UserError, match=f"{file.name} is missing or damaged"):
        open_dataset("data")
    file.unlink()
    with pytest.raises(UserError, match=f"{file.name} is missing or damaged"):
        open_dataset("data")


@pytest.mark.parametrize("position", [30, -300], ids=["in the data", "in the footer"])
def test_one_flipped_bit_is_noticed(stored, position):
    file = stored.path / stored.shards[0].file
    content = bytearray(file.read_bytes())
    content[position] ^= 1
    file.write_bytes(content)
    with pytest.raises(UserError, match=f"{file.name} is damaged"):
        list(open_dataset("data"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: {"format_version": 3}, "has format 3.*Upgrade"),
        (lambda manifest: [], "manifest.json is damaged"),
        (lambda manifest: {**manifest, "spaces": {}}, "manifest.json is damaged"),
        (
            lambda m: {**m, "shards": [{**m["shards"][0], "file": "../data/part-00000.parquet"}]},
            "missing or damaged",
        ),
    ],
)
def test_a_newer_or_damaged_manifest_is_refused(stored, change, message):
    manifest = stored.path / "manifest.json"
    manifest.write_text(json.dumps(change(json.loads(manifest.read_text()))))
    with pytest.raises(UserError, match=message):
        open_dataset("data")


def test_a_failed_write_leaves_nothing(varied, monkeypatch):
    monkeypatch.setattr(dataset_module, "SHARD_EPISODES", 1)
    spaces, episodes = varied

    def interrupted():
        yield from episodes
        assert not Path("data").exists()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_dataset("data", interrupted(), spaces)
    assert list(Path().iterdir()) == []


def test_a_full_disk_is_one_message_and_harms_nothing(stored, varied, contents, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match=r"copy can't be written.*No space left"):
        write_dataset("copy", stored, stored.spaces)
    assert list(Path().iterdir()) == [Path("data")]
    assert contents(open_dataset("data")) == contents(varied[1])


def test_a_second_writer_is_refused_and_the_first_finishes(varied):
    spaces, episodes = varied

    def contested():
        yield episodes[0]
        with pytest.raises(UserError, match="Another process is writing data"):
            write_dataset("data", episodes, spaces)
        yield episodes[1]

    assert len(write_dataset("data", contested(), spaces)) == 2


def test_nothing_is_overwritten(stored, varied):
    with pytest.raises(UserError, match="already exists"):
        write_dataset("data", varied[1][:1], stored.spaces)
    assert len(open_dataset("data")) == 4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": np.array([[0, 0], [0, 3]])}, "action is out of range at 3"),
        ({"actions": np.zeros((2, 2))}, "action holds float64"),
        ({"actions": np.zeros((5, 2), int)}, r"5 actions but \[3\] observations"),
        ({"rewards": np.zeros(3)}, "2 actions but 3 rewards"),
        ({"observations": {}}, "it observes"),
    ],
)
def test_an_episode_that_does_not_fit_is_named(varied, changes, message):
    spaces, episodes = varied
    with pytest.raises(UserError, match=f"Episode 3: .*{message}"):
        write_dataset("data", [*episodes[:3], replace(episodes[3], **changes)], spaces)


def test_notes_that_would_come_back_changed_are_refused(varied):
    spaces, (first, *_, last) = varied
    wider = replace(last, notes={"probabilities": np.zeros((2, 4))})
    with pytest.raises(UserError, match=r"notes\.probabilities can't be stored"):
        write_dataset("data", [first, wider], spaces)


def test_an_empty_folder_is_taken_where_nothing_can_be_renamed_onto_one(varied, monkeypatch):
    def replace_as_windows_does(source, target):
        if target.is_dir():
            raise PermissionError("Access is denied")
        source.rename(target)

    Path("data").mkdir()
    monkeypatch.setattr(Path, "replace", replace_as_windows_does)
    spaces, episodes = varied
    assert len(write_dataset("data", episodes, spaces)) == len(episodes)


def test_written_arrays_are_not_kept_in_memory(varied, monkeypatch):
    monkeypatch.setattr("thinkaloud.data.shards.PART_BYTES", 16)
    spaces, (episode, *_) = varied
    frames = episode.observations["camera"].copy()
    kept = weakref.ref(frames)
    seen = episode.observations | {"camera": frames}
    write_dataset("data", [replace(episode, observations=seen)], spaces)
    del frames, seen
    assert kept() is None
