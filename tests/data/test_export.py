"""The round trip through a step table."""

import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import thinkaloud
from thinkaloud import Origin, UserError, open_dataset, write_dataset
from thinkaloud.core.task import TaskSpec
from thinkaloud.data import dataset as dataset_module
from thinkaloud.importing.tables import writer

FORMATS = ["csv", "tsv", "jsonl", "parquet"]


def round_trip(data, file):
    thinkaloud.export(data, file)
    thinkaloud.import_data(file, f"{file}.data")
    return open_dataset(f"{file}.data")


@pytest.mark.parametrize("episodes_per_shard", [1, 100])
@pytest.mark.parametrize("suffix", FORMATS)
def test_nothing_is_lost(varied, contents, monkeypatch, suffix, episodes_per_shard):
    monkeypatch.setattr(dataset_module, "SHARD_EPISODES", episodes_per_shard)
    spaces, episodes = varied
    first = write_dataset(
        "data", episodes, spaces, TaskSpec("mine:make", {"size": 3}), {"by": "me"}
    )
    second = round_trip("data", f"steps.{suffix}")
    assert (second.spaces, second.task, second.source) == (first.spaces, first.task, first.source)
    assert contents(second) == contents(first)


@pytest.mark.parametrize("suffix", FORMATS)
def test_an_imported_table_comes_back_too(imported, contents, suffix):
    first = imported(
        "Trial,step,timestamp,n,pos[0],pos[1],on,steer,gas,done,thought\n"
        "r1,1,2024-03-01T10:00:00,3,0.5,1,TRUE,1.0,0.5,False,go\n"
        "r1,3,2024-03-01T10:00:01,4,0.5,2,FALSE,,,True,there\n",
        rename={"trial": "episode", "steer": "action.steer", "gas": "action.gas", "n": "count"},
    )
    second = round_trip(first.path, f"out.{suffix}")
    assert second.spaces == first.spaces
    assert contents(second) == contents(first)


@settings(max_examples=25, deadline=None, database=None)
@given(
    st.lists(st.text("'\"=-+@ \t\r\n,;a\x00é", min_size=1, max_size=4), min_size=30, max_size=30)
)
def test_any_thought_survives_csv_and_none_is_a_formula(tmp_path_factory, thoughts):
    folder = tmp_path_factory.mktemp("fuzz")
    dataset = open_dataset(Path(__file__).parent / "format-1")
    template = list(dataset)[2]
    episodes = [
        thinkaloud.Episode(template.observations, template.actions, thoughts=texts)
        for texts in np.array(thoughts, object)[:, None]
    ]
    write_dataset(folder / "data", episodes, dataset.spaces)
    assert [each.thoughts[0] for each in round_trip(folder / "data", folder / "s.csv")] == thoughts
    with (folder / "s.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    for text in [*header, *(row[header.index("thought")] for row in rows)]:
        assert not text.lstrip(" \n").startswith(("=", "+", "-", "@"))


def test_the_table_is_an_ordinary_one(imported):
    thinkaloud.export(imported("episode,n,action,thought\n4,3,up,go").path, "out.jsonl")
    row = '{"episode": 4, "step": 0, "n": 3, "action": "up", "thought": "go"}\n'
    assert Path("out.jsonl").read_text() == row


def test_a_vector_comes_back_without_the_description(imported):
    first = imported('episode,observation,action\n0,"[0.5, 1]",1.0\n0,"[2, 3]",-1.0')
    thinkaloud.export(first.path, "out.csv")
    text = Path("out.csv").read_text()
    assert '"observation[0]","observation[1]"' in text
    assert imported(text, "alone.csv").spaces == first.spaces


def test_an_export_can_be_edited(imported, refused):
    thinkaloud.export(imported("episode,x,action,thought\n0,1,0,a\n0,2,1,").path, "out.csv")
    text = Path("out.csv").read_text()
    (episode,) = imported(text.replace('""', "added"), "out.csv")
    assert (episode.thoughts[1], episode.origins[1]) == ("added", Origin.TEACHER)
    message = refused(text.replace(',1,""', ',2,""'), "out.csv")
    assert "line 3 (episode 0, step 1), column action: action is out of range at 2" in message


def test_no_file_is_overwritten(imported):
    dataset = imported("episode,x,action\n0,1,0")
    with pytest.raises(UserError, match=r"steps\.csv already exists"):
        thinkaloud.export(dataset.path, "steps.csv")
    assert Path("steps.csv").read_text() == "episode,x,action\n0,1,0"


def test_of_two_exports_to_one_file_only_one_succeeds(imported, monkeypatch):
    first, second = (imported(f"episode,x,action\n0,{x},0") for x in (1, 2))
    write = writer._write_text

    def write_beside_a_rival(*arguments):
        monkeypatch.setattr(writer, "_write_text", write)
        with pytest.raises(UserError, match="Another process is writing"):
            thinkaloud.export(second.path, "out.jsonl")
        write(*arguments)

    monkeypatch.setattr(writer, "_write_text", write_beside_a_rival)
    thinkaloud.export(first.path, "out.jsonl")
    assert '"x": 1' in Path("out.jsonl").read_text()
