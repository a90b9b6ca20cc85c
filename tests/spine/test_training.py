import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file

import thinkaloud
from thinkaloud import Outcome, UserError
from thinkaloud.core.recipe import Recipe
from thinkaloud.methods.thought_cloning.objective import CloningObjective
from thinkaloud.runs import checkpoint
from thinkaloud.runs.folder import claim, read_metrics
from thinkaloud.training import job
from thinkaloud.training.optimiser import Optimiser, orthogonalised
from thinkaloud.training.validation import Validation, Validator


def weights(run):
    return (run / "model.safetensors").read_bytes()


def at_update(monkeypatch, update, act):
    """Let `act` tamper with the loss of one update."""
    original, calls = CloningObjective._loss, iter(range(1, 10**6))

    def tampered(self, *arguments):
        loss = original(self, *arguments)
        return (act(loss) or loss) if next(calls) == update else loss

    monkeypatch.setattr(CloningObjective, "_loss", tampered)


def press_ctrl_c(loss):
    os.kill(os.getpid(), signal.SIGINT)


@pytest.mark.parametrize("variant", ["plain", "few labels", "dagger"])
def test_ctrl_c_saves_and_a_resumed_run_ends_on_the_same_bytes(
    variant, maze_data, tiny, tmp_path, monkeypatch
):
    options = {"updates": 10, "settings": {**tiny, "last_forcing": 0.3, "window": 8}}
    if variant == "few labels":
        maze_data = tmp_path / "few"
        thinkaloud.collect("babyai:GoToLocal", maze_data, episodes=40, labelled=10, workers=1)
    if variant == "dagger":
        monkeypatch.setattr("thinkaloud.training.dagger.ROUND", 8)
        monkeypatch.setattr("thinkaloud.training.dagger.PATIENCE", 1)
        options["dagger"] = True
    thinkaloud.train(maze_data, tmp_path / "whole", **options)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        at_update(patch, 6, press_ctrl_c)
        thinkaloud.train(maze_data, tmp_path / "broken", **options)
    thinkaloud.load(tmp_path / "broken")
    with pytest.raises(UserError, match="another seed"):
        thinkaloud.train(maze_data, tmp_path / "broken", resume=True, seed=1, **options)
    thinkaloud.train(maze_data, tmp_path / "broken", resume=True, **options)
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")


def test_a_killed_run_resumes_to_the_same_bytes(maze_data, tiny, tmp_path):
    options = {"updates": 25, "checkpoint_every": 2, "settings": tiny}
    call = f"thinkaloud.train({str(maze_data)!r}, {str(tmp_path / 'killed')!r}, **{options})"
    threads = f"torch.set_num_threads({torch.get_num_threads()})"
    process = subprocess.Popen(
        [sys.executable, "-c", f"import thinkaloud, torch; {threads}; {call}"]
    )
    while not (tmp_path / "killed/resume.safetensors").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    thinkaloud.train(maze_data, tmp_path / "killed", resume=True, **options)
    thinkaloud.train(maze_data, tmp_path / "whole", **options)
    assert weights(tmp_path / "killed") == weights(tmp_path / "whole")
    assert [row["update"] for row in read_metrics(tmp_path / "killed")] == [20, 25]


@pytest.mark.parametrize("stopped_in", [1, 2])
def test_ctrl_c_cuts_a_validation_short_and_loses_nothing(
    stopped_in, maze_data, tiny, tmp_path, monkeypatch, caplog
):
    options, begun, ended = (
        {"updates": 4, "settings": {**tiny, "validations": 2, "validation_episodes": 1}},
        [],
        [],
    )

    def validate(*_):
        begun.append(True)
        if len(begun) == stopped_in:
            press_ctrl_c(None)
        ended.append(True)
        return Validation(0.5, 0.1, False, {"success": 0.5})

    monkeypatch.setattr(job, "validator", lambda *_: Validator(validate, 1, 1, 1))
    with pytest.raises(KeyboardInterrupt):
        thinkaloud.train(maze_data, tmp_path / "broken", **options)
    assert len(ended) == stopped_in - 1
    for use in thinkaloud.load, lambda run: thinkaloud.evaluate(run, data=maze_data):
        caplog.clear()
        use(tmp_path / "broken")
        assert f"unfinished: its training has only reached update {2 * stopped_in}." in caplog.text
    thinkaloud.train(maze_data, tmp_path / "broken", resume=True, **options)
    thinkaloud.train(maze_data, tmp_path / "whole", **options)
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")
    rows = read_metrics(tmp_path / "broken")
    assert [row["update"] for row in rows if "validation/success" in row] == [2, 4]
    caplog.clear()
    thinkaloud.load(tmp_path / "broken")
    assert not caplog.text


