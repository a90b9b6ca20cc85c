"""Recording demonstrations from the user's own loop."""

import math
import time
import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from thinkaloud.core.episode import Episode, Origin
from thinkaloud.core.errors import UserError
from thinkaloud.core.gym_spaces import reported_outcome, spaces_from_gymnasium
from thinkaloud.core.spaces import Columns, Spaces
from thinkaloud.core.stacks import parse_stack
from thinkaloud.core.task import TaskSpec
from thinkaloud.data.dataset import ShardWriter, claim, write_manifest, writing

SAVE_EVERY = 30.0  # seconds; a person's demonstrations can't be run again
_SOURCE = {"command": "Recorder"}


class Recorder(gym.Wrapper):
    """Writes each episode of the wrapped environment to a new dataset.

        with thinkaloud.Recorder(gym.make("CartPole-v1"), "data") as env:
            observation, info = env.reset(seed=0)
            env.think("the pole leans left")
            env.step(0)

    An episode that is cut short by `reset` or `close` is kept, as truncated. The dataset is
    brought up to date as episodes end, on `close`, and when Python exits.
    """

    def __init__(self, env: gym.Env, out: str | Path) -> None:
        super().__init__(env)
        spaces = spaces_from_gymnasium(env.observation_space, env.action_space)
        self._tape = _Tape(Path(out), spaces, _stock_task(env))
        self._finish = weakref.finalize(self, self._tape.close)

    def think(self, thought: str | None = None, *, stack: str | None = None) -> None:
        """Give the reasoning for the coming steps of this episode. With neither, it is unknown."""
        if not (isinstance(thought, str | None) and isinstance(stack, str | None)):
            raise UserError(f"A thought or stack must be text, not {thought or stack!r}.")
        if stack:
            parse_stack(stack)
        self._tape.reasoning = thought or None, stack or None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if not self._finish.alive:
            raise UserError("This Recorder is closed.")
        self._tape.end({}, truncated=True)
        observation, info = self.env.reset(seed=seed, options=options)
        self._tape.begin(observation, seed)
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        stored = self._tape.copy_action(action)
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._tape.add(stored, observation, float(reward))
        if terminated or truncated:
            self._tape.end(info, truncated=not terminated)
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        try:
            self._finish()
        finally:
            super().close()


def _stock_task(env: gym.Env) -> TaskSpec | None:
    """The task, if it is one of Gymnasium's own and its id alone builds it again."""
    spec = env.spec
    stock = gym.registry.get(spec.id) if spec else None
    if spec is None or stock is None or not str(stock.entry_point).startswith("gymnasium.envs."):
        return None
    options = {name: value for name, value in spec.kwargs.items() if name != "render_mode"}
    same = (options, spec.max_episode_steps) == (stock.kwargs, stock.max_episode_steps)
    return TaskSpec(spec.id) if same and not spec.additional_wrappers else None


class _Tape:
    """The recording, apart from the wrapper so that it can be saved when that is gone."""

    def __init__(self, out: Path, spaces: Spaces, task: TaskSpec | None) -> None:
        self.reasoning: tuple[str | None, str | None] = None, None
        self._spaces, self._task = spaces, task
        self._lock = ExitStack()
        self._folder = self._lock.enter_context(claim(out))
        with writing(out):
            self._folder.mkdir(exist_ok=True)
        self._writer = ShardWriter(self._folder, "part", spaces)
        self._listed = self._episodes = 0
        self._saved_at = time.monotonic()
        self._seed: int | None = None
        self._observations: list[Columns] = []
        self._steps: list[tuple[np.ndarray, float, str | None, str | None]] = []

    def begin(self, observation: Any, seed: int | None) -> None:
        self._observations, self._seed = [self._copy(observation)], seed

    def copy_action(self, action: Any) -> np.ndarray:
        if not self._observations:
            raise UserError("Call reset before step: no episode is under way.")
        try:
            return self._spaces.action.bounded(self._spaces.action.encode([action]))
        except UserError as error:
            raise self._placed(error) from error

    def add(self, action: np.ndarray, observation: Any, reward: float) -> None:
        try:
            if not math.isfinite(reward):
                raise self._placed(UserError(f"the reward is {reward}."))
            self._observations.append(self._copy(observation))
        except UserError:
            self.end({}, truncated=True)  # the environment has moved on, and the record hasn't
            raise
        self._steps.append((action, reward, *self.reasoning))

    def _copy(self, observation: Any) -> Columns:
        try:
            return self._spaces.encode([observation])
        except UserError as error:
            raise self._placed(error) from error

    def _placed(self, error: UserError) -> UserError:
        return UserError(f"Episode {self._episodes}, step {len(self._steps)}: {error}")

    def end(self, info: dict[str, Any], truncated: bool) -> None:
        steps, seen = self._steps, self._observations
        self._steps, self._observations = [], []
        if not steps:
            return
        self.reasoning = None, None
        actions, rewards, thoughts, stacks = zip(*steps, strict=True)
        labelled = np.array([bool(thought or stack) for _, _, thought, stack in steps])
        episode = Episode(
            observations={name: np.concatenate([each[name] for each in seen]) for name in seen[0]},
            actions=np.concatenate(actions),
            rewards=np.array(rewards),
            thoughts=np.array(thoughts, object) if any(thoughts) else None,
            stacks=np.array(stacks, object) if any(stacks) else None,
            origins=(labelled * Origin.TEACHER).astype(np.uint8),
            outcome=reported_outcome(info),
            truncated=truncated,
            seed=self._seed,
        )
        self._episodes += 1
        with writing(self._folder):
            self._writer.add(episode)
        if (
            len(self._writer.shards) > self._listed
            or time.monotonic() - self._saved_at > SAVE_EVERY
        ):
            self._save()

    def _save(self) -> None:
        with writing(self._folder):
            self._writer.flush()
            shards = self._writer.shards
            if len(shards) > self._listed:
                write_manifest(self._folder, self._spaces, self._task, _SOURCE, shards)
        self._listed, self._saved_at = len(shards), time.monotonic()

    def close(self) -> None:
        with self._lock:
            self.end({}, truncated=True)
            self._save()
