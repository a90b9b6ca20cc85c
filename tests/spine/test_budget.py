"""Validation's share of a run, and minutes that count the whole command."""

import time
from types import SimpleNamespace

import pytest

import thinkaloud
from thinkaloud.runs.folder import read_metrics
from thinkaloud.training import job, trainer, validation
from thinkaloud.training.optimiser import Optimiser

SMALL = {"width": 8, "glances": 1, "graph_rounds": 0, "frames": 64}


@pytest.fixture
def played(monkeypatch):
    """How many episodes took each step of each validation."""
    counts, count = [], validation.Meter.is_last_step
    monkeypatch.setattr(
        validation.Meter, "is_last_step", lambda *given: counts.append(given[2]) or count(*given)
    )
    return counts


@pytest.fixture(scope="module")
def recorded(maze_data, tmp_path_factory):
    data = thinkaloud.open_dataset(maze_data)
    return thinkaloud.write_dataset(tmp_path_factory.mktemp("log") / "x", data, data.spaces).path


def test_a_short_run_cuts_its_validation_short_and_says_so(maze_data, tmp_path, played):
    summary = thinkaloud.train(maze_data, tmp_path, updates=2, settings=SMALL)
    assert len(played) < 60 and max(played) == summary.validation["episodes"] < 20
    assert summary.validation["cut_short"] == played[-1]
    assert [row["update"] for row in read_metrics(tmp_path) if "validation/success" in row] == [2]


def test_held_out_episodes_keep_to_a_tenth_of_the_work(recorded, tmp_path, played):
    summary = thinkaloud.train(recorded, tmp_path, updates=60, method="bc", settings=SMALL)
    tenth = (summary.frames + 128 * 60) / 9
    assert tenth / 5 < sum(played[:-1]) + 16 * len(played[:-1]) < tenth
    assert 0 <= summary.validation["action_match"] <= 1


def test_episodes_that_are_asked_for_are_all_played(recorded, tmp_path):
    settings = {**SMALL, "validations": 2, "validation-episodes": 2}
    thinkaloud.train(recorded, tmp_path, updates=2, settings=settings)
    rows = [row for row in read_metrics(tmp_path) if "validation/episodes" in row]
    assert [(row["validation/episodes"], "validation/cut_short" in row) for row in rows] == [
        (2, False)
    ] * 2


@pytest.mark.parametrize(
    ("start_up", "updates", "whole"), [(0, 18, 60), (15, 13, 60), (90, 10, 126)]
)
def test_minutes_count_everything(start_up, updates, whole, maze_data, tmp_path, monkeypatch):
    """On a clock by which an update takes 3 s, and each step of a validation 0.5 s."""
    waited, began = [], time.monotonic()
    clock = SimpleNamespace(monotonic=lambda: began + sum(waited))

    def taking(seconds, owner, name):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: waited.append(seconds) or function(*given))

    for module in trainer, validation:
        monkeypatch.setattr(module, "time", clock)
    taking(start_up, job, "open_dataset")
    taking(3, Optimiser, "step")
    taking(0.5, validation.Meter, "is_last_step")
    summary = thinkaloud.train(maze_data, tmp_path, minutes=1, settings=SMALL)
    assert summary.updates == updates and summary.validation["episodes"]
    assert whole - 3.5 <= sum(waited) <= whole + 1
    assert sum(waited) - start_up - summary.seconds <= 6.5