def test_resume_refuses_other_data_of_the_same_size(maze_data, maze_run, tiny, tmp_path):
    data = thinkaloud.open_dataset(maze_data)
    other = thinkaloud.write_dataset(
        tmp_path / "other", list(data)[::-1], data.spaces, data.task, data.source
    )
    run = shutil.copytree(maze_run, tmp_path / "run")
    with pytest.raises(UserError, match=r"another .*dataset"):
        thinkaloud.train(other.path, run, updates=3, settings=tiny, resume=True)
    moved = shutil.copytree(maze_data, tmp_path / "moved")
    assert thinkaloud.train(moved, run, updates=3, settings=tiny, resume=True).updates == 3


def test_an_interrupted_run_of_format_1_is_told_to_go_on_with_init(
    maze_data, maze_run, tiny, tmp_path
):
    tensors, header = checkpoint.read_checkpoint(maze_run / "model.safetensors")
    content = b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors))
    header |= {"format_version": 1, "sha256": hashlib.sha256(content).hexdigest()}
    header["card"], header["tally"] = header.pop("metadata"), header.pop("state")
    header["card"]["blueprint"] = header["card"].pop("model_spec")
    header["tally"]["finished"] = False
    save_file(tensors, tmp_path / "resume.safetensors", {"thinkaloud": json.dumps(header)})
    with pytest.raises(UserError, match=r"earlier thinkaloud.*--init"):
        thinkaloud.train(maze_data, tmp_path, updates=3, settings=tiny, resume=True)


def test_training_leaves_the_callers_generators_alone(maze_data, tiny, tmp_path, monkeypatch):
    reseeded, before = [], torch.get_rng_state()
    monkeypatch.setattr(torch.cuda, "manual_seed_all", reseeded.append)
    thinkaloud.train(maze_data, tmp_path, updates=1, settings=tiny)  # an empty folder that exists
    assert not reseeded and torch.equal(torch.get_rng_state(), before)


def test_a_nan_loss_stops_the_run_and_spares_the_checkpoint(maze_data, tiny, tmp_path, monkeypatch):
    at_update(monkeypatch, 3, lambda loss: loss._replace(value=loss.value * torch.nan))
    with pytest.raises(UserError, match="isn't finite at update 3"):
        thinkaloud.train(maze_data, tmp_path / "run", updates=5, checkpoint_every=1, settings=tiny)
    saved, header = checkpoint.read_checkpoint(tmp_path / "run/model.safetensors")
    assert header["state"]["update"] == 2
    assert all(each.isfinite().all() for each in saved.values())


def test_a_full_disk_leaves_the_last_checkpoint(maze_run, tmp_path, monkeypatch):
    def no_space(descriptor):
        raise OSError(28, "No space left on device")

    run = shutil.copytree(maze_run, tmp_path / "run")
    before = sorted(run.iterdir())
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match="No space"):
        checkpoint.write_checkpoint(run / "model.safetensors", {"x": torch.ones(3)}, {})
    assert (weights(run), sorted(run.iterdir())) == (weights(maze_run), before)


