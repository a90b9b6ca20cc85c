"""Logs whose episodes end because the work was done."""

import pytest

import thinkaloud


def write_log(path, ending=("step", "wave")):
    rows = ["episode,near,action"]
    for episode in range(24):
        steps = [(0, "walk")] * (episode % 4) + [(1, action) for action in ending]
        rows += [f"{episode},{bool(near)},{action}" for near, action in steps]
    path.write_text("\n".join(rows))
    return path


@pytest.mark.parametrize(
    ("method", "settings"), [("php", {"tree_depth": 1, "restarts": 1}), ("bc", {"width": 16})]
)
def test_an_agent_stops_though_no_final_observation_was_logged(tmp_path, method, settings):
    log = write_log(tmp_path / "log.csv")
    summary = thinkaloud.import_data(log, tmp_path / "data", self_ending=True)
    assert "--self-ending" not in str(summary)
    options = {"method": method, "updates": 60, "settings": settings}
    thinkaloud.train(tmp_path / "data", tmp_path / "run", **options)
    agent = thinkaloud.load(tmp_path / "run")
    steps = [agent.step({"near": near}) for near in (False, False, True, True, True)]
    assert [step.action for step in steps] == ["walk", "walk", "step", "wave", None]
    assert steps[-1].done


def test_import_points_out_a_closing_action_but_not_a_constant_one(tmp_path):
    closed = thinkaloud.import_data(write_log(tmp_path / "a.csv"), tmp_path / "a")
    assert "24 of 24 episodes end with wave" in str(closed) and "--self-ending" in str(closed)
    endless = thinkaloud.import_data(write_log(tmp_path / "b.csv", ["walk"]), tmp_path / "b")
    assert "--self-ending" not in str(endless)
