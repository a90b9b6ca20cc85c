import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import thinkaloud
from thinkaloud.cli import COMMANDS, main


def test_the_overview_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "thinkaloud", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in result.stdout for name in COMMANDS)
    assert not any(heavy in result.stderr for heavy in ("numpy", "torch", "tyro", "rich"))


def test_every_public_name_exists():
    assert all(callable(getattr(thinkaloud, name)) for name in thinkaloud.__all__)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"thinkaloud {command}" in capsys.readouterr().out


def test_the_commands_chain_and_print_json(tmp_path, monkeypatch, capsys):
    def run(line):
        main([*line.split(), "--json"])
        return json.loads(capsys.readouterr().out)

    monkeypatch.chdir(tmp_path)
    collected = run("collect babyai:GoToLocal --out data --episodes 20 --labelled 5")
    assert 0 < collected["labelled_steps"] < collected["steps"]
    assert (collected["episodes"], collected["failed"]) == (20, 0)
    assert run("inspect data")["steps"] == collected["steps"]
    trained = run("train data --method bc --out run --updates 2 --set width=16 validations=1")
    assert trained["frames"] > 0 and trained["seconds"] > 0 and trained["parameters"] > 0
    scored = run("eval run --episodes 5")
    assert scored["interval"][0] <= scored["success"] <= scored["interval"][1]


def test_progress_is_in_lines_without_a_terminal(maze_data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("thinkaloud.core.console.SHORTEST_PAUSE", 0)
    options = "--updates 2 --set width=16 frames=64 validation_episodes=0"
    main(["train", str(maze_data), "--out", str(tmp_path), *options.split()])
    assert "Training: 50%, update 1, loss " in capsys.readouterr().err
    main(["eval", str(tmp_path), "--data", str(maze_data)])
    assert "Scoring: " in capsys.readouterr().err


def test_kernels_are_cached_where_neither_the_install_nor_the_home_can_be_written(tmp_path):
    package, source = tmp_path / "thinkaloud", Path(thinkaloud.__file__).parent
    shutil.copytree(source / "core", package / "core")
    for name in "__init__.py", "__init__.pyi":
        shutil.copy(source / name, package)
    (package / "kernel.py").write_text("import numba\none = numba.njit(cache=True)(lambda: 1)\n")
    for blocked in package / "__pycache__", tmp_path / "home":
        blocked.touch()  # a file in a folder's place stops root too
    environment = {"PATH": os.defpath, "HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", "import numba, thinkaloud.kernel as k; k.one()"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert list(tmp_path.glob("thinkaloud-*/*/*.nbi"))


def test_the_demo_ends_with_an_episode_and_a_page(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("thinkaloud.experiments.demo.LEVEL", "babyai:GoToObjS4")
    main(["demo", "--episodes", "10", "--updates", "2"])
    printed = capsys.readouterr().out
    assert "95% interval" in printed and "mission: go to" in printed
    assert str(tmp_path / "runs/demo/page.html") in printed


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "Did you mean train"),
        ("collect babyai:BosLevel --out x", "BossLevel"),
        ("collect babyai:KeyInBox --out x", "can't do KeyInBox"),
        ("collect babyai:GoTo --out x --episodes 0", "above 0"),
        ("collect babyai:GoTo --out x --seed -1", "seed"),
        ("train missing --out x", "isn't a dataset"),
        ("train {data} --out x --method dqn", "Unknown method"),
        ("train {data} --out x --preset huge", "Unknown preset"),
        ("train {data} --out x --set widht=3", "Did you mean width"),
        ("train {data} --out x --set width=3", "multiple of 8"),
        ("train {data} --out x --device abacus", "abacus"),
        ("train {data} --out x --minutes nan", "above 0"),
        ("eval missing", "isn't a run"),
        ("eval {run} --guard no-blue", "Unknown guard rule"),
        ("eval {run} --think-again", "needs a --guard"),
        ("eval {run} --by colour", "Unknown measure"),
        ("eval {run} --task CartPole-v1", "doesn't fit"),
    ],
)
def test_a_mistake_gets_one_message(
    line, message, maze_data, maze_run, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(line.format(data=maze_data, run=maze_run).split())
    printed = capsys.readouterr()
    assert message in printed.err and printed.err.count("\n") == 1
    assert not printed.out and not list(tmp_path.iterdir())
