"""Results don't depend on how the work is spread."""

import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import asdict

import pytest

import thinkaloud

# A new Ray cluster listens on every interface and asks cloud metadata services where it is, so
# this one gets a network that holds nothing but loopback.
OFFLINE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc"]
ON_RAY = """
import dataclasses, json, pathlib, sys
import pytest, ray, thinkaloud
from thinkaloud.evaluation import evaluator
from thinkaloud.tasks import collection

collection.EPISODES_PER_JOB = evaluator.SEEDS_PER_JOB = 4
with pytest.raises(thinkaloud.UserError, match="no Ray cluster"):
    thinkaloud.collect("bubble-sort", "data", episodes=8, backend="ray")
ray.init(num_cpus=2, include_dashboard=False, object_store_memory=10**8)
thinkaloud.collect("bubble-sort", "data", episodes=8, backend="ray")
score = thinkaloud.evaluate(sys.argv[1], episodes=8, backend="ray")
pathlib.Path("score.json").write_text(json.dumps(dataclasses.asdict(score)))
"""


@pytest.fixture
def small_jobs(monkeypatch):
    monkeypatch.setattr("thinkaloud.tasks.collection.EPISODES_PER_JOB", 4)
    monkeypatch.setattr("thinkaloud.evaluation.evaluator.SEEDS_PER_JOB", 4)


def test_evaluation_is_the_same_with_any_number_of_workers(small_jobs):
    one, two = (thinkaloud.evaluate("babyai-boss", episodes=8, workers=n) for n in (1, 2))
    assert one == two


def test_a_ray_cluster_gives_the_same_data_and_scores(small_jobs, tmp_path):
    tools = shutil.which("unshare") and shutil.which("ip")
    if not tools or subprocess.run([*OFFLINE, "true"], capture_output=True).returncode:
        pytest.skip("Ray is tested in a network namespace, which needs Linux's unshare and ip")
    local = tmp_path / "local"
    thinkaloud.collect("bubble-sort", local, episodes=8, workers=1)
    thinkaloud.train(local, tmp_path / "run", method="php", updates=2)
    script = shlex.join([sys.executable, "-c", ON_RAY, "run"])
    result = subprocess.run(
        [*OFFLINE, "sh", "-c", f"ip link set lo up && TMPDIR=$(mktemp -d) {script}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    assert (
        thinkaloud.open_dataset(tmp_path / "data").shards == thinkaloud.open_dataset(local).shards
    )
    expected = json.dumps(asdict(thinkaloud.evaluate(tmp_path / "run", episodes=8, workers=1)))
    assert (tmp_path / "score.json").read_text() == expected


def test_a_function_guard_stays_in_this_process(monkeypatch):
    monkeypatch.delattr("thinkaloud.tasks.workers._join_ray_cluster")
    heard = []
    score = thinkaloud.evaluate(
        "babyai-boss",
        episodes=2,
        guard=lambda thought: heard.append(thought) or True,
        backend="ray",
    )
    assert score.details["guard"]["halted"] == 1 and len(heard) >= 2
