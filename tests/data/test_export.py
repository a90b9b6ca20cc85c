"""The round trip through a step table."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import thinkaloud
from thinkaloud import Origin, UserError, export, open_dataset, write_dataset
from thinkaloud.core.task import TaskSpec
from thinkaloud.data import dataset as dataset_module
from thinkaloud.importing.tables import writer

FORMATS = ["csv", "tsv", "jsonl", "parquet"]


def round_trip(data, file):
    export(data, file)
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
    export(imported("episode,n,action,thought\n4,3,up,go").path, "out.jsonl")
    row = '{"episode": 4, "step": 0, "n": 3, "action": "up", "thought": "go"}\n'
    assert Path("out.jsonl").read_text() == row


def test_a_vector_comes_back_without_the_description(imported):
    first = imported('episode,observation,action\n0,"[0.5, 1]",1.0\n0,"[2, 3]",-1.0')
    export(first.path, "out.csv")
    text = Path("out.csv").read_text()
    assert '"observation[0]","observation[1]"' in text
    assert imported(text, "alone.csv").spaces == first.spaces


def test_an_export_can_be_edited(imported, refused):
    export(imported("episode,x,action,thought\n0,1,0,a\n0,2,1,").path, "out.csv")
    text = Path("out.csv").read_text()
    (episode,) = imported(text.replace('""', "added"), "out.csv")
    assert (episode.thoughts[1], episode.origins[1]) == ("added", Origin.TEACHER)
    message = refused(text.replace(',1,""', ',2,""'), "out.csv")
    assert "line 3 (episode 0, step 1), column action: action is out of range at 2" in message


def test_no_file_is_overwritten(imported):
    dataset = imported("episode,x,action\n0,1,0")
    with pytest.raises(UserError, match=r"steps\.csv already exists"):
        export(dataset.path, "steps.csv")
    assert Path("steps.csv").read_text() == "episode,x,action\n0,1,0"


def test_of_two_exports_to_one_file_only_one_succeeds(imported, monkeypatch):
    first, second = (imported(f"episode,x,action\n0,{x},0") for x in (1, 2))
    write = writer.write_text

    def write_beside_a_rival(*arguments):
        monkeypatch.setattr(writer, "write_text", write)
        with pytest.raises(UserError, match="Another process is writing"):
            export(second.path, "out.jsonl")
        write(*arguments)

    monkeypatch.setattr(writer, "write_text", write_beside_a_rival)
    export(first.path, "out.jsonl")
    assert '"x": 1' in Path("out.jsonl").read_text()


@pytest.mark.parametrize("suffix", FORMATS)
def test_spans_are_read_back_as_labels(imported, suffix):
    steps = ["a,10,0.0", "a,20,0.1", "a,30,0.2", "a,40,0.3", "b,0,5.0", "007,3,0.0", "007,4,0.5"]
    thoughts = ["reach", "reach", "", "=grasp", "", "lift", "reach"]
    rows = [f"{step},1,0" for step in steps]
    header = "episode,step,time,x,action"
    lines = (f"{row},{thought}" for row, thought in zip(rows, thoughts, strict=True))
    first = imported("\n".join([f"{header},thought", *lines]))
    export(first.path, f"spans.{suffix}", spans=True)
    second = imported("\n".join([header, *rows]), labels=f"spans.{suffix}")
    for one, other in zip(first, second, strict=True):
        assert np.array_equal(one.thoughts, other.thoughts)


def test_spans_say_what_was_inferred_and_how_surely(imported):
    dataset = imported("episode,time,x,action,thought\n0,0,1,0,a\n0,0.1,1,0,b\n0,0.2,1,0,b")
    (episode,) = dataset
    origins = np.array([Origin.TEACHER, Origin.INFERRED, Origin.INFERRED], np.uint8)
    notes = episode.notes | {"confidence": np.array([1, 0.5, 0.7], np.float32)}
    episodes = [replace(episode, origins=origins, notes=notes, id=None)]
    write_dataset("labelled", episodes, dataset.spaces)
    export("labelled", "spans.csv", spans=True)
    assert Path("spans.csv").read_text().replace('"', "").splitlines() == [
        "episode,start_step,end_step,start_time,end_time,thought,inferred,confidence",
        "0,0,0,0.0,0.1,a,False,",
        "0,1,2,0.1,0.3,b,True,0.6",
    ]


def test_spans_need_reasoning(imported):
    with pytest.raises(UserError, match="no thoughts or stacks"):
        export(imported("episode,x,action\n0,1,0").path, "spans.csv", spans=True)
