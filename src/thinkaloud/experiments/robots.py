"""Push-T (Chi et al., 2023): learning from people's demonstrations to push a block into place."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from thinkaloud.api.train import train
from thinkaloud.core.episode import Outcome
from thinkaloud.core.errors import UserError, import_extra
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.data.dataset import open_dataset
from thinkaloud.experiments import published
from thinkaloud.experiments.common import Experiment, Findings, Percentages, Scores, table
from thinkaloud.importing.arrays import from_arrays
from thinkaloud.rollout.loop import roll_out
from thinkaloud.runs.run import open_run

SIMULATOR = "gym_pusht:gym_pusht/PushT-v0"
# gym-pusht asks for pygame, which would overwrite Minigrid's pygame-ce.
INSTALL = 'pip install "thinkaloud[pusht]" && pip install --no-deps gym-pusht'
PIXELS, EPISODES = "Pixels and position", 500


class TrainingSize(NamedTuple):
    demonstrations: int
    updates: int


INPUTS = {
    "State": TrainingSize(206, 6000),
    "Keypoints": TrainingSize(90, 2500),
    PIXELS: TrainingSize(206, 16_000),
}


def push_t(experiment: Experiment) -> Findings:
    Recording(experiment.data).simulator("State").close()  # to fail before any training
    results = experiment.sweep(partial(_train_and_play, experiment), INPUTS, seeds=1)
    rows = [
        [
            name,
            runs[0]["demonstrations"],
            f"{np.mean([run['processor_seconds'] for run in runs]) / 60:.1f}",
            *(Percentages(run[measure] for run in runs) for measure in ("score", "success")),
        ]
        for name, runs in results.items()
    ]
    header = ["Input", "Demonstrations", "Training, core-minutes", "Score, %", "Success, %"]
    theirs = (
        "Published for Diffusion Policy: from keypoints it scores {best}% at its best checkpoint, "
        "and {last}% over its last ten. From pixels, LeRobot's succeeds in {pixels}% of episodes."
    )
    return Findings([table(header, rows), theirs.format_map(published.PUSH_T)], {}, results)


def _train_and_play(experiment: Experiment, name: str, run: Path, seed: int) -> Scores:
    recording, data = Recording(experiment.data), run.with_name(f"{run.name}-data")
    if not data.exists():
        from_arrays(recording.episodes(name), data)
    # With no validation, every demonstration is learned from, and the last checkpoint is kept.
    settings, updates = {"validation_episodes": 0}, experiment.scaled(INPUTS[name].updates)
    started = time.process_time()
    train(data, run, method="bc", updates=updates, seed=seed, settings=settings, resume=True)
    cost = {"processor_seconds": time.process_time() - started}
    seeds = episode_seeds(Split.TEST, 0, min(EPISODES, experiment.scaled(EPISODES)))
    scores = play(run, partial(recording.simulator, name), seeds)
    return {**scores, **cost, "demonstrations": len(open_dataset(data))}


def play(run: Path, make_env: Callable[[], gym.Env], seeds: range) -> Scores:
    """An episode's score is its best reward, and it succeeds if that reaches 1."""
    agent = open_run(run)
    task = Task(TaskSpec(SIMULATOR), agent.metadata.spaces, make_env, lambda _: Outcome.UNKNOWN)
    episodes = roll_out(task, agent.policy(), seeds, batch_size=64)
    best = np.array([np.asarray(each.rewards).max() for each in episodes])
    return {
        "score": best.mean().item(),
        "success": (best >= 1).mean().item(),
        "best": best.tolist(),
    }


class Recording:
    """Diffusion Policy's replay buffer. A state is the agent's x, y; the block's x, y and angle."""

    def __init__(self, folder: Path | None) -> None:
        wanted = (
            "Give --data the folder pusht_cchi_v7_replay.zarr, from Diffusion Policy's pusht.zip."
        )
        if folder is None:
            raise UserError(wanted)
        array = partial(import_extra("zarr", "pusht").open_array, folder, mode="r")
        try:
            self.frames, self.ends = array(path="data/img"), array(path="meta/episode_ends")[:]
            self.states, self.actions = array(path="data/state")[:], array(path="data/action")[:]
            self.keypoints = _on_block(self.states[0], array(path="data/keypoint")[0])
        except (OSError, ValueError) as error:
            raise UserError(f"{folder} isn't Push-T's replay buffer. {wanted}") from error

    def episodes(self, name: str) -> Iterator[dict[str, Any]]:
        spans = list(starmap(slice, pairwise([0, *self.ends])))
        for index in np.random.default_rng(0).permutation(len(spans))[
            : INPUTS[name].demonstrations
        ]:
            seen = self.states[steps := spans[index]]
            if name == PIXELS:
                seen = {"pixels": self.frames[steps].astype(np.uint8), "agent_pos": seen[:, :2]}
            elif name == "Keypoints":
                seen = _with_keypoints(self.keypoints, seen)
            yield {"observations": seen, "actions": self.actions[steps]}

    def simulator(self, name: str) -> gym.Env:
        kind = "pixels_agent_pos" if name == PIXELS else "state"
        try:
            env = gym.make(SIMULATOR, disable_env_checker=True, obs_type=kind)
        except ImportError as error:
            raise UserError(f"This needs the Push-T simulator. Run: {INSTALL}") from error
        if name != "Keypoints":
            return env
        return gym.wrappers.TransformObservation(
            env, partial(_with_keypoints, self.keypoints), None
        )


def _on_block(state: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points in the block's frame, as x + iy. The simulator's own aren't the recorded ones."""
    return (points - state[2:4]) @ [1, 1j] * np.exp(-1j * state[4])


def _with_keypoints(on_block: np.ndarray, states: np.ndarray) -> np.ndarray:
    points = states[..., 2:3] + 1j * states[..., 3:4] + on_block * np.exp(1j * states[..., 4:])
    return np.concatenate([states[..., :2], points.real, points.imag], -1)
