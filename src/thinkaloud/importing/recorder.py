"""Recording demonstrations from the user's own loop."""

import json
import math
import weakref
from collections import deque
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from thinkaloud.core.episode import Episode, Origin
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Columns, Spaces
from thinkaloud.core.stacks import parse_stack
from thinkaloud.core.task import Ending, TaskSpec
from thinkaloud.data.checks import check_episodes, placed
from thinkaloud.data.dataset import ShardWriter, claim, journal_path, write_manifest, writing
from thinkaloud.data.shards import write_shard
from thinkaloud.tasks.gym_spaces import spaces_from_env
from thinkaloud.tasks.judging import judge_gymnasium

type _Reasoning = tuple[str | None, str | None]  # a thought and a stack
_UNKNOWN: _Reasoning = None, None


class Recorder(gym.Wrapper):
    """Writes each episode of the wrapped environment to a new dataset.

        with thinkaloud.Recorder(gym.make("CartPole-v1"), "data") as env:
            observation, info = env.reset(seed=0)
            env.think("the pole leans left")
            env.step(0)

    An episode that is cut short by `reset` or `close` is kept, as truncated. Each episode is
    on disk by the time the call that ended it returns.
    """

    def __init__(self, env: gym.Env, out: str | Path) -> None:
        super().__init__(env)
        spaces = spaces_from_env(env)
        self._tape = _Tape(env, spaces, _Store(Path(out), spaces, _stock_task(env)))
        self._finish = weakref.finalize(self, self._tape.close)

    def think(self, thought: str | None = None, *, stack: str | None = None) -> None:
        """Give the reasoning from the next step to its episode's end. None means unknown."""
        if not (isinstance(thought, str | None) and isinstance(stack, str | None)):
            raise UserError(f"A thought or stack must be text, not {thought or stack!r}.")
        try:
            f"{thought}{stack}".encode()
        except UnicodeEncodeError as error:
            raise UserError(f"{thought or stack!r} isn't valid Unicode.") from error
        if stack:
            parse_stack(stack)
        self._tape.think((thought or None, stack or None))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if not self._finish.alive:
            raise UserError("This Recorder is closed.")
        self._tape.end()
        observation, info = self.env.reset(seed=seed, options=options)
        self._tape.begin(observation, seed)
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        stored = self._tape.copy_action(action)
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._tape.add(stored, observation, float(reward), info)
        if terminated or truncated:
            self._tape.end(bool(terminated))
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
    """The episode under way, apart from the wrapper so that it can be saved when that is gone."""

    def __init__(self, env: gym.Env, spaces: Spaces, store: _Store) -> None:
        self._env, self._spaces, self._store = env, spaces, store
        self._reasoning = self._for_next_episode = _UNKNOWN
        self._episodes = 0
        self._seed: int | None = None
        self._info: dict[str, Any] = {}
        self._observations: list[Columns] = []
        self._steps: list[tuple[np.ndarray, float, str | None, str | None]] = []

    def think(self, reasoning: _Reasoning) -> None:
        self._reasoning = reasoning
        # Straight after a reset, it is about that level, even if the level is then skipped.
        self._for_next_episode = _UNKNOWN if len(self._observations) == 1 else reasoning

    def begin(self, observation: Any, seed: int | None) -> None:
        with placed(self._place):
            self._observations, self._seed = [self._spaces.encode([observation])], seed
        self._reasoning = self._for_next_episode

    def copy_action(self, action: Any) -> np.ndarray:
        if not self._observations:
            raise UserError("Call reset before step: no episode is under way.")
        with placed(self._place):
            return self._spaces.action.bounded(self._spaces.action.encode([action]))

    def add(
        self, action: np.ndarray, observation: Any, reward: float, info: dict[str, Any]
    ) -> None:
        try:
            with placed(self._place):
                if not math.isfinite(reward):
                    raise UserError(f"the reward is {reward}.")
                self._observations.append(self._spaces.encode([observation]))
        except UserError:
            self.end()  # the environment has moved on, and the record hasn't
            raise
        self._steps.append((action, reward, *self._reasoning))
        self._info, self._for_next_episode = info, _UNKNOWN

    @property
    def _place(self) -> str:
        return f"Episode {self._episodes}, step {len(self._steps)}"

    def end(self, terminated: bool = False) -> None:
        steps, seen = self._steps, self._observations
        self._steps, self._observations = [], []
        if not steps:
            return
        actions, rewards, thoughts, stacks = zip(*steps, strict=True)
        labelled = np.array([bool(thought or stack) for _, _, thought, stack in steps])
        episode = Episode(
            observations={name: np.concatenate([each[name] for each in seen]) for name in seen[0]},
            actions=np.concatenate(actions),
            rewards=np.array(rewards),
            thoughts=np.array(thoughts, object) if any(thoughts) else None,
            stacks=np.array(stacks, object) if any(stacks) else None,
            origins=(labelled * Origin.TEACHER).astype(np.uint8),
            outcome=judge_gymnasium(
                Ending(rewards, terminated, not terminated, self._info, self._env)
            ),
            truncated=not terminated,
            seed=self._seed,
        )
        self._episodes += 1
        check_episodes([episode], self._spaces, self._episodes - 1)
        self._store.add(episode)

    def close(self) -> None:
        try:
            self.end()
        finally:
            self._store.close()


class _Store:
    """A dataset that is whole on disk after each episode, since a person's can't be run again.

    An episode gets a file of its own and a line in the journal. Once there are enough for a shard,
    and on closing, that shard and a new manifest take their place.
    """

    def __init__(self, out: Path, spaces: Spaces, task: TaskSpec | None) -> None:
        self._spaces, self._task = spaces, task
        self._lock = ExitStack()
        self._folder = self._lock.enter_context(claim(out))
        with writing(out):
            self._folder.mkdir(exist_ok=True)
        self._writer = ShardWriter(self._folder, "part", spaces)
        self._unsaved: deque[Episode] = deque()  # what the disk refused is tried again
        self._singles: list[Path] = []
        self._listed = self._journal_size = 0

    def add(self, episode: Episode) -> None:
        self._unsaved.append(episode)
        self._save()

    def close(self) -> None:
        with self._lock, writing(self._folder):
            self._save()
            if self._singles:
                self._merge()

    def _save(self) -> None:
        with writing(self._folder):
            while self._unsaved:
                episode = self._unsaved.popleft()
                try:
                    self._write_single(episode)
                except OSError, KeyboardInterrupt:
                    self._unsaved.appendleft(episode)
                    raise
                self._writer.add(episode)
                # A journal is found through a manifest, and a manifest needs a shard.
                if not self._listed or len(self._writer.shards) > self._listed:
                    self._merge()

    def _write_single(self, episode: Episode) -> None:
        path = self._folder / f"episode-{self._listed:05}-{len(self._singles):05}.parquet"
        line = json.dumps(asdict(write_shard(path, [episode]))).encode() + b"\n"
        with journal_path(self._folder, self._listed).open("ab") as journal:
            journal.truncate(self._journal_size)  # a full disk may have left half a line
            journal.write(line)
        self._journal_size += len(line)
        self._singles.append(path)

    def _merge(self) -> None:
        self._writer.flush()
        shards = self._writer.shards
        write_manifest(self._folder, self._spaces, self._task, {"command": "Recorder"}, shards)
        merged = [journal_path(self._folder, self._listed), *self._singles]
        self._listed, self._journal_size, self._singles = len(shards), 0, []
        for path in merged:
            path.unlink()
