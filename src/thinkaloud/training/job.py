"""Wiring a dataset, a method and a task into the trainer."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from thinkaloud.core.console import log
from thinkaloud.core.errors import UserError, require_positive, unknown
from thinkaloud.core.files import without_paths
from thinkaloud.core.policy import Language
from thinkaloud.core.recipe import Recipe
from thinkaloud.core.registered import REGISTERED
from thinkaloud.core.seeds import SEEDS_PER_SPLIT, Split, episode_seeds
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.data.dataset import Dataset, open_dataset
from thinkaloud.data.fitting import data_for_agent, data_for_task, policy_for_task
from thinkaloud.data.stream import EpisodeStream
from thinkaloud.guards.profile import GuardProfile
from thinkaloud.methods import find_method
from thinkaloud.methods.base import Method, RunSize, TaskInfo, TrainingData
from thinkaloud.runs.checkpoint import CheckpointMetadata, read_checkpoint
from thinkaloud.runs.folder import LOCK, METRICS, MODEL, RESUME, claim, read_metrics
from thinkaloud.runs.hardware import choose_device, uses_bfloat16
from thinkaloud.runs.private_task import public_task, write_private_task
from thinkaloud.runs.run import Run, open_run
from thinkaloud.tasks import choose_task
from thinkaloud.training.budget import Budget, TrainState
from thinkaloud.training.dagger import DaggerDataset, discard_rounds
from thinkaloud.training.profiling import profiler
from thinkaloud.training.ranks import Ranks, joined_ranks
from thinkaloud.training.summary import TrainingSummary
from thinkaloud.training.trainer import Trainer
from thinkaloud.training.validation import validator


@dataclass(frozen=True)
class TrainingJob:
    """The options of `train`."""

    data: str | Path
    out: str | Path
    method: str
    minutes: float | None
    updates: int | None
    seed: int
    preset: str | None
    settings: Mapping[str, Any] | None
    inference: str | None
    graph: str | Path | None
    task: str | None
    precision: str
    init: str | Path | None
    dagger: bool
    resume: bool
    checkpoint_every: int | None
    device: str
    started: float  # by `time.monotonic`, before PyTorch was imported

    def run(self) -> TrainingSummary:
        require_positive(
            minutes=self.minutes, updates=self.updates, checkpoint_every=self.checkpoint_every
        )
        folder = Path(self.out)
        self._check_folder(folder)
        with joined_ranks(self.device) as ranks, torch.random.fork_rng(devices=[]):
            trainer, task = self._build(folder, ranks)
            with claim(folder) if ranks.leads else nullcontext():
                if ranks.leads:
                    self._check_folder(folder)
                if not self._restore(trainer, folder):
                    if ranks.leads:
                        write_private_task(folder, trainer.metadata.to_json(), task)
                    trainer.fit()
                if ranks.leads:
                    discard_rounds(folder)
        state, last = trainer.state, trainer.last_validation
        return TrainingSummary(
            run=str(folder),
            method=self.method,
            updates=state.update,
            frames=state.frames,
            seconds=state.seconds,
            parameters=sum(each.numel() for each in trainer.objective.model.parameters()),
            validation=dict(last.metrics) if last else {},
        )

    def _check_folder(self, folder: Path) -> None:
        if not folder.exists():
            return
        if folder.is_dir():
            names = {entry.name for entry in folder.iterdir()}
            if names <= {LOCK} or (self.resume and names & {LOCK, METRICS, MODEL, RESUME}):
                return
        raise UserError(
            f"{folder} already exists. Choose another --out, or add --resume if it holds a run."
        )

    def _restore(self, trainer: Trainer, folder: Path) -> bool:
        """Pick up from the last checkpoint, if any, and say whether the run is already over."""
        saved = next((folder / name for name in (RESUME, MODEL) if (folder / name).exists()), None)
        if saved is None:
            return False
        header = read_checkpoint(saved)[1]
        before, now = header["metadata"], json.loads(json.dumps(trainer.metadata.to_json()))
        before, now = (
            {**metadata, **metadata["recipe"], **metadata["training"]} for metadata in (before, now)
        )
        # Format 1 describes the model and the task in other terms, and orders the data otherwise.
        is_old = header["format_version"] == 1
        unlike = ("model_spec", "spaces", "task", "teacher") if is_old else ()
        named = [key for key in now if key not in ("recipe", "training", *unlike)]
        if changed := [key for key in named if before.get(key, now[key]) != now[key]]:
            raise UserError(
                f"{folder} was started with another {', '.join(changed)}. Resume it with the same "
                "options, or start a new run from it with --init."
            )
        if header["state"]["finished"]:
            log.info("%s has already finished.", folder)
            seconds = max((row["seconds"] for row in read_metrics(folder)), default=0.0)
            trainer.state = TrainState(**header["state"], seconds=seconds)
            return True
        if is_old or saved.name != RESUME:
            fault = "was started by an earlier thinkaloud" if is_old else f"has no {RESUME}"
            raise UserError(f"{folder} {fault}. Go on in a new run, with --init {folder}.")
        trainer.resume()
        log.info("Resuming after update %d.", trainer.state.update)
        return False

    def _build(self, folder: Path, ranks: Ranks) -> tuple[Trainer, TaskSpec | None]:
        """The trainer, and the whole of the task that its metadata names."""
        dataset = open_dataset(self.data)
        method = find_method(self.method)
        start = open_run(self.init) if self.init else None
        preset, recipe = self._recipe(method, start, dataset)
        task = choose_task(self.task, dataset.task)
        if start is not None:
            dataset = data_for_agent(dataset, start.metadata.spaces)
        elif task is not None:
            dataset = data_for_task(dataset, task)
        spaces = dataset.spaces
        device = choose_device(self.device)
        spec = task.spec if task else dataset.task
        memory = REGISTERED["memory"].get(spec and spec.name) or (task.memory if task else None)
        memory = start.info.memory if start else memory if recipe.uses_memory else None
        info = TaskInfo(spaces, memory, device)

        seeds = episode_seeds(Split.VALIDATION, self.seed, recipe.validation_episodes)
        held_out = 0 if task else len(seeds)
        own_seed = self.seed + ranks.rank * SEEDS_PER_SPLIT  # each rank draws its own batches
        stream = EpisodeStream(dataset, own_seed, held_out, self.seed, recipe.learn_from_failures)
        if dataset.failed and not recipe.learn_from_failures:
            log.info("Leaving out %d failed episodes.", dataset.failed)
        dagger = DaggerDataset(stream, task, folder, self.seed, ranks) if self.dagger else None
        data = TrainingData(
            dagger or stream,
            stream.steps,
            stream.labelled_steps,
            stream.distinct_texts,
            self._call_graph(task),
            own_seed,
        )
        # Models draw from the CPU's generator alone, so those of the caller's GPUs are left be.
        torch.default_generator.manual_seed(own_seed)  # the leader's weights are sent to the others
        model_spec = start.metadata.model_spec if start else method.model_spec(recipe, info, data)
        model = method.model(recipe, info, model_spec)
        if start is not None:
            try:
                model.load_state_dict(start.model.state_dict())
            except RuntimeError as error:
                raise UserError(f"These settings change the shape of {self.init}.") from error
        policy = method.policy(recipe, info, model.to(device))
        policy = policy_for_task(policy, spaces, task) if task else policy
        if dagger is not None:
            dagger.join(model, policy)
        objective = method.objective(recipe, info, data, model).to(device)

        bfloat16 = uses_bfloat16(self.precision, device, recipe.mixed_precision)
        metadata = CheckpointMetadata(
            self.method,
            preset,
            {
                key: without_paths(x) if isinstance(x, str) else x
                for key, x in asdict(recipe).items()
            },
            model_spec,
            spaces,
            spec and public_task(spec),
            memory.name if memory else None,
            self._provenance(dataset, bfloat16, ranks),
        )
        validate = validator(policy, task, seeds, spaces, stream)
        budget = Budget(
            self.updates, self.minutes, self.checkpoint_every, recipe.validation_share, self.started
        )
        label = partial(method.label, recipe, info, model)
        earlier = start.profile if start else GuardProfile(spaces)
        profile = profiler(
            earlier, stream, policy.language or Language(), task, label, objective.completed
        )
        return Trainer(
            objective, recipe, metadata, folder, budget, validate, bfloat16, ranks, profile
        ), spec

    def _recipe(self, method: Method, start: Run | None, dataset: Dataset) -> tuple[str, Recipe]:
        if start is not None and start.metadata.method != self.method:
            raise UserError(f"{self.init} was trained with --method {start.metadata.method}.")
        if start is not None and self.preset is None:
            preset, recipe = start.metadata.preset, start.recipe
        elif (preset := self.preset or "default") in method.presets:
            recipe = method.presets[preset]
        else:
            raise unknown("preset", preset, method.presets)
        if (self.inference or self.graph) and not hasattr(recipe, "inference"):
            raise UserError("--inference and --graph are options of --method php.")
        inference = {"inference": self.inference} if self.inference else {}
        settings = {name.replace("-", "_"): x for name, x in (self.settings or {}).items()}
        in_full = {"validation_share": 1.0} if settings.get("validation_episodes") else {}
        size = RunSize(dataset.spaces, len(dataset), dataset.steps, self.updates, self.minutes)
        sized = {} if self.preset or start else method.sized_settings(size)
        if sized and not sized.keys() & settings.keys():  # they were chosen together
            log.info("For a run of this size: %s.", " ".join(f"{k}={v}" for k, v in sized.items()))
            settings |= sized
        recipe = recipe.with_settings(inference | in_full | settings)
        for name in recipe.fixed_at_start:
            if start and without_paths(getattr(recipe, name)) != getattr(start.recipe, name, ""):
                raise UserError(f"A run keeps its {name}, so --init {self.init} can't change it.")
        return preset, recipe

    def _call_graph(self, task: Task | None) -> Mapping[str, Any] | None:
        if self.graph is None:
            return task.call_graph if task else None
        try:
            return json.loads(Path(self.graph).read_bytes())
        except ValueError as error:
            raise UserError(f"{self.graph} isn't JSON: {error}") from error

    def _provenance(self, dataset: Dataset, bfloat16: bool, ranks: Ranks) -> dict[str, Any]:
        size = {"episodes": len(dataset), "steps": dataset.steps}
        checksums = "".join(shard.sha256 for shard in dataset.shards)
        teacher = dataset.source.get("teacher")
        return {
            "seed": self.seed,
            "updates": self.updates,
            "minutes": self.minutes,
            "precision": "bf16" if bfloat16 else "fp32",
            "ranks": ranks.count,
            "teacher": without_paths(teacher) if isinstance(teacher, str) else None,
            "dagger": self.dagger,
            "init": Path(self.init).name if self.init else None,
            "data": {**size, "labelled_steps": dataset.labelled_steps},
            "dataset": hashlib.sha256(checksums.encode()).hexdigest(),
        }