def test_a_run_is_never_overwritten_or_shared(maze_data, maze_run, tiny, tmp_path):
    before = weights(maze_run)
    for folder, resume in ((maze_run, False), (maze_data, True)):
        with pytest.raises(UserError, match="already exists"):
            thinkaloud.train(maze_data, folder, updates=1, resume=resume, settings=tiny)
    assert weights(maze_run) == before
    with claim(tmp_path / "busy"), pytest.raises(UserError, match="Another process"):
        thinkaloud.train(maze_data, tmp_path / "busy", updates=1, settings=tiny)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda stored: stored[: len(stored) // 2], "damaged"),
        (lambda stored: stored[:-1] + bytes([stored[-1] ^ 1]), "checksum"),
        (lambda stored: stored.replace(b'version\\": 2', b'version\\": 9'), "Upgrade"),
        (lambda stored: stored.replace(b'version\\": 2', b'version\\": 1'), "damaged"),
        (lambda stored: stored.replace(b'"pickup', b'"toggle', 1), "checksum"),
        (lambda stored: stored.replace(b'"F32"', b'"I32"', 1), "checksum"),
    ],
)
def test_a_spoilt_checkpoint_is_refused(maze_run, tmp_path, spoil, message):
    (tmp_path / "model.safetensors").write_bytes(spoil(weights(maze_run)))
    with pytest.raises(UserError, match=message):
        thinkaloud.load(tmp_path)


def test_a_run_has_metrics_in_both_forms(maze_run):
    (row,) = map(json.loads, (maze_run / "metrics.jsonl").read_text().splitlines())
    assert row["update"] == 3 and row["train/loss"] > 0
    assert list((maze_run / "tensorboard").glob("events.*"))


def test_fine_tuning_starts_from_the_given_weights(maze_data, maze_run, tmp_path):
    settings = {"learning_rate": 0}
    thinkaloud.train(
        maze_data, tmp_path / "run", init=maze_run, updates=1, seed=1, settings=settings
    )
    before, after = (
        checkpoint.read_checkpoint(run / "model.safetensors")[0]
        for run in (maze_run, tmp_path / "run")
    )
    assert all(torch.equal(before[name], after[name]) for name in before)


@pytest.mark.parametrize(("failures", "keeps_earlier"), [(1, False), (30, True)])
def test_earlier_weights_are_kept_only_if_chance_cant_explain_their_lead(
    failures, keeps_earlier, maze_data, tiny, tmp_path, monkeypatch, caplog
):
    episode, rounds = next(iter(thinkaloud.open_dataset(maze_data))), iter([0, failures])

    def play(*_, **__):
        failed = next(rounds)
        outcomes = [Outcome.FAILURE] * failed + [Outcome.SUCCESS] * (200 - failed)
        return [replace(episode, outcome=outcome) for outcome in outcomes]

    monkeypatch.setattr("thinkaloud.training.validation.play_episodes", play)
    settings = {**tiny, "validations": 2, "validation_episodes": 200}
    with caplog.at_level("INFO", "thinkaloud"):
        thinkaloud.train(maze_data, tmp_path / "run", updates=2, settings=settings)
    assert ("Keeping earlier weights" in caplog.text) == keeps_earlier


def test_the_rate_warms_up_holds_and_decays():
    recipe = Recipe(learning_rate=1.0, warmup_share=0.1, first_rate_share=0.2, decay_share=0.5)
    rates = [recipe.rate_at(progress) for progress in (0, 0.05, 0.3, 0.75, 1)]
    assert rates == pytest.approx([0.2, 0.6, 1, 0.5, 0])
    assert replace(recipe, step_decay=True, last_rate_share=0.5).rate_at(0.6) == 0.5


@pytest.mark.parametrize("settings", [{"beta": 1}, {"beta1": "high"}, {"beta1": -1.0}])
def test_a_bad_setting_is_refused(settings):
    with pytest.raises(UserError, match="beta"):
        Recipe().with_settings(settings)


def test_adams_steps_are_pytorchs():
    torch.manual_seed(0)
    ours, recipe = torch.nn.Linear(3, 2), Recipe()
    theirs, inputs = deepcopy(ours), torch.randn(5, 3)
    optimiser = Optimiser(ours, recipe, bfloat16=False)
    reference = torch.optim.AdamW(theirs.parameters(), 0.1, (recipe.beta1, recipe.beta2))
    for _ in range(4):
        for module in (ours, theirs):
            module.zero_grad()
            module(inputs).square().sum().backward()
        optimiser.step(0.1)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_muon_keeps_the_singular_vectors_and_evens_out_the_values():
    matrices = torch.randn(3, 16, 48, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    core = left.mT @ orthogonalised(matrices) @ right.mT
    values = core.diagonal(dim1=1, dim2=2)
    assert torch.allclose(core, torch.diag_embed(values), atol=1e-3)
    assert values.min() > 0.6 and values.max() < 1.25
