"""Step tables: what they mean, however they were saved, and how faults are reported."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import thinkaloud
from thinkaloud import Origin
from thinkaloud.cli import main
from thinkaloud.core.spaces import Kind
from thinkaloud.data import dataset as dataset_module
from thinkaloud.importing.tables import readers, table

CLEAN = """\
episode,step,x,colour,action,reward,thought
1,0,1.25,red,left,0,"go to the café, now"
1,1,-2.5,blue,right,1,
2,0,3.5,red,left,0.5,turn
"""
LINES = CLEAN.splitlines()
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",").replace("é;", "é,")
SAVED_OTHERWISE = {
    "semicolons and decimal commas": SEMICOLONS,
    "tabs and decimal commas": SEMICOLONS.replace(";", "\t"),
    "a byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "capital headers": CLEAN.replace("episode,step", "Episode ,STEP").replace("action", "Action"),
    "other names": CLEAN.replace("episode", "Episode ID").replace("thought", "reasoning"),
    "a title": 'Episode, "log\n\nsep=,\n' + CLEAN,
    "a row of group names": "Episode,,Seen,,Action,,\n" + CLEAN,
    "empty rows": "\n  \n,,,,,,\n".join([*LINES, ""]),
    "an empty column": CLEAN.replace("\n", ",\n"),
    "spaces after separators": CLEAN.replace(",", ", ").replace(",  ", ", "),
    "no separator before an empty thought": CLEAN.replace("1,\n", "1\n"),
    "interleaved and out of order": "\n".join(LINES[at] for at in (0, 2, 3, 1)),
    "two files joined": "\n".join(LINES[at] for at in (0, 1, 2, 0, 3)),
    "pandas' index": "\n".join(f"{at or ''},{line}" for at, line in enumerate(LINES)),
    "R's missing value": CLEAN.replace("1,\n", "1,NA\n"),
    "an id as a fraction": CLEAN.replace("\n1,1,", "\n1.0,1.0,"),
    "accents apart, and no-break spaces": CLEAN.replace("the café", "the\xa0cafe\u0301"),
    "exponents and a typographic minus": CLEAN.replace("1.25", "125e-2").replace("-2.", "\u22122."),
}


def test_a_clean_table(imported):
    dataset = imported(CLEAN)
    first, second = dataset
    assert dataset.spaces.decode(first.observations, 1) == {"x": -2.5, "colour": "blue"}
    assert [dataset.spaces.action.decode(each) for each in first.actions] == ["left", "right"]
    assert first.thoughts.tolist() == ["go to the café, now", None]
    assert first.origins.tolist() == [Origin.TEACHER, Origin.NONE]
    assert (second.id, len(second), second.total_reward) == ("2", 1, 0.5)


@pytest.mark.parametrize("text", SAVED_OTHERWISE.values(), ids=SAVED_OTHERWISE)
def test_however_it_was_saved_it_means_the_same(imported, contents, text):
    clean, other = imported(CLEAN), imported(text, "Steps [1].CSV")
    assert other.spaces == clean.spaces
    assert contents(other) == contents(clean)


def test_every_format_and_a_named_encoding_mean_the_same(imported, contents):
    clean = contents(imported(CLEAN))
    typed = pyarrow.csv.read_csv("steps.csv")
    pq.write_table(typed.set_column(3, "colour", typed["colour"].dictionary_encode()), "t.parquet")
    records = typed.to_pylist()
    del records[1]["thought"]
    records[2] = {key: str(value) for key, value in records[2].items()}
    assert contents(imported("\n".join(map(json.dumps, records)), "steps.jsonl")) == clean
    assert contents(imported(Path("t.parquet").read_bytes(), "steps.parquet")) == clean
    assert contents(imported(CLEAN.encode("utf-16"), encoding="utf-16")) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-2.5", "inf", "steps.csv, line 3 (episode 1, step 1), column x: 'inf' isn't"),
        ("-2.5", "#DIV/0!", "line 3 (episode 1, step 1), column x: '#DIV/0!'"),
        ("turn", "1.5 " * 10_001, "steps.csv, episode 2, step 0, thought: Texts are limited"),
        ("blue", "a " * 10_001, "steps.csv, episode 1, step 1, colour: Texts are limited"),
        ("-2.5", '"1,234.5"', "line 3 (episode 1, step 1), column x: '1,234.5'"),
        ("-2.5", '"1,234"', "line 3 (episode 1, step 1), column x: '1,234' has a comma"),
        ("right", "Left", "line 3 (episode 1, step 1), column action: 'Left' is nearly 'left'"),
        ("right", "nan", "line 3 (episode 1, step 1), column action: 'nan' isn't an action"),
        ("left,0,", ",0,", "line 2 (episode 1, step 0), column action: it is empty"),
        ("\n2,0", "\n1,0", "line 4 (episode 1, step 0), column step: the episode has this step"),
        ("\n2,0", "\n,0", "line 4 (step 0), column episode: it is empty"),
        (",0.5,", ",high,", "line 4 (episode 2, step 0), column reward: 'high'"),
        ("turn", "turn, then stop", "line 4 has 8 cells"),
        ("3.5,red,left,0.5,turn", "3.", "line 4 has 3 cells"),
        ('now"', "now", "line 2: a quotation mark"),
        ("turn", "x" * 100_001, "line 4 (episode 2, step 0), column thought: it has 100,001"),
        ("action", "key", "has no action column, only episode, step, x, colour, key"),
        ("colour", "x", "line 1: two columns are called 'x'"),
        ("colour", "Action", "Action and action could each be the action"),
        ("colour", "", "a column has values but no name"),
        ("red", "frames/0.npy", "column colour: it names files"),
        (CLEAN, "", "steps.csv is empty"),
        (CLEAN, LINES[0], "steps.csv has no rows"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_placed_and_leaves_nothing(refused, old, new, message):
    assert message in refused(CLEAN.replace(old, new))


def test_lines_are_counted_as_an_editor_counts_them(refused):
    text = "A title\n\n" + CLEAN.replace("café, now", "café\nnow").replace("3.5", "?")
    assert "line 7 (episode 2" in refused(text)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN.encode("cp1252"), "steps.csv", "--encoding cp1252"),
        (b"PK", "steps.xlsx", "must end in .csv, .tsv, .jsonl or .parquet"),
        (b"PAR1 and no more", "steps.parquet", "can't be read as Parquet"),
        ('{"episode": 1}\n\n{"episode": ', "steps.jsonl", "steps.jsonl, line 3"),
        ("[" * 100_000, "steps.jsonl", "steps.jsonl, line 1"),
        ("episode,x,action,stack\n1,0,0,a > > b", "steps.csv", "line 2 (episode 1), column stack"),
        ("episode,x,action\n1,[1 2],0\n1,[1 2 3],0", "steps.csv", "line 3 (episode 1), column x"),
        ("episode,x,action\n1,[1 2 ... 9],0", "steps.csv", "isn't a whole array"),
        ('episode,x,action\n1,"1,234",0', "steps.csv", "--decimal-comma"),
        ("episode;x;y;action\n1;1.234;0,5;0", "steps.csv", "has a point, but"),
        ("episode,time,x,action\n1,5,0,0\n1,4,0,0", "steps.csv", "column time: the time goes back"),
        ('episode,x,action\n1,0,"[1, null]"', "steps.csv", "line 2 (episode 1), column action"),
        ("episode,action\n1,0", "steps.csv", "no column of observations"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_other_bad_files(refused, content, name, message):
    assert message in refused(content, name)


def test_the_options_that_messages_suggest_settle_the_doubt(imported):
    (episode,) = imported('episode,x,action\n1,"1,234",0', decimal_comma=True)
    assert episode.observations["x"].tolist() == [1.234]
    backwards = "episode,time,x,action\n1,0:05,1,a\n1,0:04,2,A"
    kinds = {"action": "category"}
    (episode,) = imported(backwards, rename={"time": "step"}, kinds=kinds)
    assert episode.observations["x"].tolist() == [2, 1]
    (episode,) = imported(backwards, kinds={**kinds, "time": "note"})
    assert (episode.observations["x"].tolist(), episode.actions.tolist()) == ([1, 2], [1, 0])


@pytest.mark.parametrize(
    ("values", "kind", "shape"),
    [
        ([1, 7], Kind.NUMBER, ()),
        ([True, False], Kind.CATEGORY, ()),
        (["key", None], Kind.CATEGORY, ()),
        (["red key", "ball"], Kind.TEXT, ()),
        (["请把红色的钥匙拿到门口", "开门"], Kind.TEXT, ()),
        (["[1] go left", "[2] stop"], Kind.TEXT, ()),
        ([[1, 2], [3, 4.5]], Kind.NUMBER, (2,)),
        (["[ 1.  -2.5e-01]", "(3, 4)"], Kind.NUMBER, (2,)),
        ([[[0, 1]], [[5, 1]]], Kind.GRID, (1, 2)),
        ([[[0, 200]], [[5, 1]]], Kind.IMAGE, (1, 2)),
        ([[[0.0, 1.0]], [[1.0, 1.0]]], Kind.NUMBER, (1, 2)),
        ([[["#", "."]], [["@", "#"]]], Kind.CATEGORY, (1, 2)),
        ([2**62 + 1, 5], Kind.NUMBER, ()),
    ],
)
def test_observations_are_inferred_and_stored_as_they_are(imported, values, kind, shape):
    lines = (json.dumps({"episode": 0, "x": value, "action": 0}) for value in values)
    dataset = imported("\n".join(lines), "steps.jsonl")
    (field,), (episode,) = dataset.spaces.observation, dataset
    assert (field.kind, field.shape) == (kind, shape)
    expected = {"[ 1.  -2.5e-01]": [1, -0.25], "(3, 4)": [3, 4], "None": ""}
    for value, stored in zip(values, episode.observations["x"], strict=True):
        assert np.asarray(field.decode(stored)).tolist() == expected.get(str(value), value)


@pytest.mark.parametrize(
    ("header", "cells", "kind", "answer"),
    [
        ("action", ["-1", "5"], Kind.CATEGORY, 5),
        ("action", ["-1.0", "1.0"], Kind.NUMBER, 1.0),
        ("action", ["0.0", "1.0", ""], Kind.CATEGORY, 1),
        ("action", ["-1.0", "1.0", ""], Kind.NUMBER, 1.0),
        ("action", ['"[0.0, 1.0]"', '"[1.0, 0.0]"', ""], Kind.NUMBER, [1.0, 0.0]),
        ("action", ['"[0, 2]"', '"[1, 4]"'], Kind.CATEGORY, [1, 4]),
        ("action[1],action[0]", ["0,0.5", "1,0.25"], Kind.NUMBER, [0.25, 1]),
        ("action.arm,action.grip", ["up,0", "down,1"], Kind.CATEGORY, {"arm": "down", "grip": 1}),
        ("action_x,action_y", ["0,0.5", "1,2"], Kind.NUMBER, {"action_x": 1, "action_y": 2}),
    ],
)
def test_actions_are_inferred_and_answered_in_the_files_terms(
    imported, header, cells, kind, answer
):
    dataset = imported("\n".join([f"episode,x,{header}", *(f"0,0,{cell}" for cell in cells)]))
    (episode,), action = dataset, dataset.spaces.action
    assert action.kind is kind
    assert np.asarray(action.decode(episode.actions[1])).tolist() == answer


def test_a_final_row_is_the_final_observation_and_nothing_is_lost(imported):
    (episode,) = imported("episode,x,action,reward,thought\n0,1,4,,go\n0,2,5,1,\n0,3,,2,there")
    assert episode.observations["x"].tolist() == [1, 2, 3]
    assert (len(episode), episode.rewards.tolist()) == (2, [0, 3])
    assert episode.notes["spare_thought"].tolist() == [None, None, "there"]


def test_what_follows_the_action_is_kept_from_the_agent(imported):
    text = (
        "episode,x,next_door,action,action_name,info.lives,next_x,Done\n"
        "0,1,4,0,up,3,2,False\n0,2,4,1,down,2,3,True"
    )
    (episode,) = imported(text)
    assert set(episode.observations) == {"x", "next_door"}
    assert episode.notes["Done"].tolist() == [False, True]
    (episode,) = imported(text, kinds={"done": "category"})
    assert "Done" in episode.observations


def test_counters_and_end_flags_are_notes_unless_they_hold_readings(imported, contents):
    text = "episode,index,x,action,timeouts,is_last,Discount\n0,7,5,0,0,false,1\n0,8,5,1,1,true,0"
    (episode,) = imported(text)
    assert (set(episode.observations), episode.notes["index"].tolist()) == ({"x"}, [7, 8])
    assert set(next(iter(imported(text, kinds={"index": "number"}))).observations) == {"index", "x"}
    (episode,) = imported("episode,thumb,index,timeouts,action\n0,0.5,0.25,3,0")
    assert set(episode.observations) == {"thumb", "index", "timeouts"}


@pytest.mark.parametrize("permutation", [[1, 0, 2], [2, 0, 1]])
def test_a_tensors_axes_are_in_its_own_order(imported, permutation):
    stored = np.arange(24.0).reshape(1, 2, 3, 4)
    kind = pa.fixed_shape_tensor(pa.float64(), (2, 3, 4), permutation=permutation)
    cells = pa.ExtensionArray.from_storage(kind, pa.array([stored.ravel()], kind.storage_type))
    pq.write_table(pa.table({"episode": [0], "x": cells, "action": [0]}), "t.parquet")
    (episode,) = imported(Path("t.parquet").read_bytes(), "steps.parquet")
    assert np.array_equal(episode.observations["x"][0], stored[0].transpose(permutation))


def test_bytes_that_are_no_text_are_refused(refused):
    pq.write_table(pa.table({"episode": [b"\xff"], "x": [0], "action": [0]}), "t.parquet")
    assert "column episode: Invalid UTF8" in refused(Path("t.parquet").read_bytes(), "t.parquet")


def test_thoughts_hold_or_shift_only_when_asked_and_never_across_episodes(imported):
    text = "episode,x,action,thought\n0,0,0,\n0,0,0,a\n0,0,0,\n1,0,0,\n1,0,0,b"

    def thoughts(**options):
        return [episode.thoughts.tolist() for episode in imported(text, **options)]

    assert thoughts() == [[None, "a", None], [None, "b"]]
    assert thoughts(hold=True) == [[None, "a", "a"], [None, "b"]]
    assert thoughts(thought_offset=1) == [["a", None, None], ["b", None]]


def test_the_command_says_what_it_inferred_and_takes_overrides(capsys):
    Path("log.csv").write_text("Trial,room,who,key\n7,3,ann,w\n7,12,ann,s\n")
    options = "--rename trial=episode key=action --drop who --kinds room=category"
    main(["import", "log.csv", "--out", "data", "--json", *options.split()])
    result = json.loads(capsys.readouterr().out)
    assert (result["episodes"], result["steps"], result["labelled_steps"]) == (1, 2, 0)
    assert result["details"]["columns"] == {
        "Trial": "episode",
        "room": "observation, category of 2 values: 3, 12",
        "who": "dropped",
        "key": "action, category of 2 values: 's', 'w'",
    }


@pytest.fixture
def small_batches(monkeypatch):
    for module in (readers, table):
        monkeypatch.setattr(module, "BATCH_ROWS", 64)
        monkeypatch.setattr(module, "BATCH_BYTES", 8000)


@pytest.mark.parametrize("lengths", [[64, 64, 1, 300, 63, 8], [1] * 200])
def test_episodes_and_types_carry_across_batches(imported, small_batches, lengths):
    ids = np.repeat(np.arange(len(lengths)), lengths).tolist()
    records = [{"episode": each, "x": at, "action": "a"} for at, each in enumerate(ids)]
    records[-1] |= {"x": 0.5, "action": "b", "thought": "late"}
    lines = ["episode,x,action,thought", *(",".join(map(str, r.values())) for r in records)]
    for name, text in (("a.csv", lines), ("a.jsonl", map(json.dumps, records))):
        episodes = list(imported("\n".join(text), name))
        assert list(map(len, episodes)) == lengths
        seen = np.concatenate([episode.observations["x"] for episode in episodes])
        assert seen.tolist() == [record["x"] for record in records]
        assert (episodes[-1].actions[-1], episodes[-1].thoughts[-1]) == (1, "late")


def test_memory_does_not_grow_with_contiguous_rows(monkeypatch):
    for module in (readers, table):
        monkeypatch.setattr(module, "BATCH_ROWS", 2000)
    monkeypatch.setattr(dataset_module, "SHARD_BYTES", 50_000)

    def peak(rows):
        count = np.arange(rows)
        columns = {"episode": count // 100, "x": count / 7, "action": count % 2}
        pyarrow.csv.write_csv(pa.table(columns), "steps.csv")
        tracemalloc.start()
        thinkaloud.import_data("steps.csv", f"data{rows}")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(100)  # so that modules are loaded
    assert peak(60_000) < 1.3 * peak(10_000)


@pytest.mark.parametrize("observations", [2, 3], ids=["T", "T + 1"])
def test_an_array_of_floats_is_a_continuous_action_even_if_they_are_whole(observations):
    episode = {"observations": np.zeros(observations), "actions": np.array([0.0, 1.0])}
    assert thinkaloud.from_arrays([episode], "data").spaces.action.kind is Kind.NUMBER
