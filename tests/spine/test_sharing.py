"""Models and pages hold no secret and no path, and a run still remembers its task."""

import base64
import re
import shutil
import zlib
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import thinkaloud
from thinkaloud import Episode, Outcome, UserError
from thinkaloud.core.files import without_paths
from thinkaloud.core.task import TaskSpec
from thinkaloud.runs.checkpoint import read_checkpoint, write_checkpoint
from thinkaloud.runs.private_task import WITHHELD, public_task
from thinkaloud.runs.run import open_run
from thinkaloud.tasks import make_task

TOKEN, FOLDER = "hunter2", "/home/Jane Doe/"


class Paid(gym.Env):
    """One step, which pays only with the token."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, token=None):
        self.reward = float(token == TOKEN)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 1, self.reward, True, False, {}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, spec = tmp_path_factory.mktemp("sharing"), TaskSpec("Paid-v0", {"token": TOKEN})
    gym.register(spec.name, Paid)
    spaces = make_task(spec).spaces
    episode = Episode(spaces.encode([0, 1]), np.zeros(1, int), id=f"{FOLDER}monday.csv")
    halted = replace(episode, outcome=Outcome.HALTED, halt_reason=f"see {FOLDER}rules.txt")
    source = {"teacher": f"{FOLDER}expert.py:act"}
    thinkaloud.write_dataset(folder / "data", [episode, halted], spaces, spec, source)
    settings = {"width": 16, "validation_episodes": 0}
    thinkaloud.train(folder / "data", folder / "run", method="bc", updates=1, settings=settings)
    yield folder
    del gym.registry[spec.name]


def page_text(*sources, out):
    thinkaloud.view(*sources, out=out, episodes=2)
    html = out.read_text("utf-8")
    reels = re.findall(r'"(eJ[\w+/=]+)"', html)
    return html + "".join(zlib.decompress(base64.b64decode(reel)).decode() for reel in reels)


def test_a_run_remembers_what_its_model_and_page_leave_out(folder, tmp_path):
    assert thinkaloud.evaluate(folder / "run", episodes=2).mean_reward == 1
    page = page_text(folder / "run", folder / "data", out=tmp_path / "page.html")
    assert all(kept in page for kept in ("expert.py:act", "monday.csv", "see rules.txt"))
    for text in page, (folder / "run/model.safetensors").read_text("latin-1"):
        assert not any(private in text for private in (TOKEN, "Jane", str(folder)))
    assert (folder / "run/private.json").stat().st_mode & 0o077 == 0


def test_a_model_alone_asks_for_its_options(folder, tmp_path, caplog):
    shutil.copy(folder / "run/model.safetensors", tmp_path)
    thinkaloud.load(tmp_path)
    assert not caplog.text
    with pytest.raises(UserError, match="--task"):
        thinkaloud.evaluate(tmp_path, episodes=2)
    assert "learned Paid-v0" in caplog.text and "--task-options with token" in caplog.text
    given = {"task": "Paid-v0", "task_options": {"token": TOKEN}}
    assert thinkaloud.evaluate(tmp_path, episodes=2, **given).mean_reward == 1


def test_another_models_private_file_is_not_used(folder, tmp_path):
    run = shutil.copytree(folder / "run", tmp_path / "run")
    tensors, header = read_checkpoint(run / "model.safetensors")
    header["metadata"]["training"]["dataset"] = "another"
    write_checkpoint(run / "model.safetensors", tensors, header)
    assert open_run(run).metadata.task is None


def test_a_page_leaves_out_what_an_older_model_holds(folder, tmp_path):
    tensors, header = read_checkpoint(folder / "run/model.safetensors")
    header["metadata"]["task"]["options"]["token"] = TOKEN
    header["metadata"]["training"]["teacher"] = f"{FOLDER}expert.py:act"
    write_checkpoint(tmp_path / "model.safetensors", tensors, header)
    page = page_text(tmp_path, out=tmp_path / "page.html")
    assert "task.token" in page and TOKEN not in page and "Jane" not in page


def test_what_a_model_may_say_of_a_task():
    karel = {"width": 5, "source": "/* hi */ // there\nfunction main() {}", "worlds": {"a.w": "1"}}
    assert public_task(TaskSpec(f"karel:{FOLDER}a.karel", karel)) == TaskSpec(
        "karel:a.karel", karel
    )
    assert public_task(TaskSpec("mnist-elevator", {"mnist": FOLDER})).options == {"mnist": WITHHELD}
    own = public_task(TaskSpec(f"{FOLDER}env.py:make", {"pin": 1234, "hard": True}))
    assert own == TaskSpec("env.py:make", {"pin": WITHHELD, "hard": True})


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (r"karel:C:\Users\Jane Doe\a.karel", "karel:a.karel"),
        (r"\\server\jane\env.py:make", "env.py:make"),
        ("in file:///home/jane/a.txt", "in a.txt"),
        ("read '~/jane/a.txt'", "read 'a.txt'"),
        *[(same, same) for same in ("ALE/Pong-v5", "3 / 4 m/s", "<b>a</b>", r"matches '\\bred'")],
    ],
)
def test_only_absolute_paths_are_shortened(text, shown):
    assert without_paths(text) == shown
