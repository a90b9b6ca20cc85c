import json
from functools import partial

import pytest

import thinkaloud
from thinkaloud.experiments.common import Experiment, Percentages
from thinkaloud.experiments.reproduce import EXPERIMENTS
from thinkaloud.rollout.loop import roll_out


@pytest.fixture
def shrunk(monkeypatch):
    """What `scale` leaves large: networks, batches and the length of episodes."""

    def train(*folders, settings, updates, **options):
        if options.get("method") != "php" and "preset" not in options:
            settings = settings | {"width": 16, "glances": 1, "graph_rounds": 1, "frames": 64}
        return thinkaloud.train(*folders, settings=settings, updates=1, **options)

    for module in set(EXPERIMENTS.values()):
        monkeypatch.setattr(f"thinkaloud.experiments.{module}.train", train)
    # An untrained agent would wander for thousands of steps.
    monkeypatch.setattr("thinkaloud.evaluation.online.roll_out", partial(roll_out, step_limit=3))
    monkeypatch.setattr("thinkaloud.training.dagger.PATIENCE", 0)
    monkeypatch.setattr("thinkaloud.training.dagger.ROUND", 4)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_experiment_runs_and_keeps_its_results(name, tmp_path, shrunk):
    options = {"seeds": 1, "scale": 0.0001, "workers": 1}
    report = thinkaloud.reproduce(name, tmp_path, **options)
    assert "| ---" in report.text and " nan" not in report.text
    assert json.dumps(report.results)
    assert report.figures == [str(path) for path in tmp_path.glob(f"*/{name}.png")]
    assert bool(report.figures) == (name != "karel")

    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.json")}
    assert thinkaloud.reproduce(name, tmp_path, **options) == report
    assert {path: path.stat().st_mtime_ns for path in written} == written


def test_a_sweep_runs_only_what_is_missing(tmp_path):
    (tmp_path / "results").mkdir()
    experiment, ran = Experiment(tmp_path, None, 1.0, {"workers": 1}), []

    def job(condition, run, seed):
        ran.append(run.name)
        return {"seed": seed}

    experiment.sweep(job, ["A, b"], seeds=1)
    results = experiment.sweep(job, ["A, b", "c"], seeds=2)
    assert ran == ["a-b-0", "c-0", "a-b-1", "c-1"]
    assert results == {name: [{"seed": 0}, {"seed": 1}] for name in ("A, b", "c")}


@pytest.mark.parametrize(
    ("shares", "interval", "extent"),
    [
        ([1.0] * 5, "100", "100.0 (100.0 to 100.0)"),
        ([0.125], "12.5", "12.5"),
        ([0.9, 0.95, 1.0], "95.0 (83-100)", "95.0 (90.0 to 100.0)"),
    ],
)
def test_seeds_get_an_interval_only_where_they_differ(shares, interval, extent):
    assert (Percentages(shares).with_interval(), str(Percentages(shares))) == (interval, extent)
