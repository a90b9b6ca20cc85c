"""A missing reading is held from the step before, in an import and in an agent."""

import json
from pathlib import Path

import numpy as np
import pytest

import thinkaloud
from thinkaloud import UserError

LOG = "episode,step,range,y,action\na,1,{0},0,0\na,0,1.5,0,0\na,2,4,0,0\nb,0,{0},0,0\nb,1,9,0,0"


@pytest.mark.parametrize("gap", ["", "NaN", "NA", "null"])
def test_the_last_reading_holds_and_the_median_comes_before_the_first(gap):
    Path("log.csv").write_text(LOG.format(gap))
    summary = thinkaloud.import_data("log.csv", "data")
    seen = [each.observations["range"].tolist() for each in thinkaloud.open_dataset("data")]
    assert seen == [[1.5, 1.5, 4], [4, 9]]
    assert summary.details["missing_readings"] == {
        "range": "2 missing, each held from the step before; the first is in episode a, step 1"
    }


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("v", ["[1 2]", "[nan 3]", "NA"]),
        ("v", ['"[1, 2]"', '"[null, 3]"', ""]),
        ("v[0],v[1]", ["1,2", ",3", "nan,"]),
    ],
)
def test_each_entry_of_a_vector_holds_by_itself(imported, header, cells):
    (episode,) = imported("\n".join([f"episode,{header},action", *(f"0,{c},0" for c in cells)]))
    assert episode.observations["v"].tolist() == [[1, 2], [1, 3], [1, 3]]


def test_arrays_and_json_hold_too(imported, caplog):
    seen = np.array([[1, 2], [np.nan, 3]], np.float32)
    (episode,) = thinkaloud.from_arrays([{"observations": seen, "actions": [0, 1]}], "data")
    assert episode.observations["observation"].tolist() == [[1, 2], [1, 3]]
    assert np.isnan(seen[1, 0]) and "1 missing" in caplog.text
    records = [{"episode": 0, "x": 2, "action": 0}, {"episode": 0, "action": 0}]
    (episode,) = imported("\n".join(map(json.dumps, records)), "steps.jsonl")
    assert episode.observations["x"].tolist() == [2, 2]


def test_an_agent_holds_the_readings_that_its_log_missed_and_no_others(imported):
    spaces, last, held = imported(LOG.format("")).spaces, None, []
    for reading in (None, 2.5, float("nan"), "", 7):
        last = spaces.encode([{"range": reading, "y": 0}], last)
        held.append(last["range"].item())
    assert held == [4, 2.5, 2.5, 2.5, 7]
    with pytest.raises(UserError, match="y holds NaN"):
        spaces.encode([{"range": 1, "y": float("nan")}], last)


def test_an_environments_vector_takes_the_gaps_of_its_columns(imported):
    text = "episode,position,velocity,action\n0,-0.5,0,0\n0,,0,1"
    spaces = imported(text, task="MountainCar-v0").spaces
    assert spaces.encode([np.array([np.nan, 0])])["observation"].tolist() == [[-0.5, 0]]
    with pytest.raises(UserError, match="holds NaN"):
        spaces.encode([np.array([0, np.nan])])
