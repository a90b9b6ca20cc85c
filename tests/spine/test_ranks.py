"""Two ranks on loopback."""

import json
import os
import subprocess
import sys

import torch
from safetensors.torch import load_file

import thinkaloud

LOOPBACK = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}

# Run by each rank. It records the first gradient of every method, and the one that the same rank
# gets alone from the same weights and batch; then it interrupts a run and resumes it.
SCRIPT = """
import json, os, signal, sys
from contextlib import ExitStack, nullcontext
from unittest.mock import patch
import torch
from safetensors.torch import save_file
import thinkaloud
from thinkaloud.training import job
from thinkaloud.training.optimiser import Optimiser
from thinkaloud.training.ranks import joined_ranks
from thinkaloud.training.trainer import Trainer
from thinkaloud.training.validation import Validator

maze, sorting, tiny = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
update, step = Trainer._update, Optimiser.step

def gradient(trainer):
    weights = trainer.optimiser.parameters
    parts = [torch.zeros_like(p) if p.grad is None else p.grad for p in weights]
    return torch.cat([part.flatten() for part in parts])

def spied(trainer):
    objective, generator = trainer.objective, torch.get_rng_state()
    state = objective.get_state()
    Optimiser.step = lambda *_: None
    update(trainer)
    together = gradient(trainer)
    objective.set_state(state)
    torch.set_rng_state(generator)
    objective.zero_grad()
    with trainer.loss.no_sync():
        trainer.loss(0.0).value.backward()
    save_file({"together": together, "alone": gradient(trainer)}, f"{trainer.run}-{ranks.rank}")
    Optimiser.step = step
    return {"loss": 0.0}

def interrupted(trainer):
    if trainer.state.update == 2 and ranks.rank == 1:
        os.kill(os.getpid(), signal.SIGINT)
    return update(trainer)

# With --device cpu, a GPU that is there must be left alone.
with ExitStack() as stack:
    with patch("torch.cuda.is_available", lambda: True), patch("torch.cuda.set_device", sys.exit):
        ranks = stack.enter_context(joined_ranks("cpu"))
    job.joined_ranks = lambda device: nullcontext(ranks)
    Trainer._update = spied
    for method, data, settings in ("tc", maze, tiny), ("bc", maze, tiny), ("php", sorting, {}):
        settings = {**settings, "gradient_clip": 0.0, "validation_episodes": 0}
        options = {"method": method, "updates": 1, "precision": "fp32", "settings": settings}
        thinkaloud.train(data, method, **options)
    Trainer._update = interrupted
    try:
        thinkaloud.train(maze, "broken", updates=6, settings=tiny)
    except KeyboardInterrupt:
        Trainer._update = update
        ranks.total([0])
        thinkaloud.train(maze, "broken", updates=6, settings=tiny, resume=True)
        thinkaloud.train(maze, "whole", updates=6, settings=tiny)

    def press_ctrl_c(*_, **__):
        os.kill(os.getpid(), signal.SIGINT)

    job.validator = lambda *_: Validator(press_ctrl_c, 1, 1, 1)  # which only the leader calls
    try:
        thinkaloud.train(maze, "validating", updates=1, settings=tiny)
    except KeyboardInterrupt:
        open(f"stopped-{ranks.rank}", "w").close()
"""


def torchrun(folder, *arguments):
    launcher = [
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    command = [sys.executable, "-m", *launcher, *map(str, arguments)]
    result = subprocess.run(
        command, cwd=folder, env=LOOPBACK, capture_output=True, text=True, timeout=240
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


def test_ranks_average_their_gradients_and_resume_together(maze_data, tiny, tmp_path):
    thinkaloud.collect("bubble-sort", tmp_path / "sorting", episodes=40, workers=1)
    (tmp_path / "script.py").write_text(SCRIPT)
    torchrun(tmp_path, "script.py", maze_data, tmp_path / "sorting", json.dumps(tiny))
    for method in ("tc", "bc", "php"):
        first, second = (load_file(tmp_path / f"{method}-{rank}") for rank in (0, 1))
        assert not torch.allclose(first["alone"], second["alone"])
        assert torch.equal(first["together"], second["together"])
        assert torch.allclose(first["together"], (first["alone"] + second["alone"]) / 2, atol=1e-5)
    broken, whole = (
        (tmp_path / run / "model.safetensors").read_bytes() for run in ("broken", "whole")
    )
    assert broken == whole
    assert len(list(tmp_path.glob("stopped-*"))) == 2


def test_the_command_runs_under_torchrun(maze_data, tmp_path):
    options = "--out run --updates 2 --json --set width=16 frames=64 validation_episodes=2"
    printed = torchrun(tmp_path, "-m", "thinkaloud", "train", maze_data, *options.split())
    assert 128 < json.loads(printed)["frames"] <= 256
    thinkaloud.load(tmp_path / "run")
