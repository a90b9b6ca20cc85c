"""Push-T (Chi et al., 2023): learning from people's demonstrations to push a block into place."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

from thinkaloud.api.train import train
from thinkaloud.core.episode import Outcome
from thinkaloud.core.errors import UserError, import_extra
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.experiments import published
from thinkaloud.experiments.common import Experiment, Findings, Percentages, Scores, slug, table
from thinkaloud.importing.arrays import from_arrays
from thinkaloud.rollout.loop import roll_out
from thinkaloud.runs.run import open_run

SIMULATOR = "gym_pusht:gym_pusht/PushT-v0"
# gym-pusht asks for pygame, which would overwrite Minigrid's pygame-ce.
INSTALL = 'pip install "thinkaloud[pusht]" && pip install --no-deps gym-pusht'
DEMONSTRATIONS = {"State": 206, "Keypoints": 90}
UPDATES, EPISODES = 3000, 500

type Observe = Callable[[np.ndarray], np.ndarray]
"""What the agent sees of states, which are [..., (agent x, y; block x, y, angle)]."""


def push_t(experiment: Experiment) -> Findings:
    recorded, ends = _read(experiment.data)
    _simulator(np.asarray).close()
    keypoints = _on_block(recorded["state"][0], recorded["keypoint"][0])
    observers: dict[str, Observe] = {
        "State": np.asarray,
        "Keypoints": partial(_with_keypoints, keypoints),
    }
    states, actions = (np.split(recorded[name], ends[:-1]) for name in ("state", "action"))
    counts = {name: min(count, len(ends)) for name, count in DEMONSTRATIONS.items()}
    for name, count in counts.items():
        if not (path := _dataset(experiment, name)).exists():
            chosen = np.random.default_rng(0).permutation(len(ends))[:count]
            observe = observers[name]
            from_arrays(
                ({"observations": observe(states[i]), "actions": actions[i]} for i in chosen), path
            )

    results = experiment.sweep(partial(_train_and_play, experiment, observers), counts, seeds=1)
    rows = [
        [
            name,
            counts[name],
            f"{np.mean([run['processor_seconds'] for run in runs]):.0f}",
            *(Percentages(run[measure] for run in runs) for measure in ("score", "success")),
        ]
        for name, runs in results.items()
    ]
    header = ["Input", "Demonstrations", "Training, processor seconds", "Score, %", "Success, %"]
    theirs = (
        "Published, from keypoints: Diffusion Policy scores {best}% at its best checkpoint, and "
        "{last}% over its last ten."
    )
    return Findings([table(header, rows), theirs.format_map(published.PUSH_T)], {}, results)


def _train_and_play(
    experiment: Experiment, observers: dict[str, Observe], name: str, run: Path, seed: int
) -> Scores:
    # With no validation, every demonstration is learned from, and the last checkpoint is kept.
    settings, started = {"validation_episodes": 0}, time.process_time()
    data, updates = _dataset(experiment, name), experiment.scaled(UPDATES)
    train(data, run, method="bc", updates=updates, seed=seed, settings=settings, resume=True)
    seconds = time.process_time() - started
    seeds = episode_seeds(Split.TEST, 0, experiment.scaled(EPISODES))
    return {**play(run, observers[name], seeds), "processor_seconds": seconds}


def play(run: Path, observe: Observe, seeds: range) -> Scores:
    """An episode's score is its best reward, and it succeeds if that reaches 1."""
    agent, make_env = open_run(run), partial(_simulator, observe)
    task = Task(TaskSpec(SIMULATOR), agent.metadata.spaces, make_env, lambda _: Outcome.UNKNOWN)
    best = np.array([np.asarray(e.rewards).max() for e in roll_out(task, agent.policy(), seeds)])
    return {
        "score": best.mean().item(),
        "success": (best >= 1).mean().item(),
        "best": best.tolist(),
    }


def _dataset(experiment: Experiment, name: str) -> Path:
    return experiment.folder / "data" / slug(name)


def _read(folder: Path | None) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The recorded steps, and where each episode ends."""
    wanted = "Give --data the folder pusht_cchi_v7_replay.zarr, from Diffusion Policy's pusht.zip."
    if folder is None:
        raise UserError(wanted)
    zarr = import_extra("zarr", "pusht")

    def read(path: str) -> np.ndarray:
        return np.asarray(zarr.open_array(folder, path=path, mode="r"))

    try:
        steps = {name: read(f"data/{name}") for name in ("state", "keypoint", "action")}
        return steps, read("meta/episode_ends")
    except (OSError, ValueError) as error:
        raise UserError(f"{folder} isn't Push-T's replay buffer. {wanted}") from error


def _simulator(observe: Observe) -> gym.Env:
    try:
        env = gym.make(SIMULATOR, disable_env_checker=True)
    except ImportError as error:
        raise UserError(f"This needs the Push-T simulator. Run: {INSTALL}") from error
    return gym.wrappers.TransformObservation(env, observe, None)


def _on_block(state: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points in the block's frame, as x + iy. The simulator's own aren't the recorded ones."""
    return (points - state[2:4]) @ [1, 1j] * np.exp(-1j * state[4])


def _with_keypoints(on_block: np.ndarray, states: np.ndarray) -> np.ndarray:
    points = states[..., 2:3] + 1j * states[..., 3:4] + on_block * np.exp(1j * states[..., 4:])
    return np.concatenate([states[..., :2], points.real, points.imag], -1)
