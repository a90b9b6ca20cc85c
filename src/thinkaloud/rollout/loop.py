"""The one rollout loop, for teachers and agents alike."""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from copy import deepcopy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from thinkaloud.core.episode import Episode, Origin, Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import Ending, Task
from thinkaloud.guards.guard import Guard
from thinkaloud.rollout.step import Step, take_steps

if TYPE_CHECKING:
    import gymnasium as gym

LONGEST_EPISODE = 100_000

type Probe = Callable[[gym.Env, Any], Any]
"""Reads the environment and the chosen action just before it is taken, to make a note."""


@dataclass
class _RunningEpisode:
    """An episode under way."""

    number: int
    seed: int
    env: gym.Env
    state: Any
    advisor_state: Any
    guard_state: Any
    observations: list[Any]
    notes: dict[str, list[Any]]
    steps: list[Step] = field(default_factory=list)
    advice: list[Step] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    info: dict[str, Any] = field(default_factory=dict)


def roll_out(
    task: Task,
    policy: Policy,
    seeds: Sequence[int],
    *,
    batch_size: int = 128,
    guard: Guard | None = None,
    advisor: Policy | None = None,
    impose_advice: bool = False,
    probes: Mapping[str, Probe] | None = None,
    keep_probabilities: bool = False,
    step_limit: int | None = None,
    is_last_step: Callable[[int], bool] = lambda episodes: False,
) -> Generator[Episode]:
    """Run every seed to its end, and yield the episodes in the seeds' order.

    `batch_size` episodes run at a time, or as many as the task allows.
    An `advisor` watches, and what it would think and do is recorded. With `impose_advice`, its
    thoughts replace the policy's. A `step_limit` truncates episodes before the task would.
    `is_last_step` is told how many are about to step, and can truncate those and drop the rest.
    """
    probes = probes or {}
    waiting = enumerate(map(task.env_seed, seeds))

    def begin(env: gym.Env) -> list[_RunningEpisode]:
        for number, seed in waiting:
            observations = [_snapshot(env.reset(seed=seed)[0])]
            states = policy.start(seed), advisor and advisor.start(seed), guard and guard.start()
            notes: dict[str, list[Any]] = {name: [] for name in probes}
            return [_RunningEpisode(number, seed, env, *states, observations, notes)]
        return []

    def step_all(active: list[_RunningEpisode]) -> list[Step]:
        observations = [episode.observations[-1] for episode in active]
        previous = [episode.steps[-1].action if episode.steps else None for episode in active]
        imposed = None
        if advisor is not None:
            advice = take_steps(advisor, [x.advisor_state for x in active], observations, previous)
            for episode, advised in zip(active, advice, strict=True):
                episode.advice.append(advised)
            imposed = [advised.thought for advised in advice] if impose_advice else None
        states = [episode.state for episode in active]
        watched = [x.guard_state for x in active] if guard and guard.halts_on_unfamiliar else ()
        return take_steps(policy, states, observations, previous, imposed, guard, watched)

    with ExitStack() as opened:
        count = min(len(seeds), batch_size, task.most_envs or batch_size)
        envs = [opened.enter_context(closing(task.make_env())) for _ in range(count)]
        active = [episode for env in envs for episode in begin(env)]
        finished: dict[int, Episode] = {}
        yielded = 0
        while active:
            running, is_last = [], is_last_step(len(active))
            for episode, step in zip(active, step_all(active), strict=True):
                ending = _advance(episode, step, probes, 1 if is_last else step_limit)
                if ending is None:
                    running.append(episode)
                else:
                    recorded = _record(task, episode, step, ending, keep_probabilities)
                    finished[episode.number] = recorded
                    running += [] if is_last else begin(episode.env)
            active = running
            while yielded in finished:
                yield finished.pop(yielded)
                yielded += 1


def _advance(
    episode: _RunningEpisode, step: Step, probes: Mapping[str, Probe], step_limit: int | None
) -> Ending | None:
    if step.done or step.halted:
        return Ending(episode.rewards, False, False, episode.info, episode.env)
    for name, probe in probes.items():
        episode.notes[name].append(probe(episode.env, step.action))
    observation, reward, terminated, truncated, episode.info = episode.env.step(step.action)
    episode.steps.append(step)
    episode.observations.append(_snapshot(observation))
    episode.rewards.append(float(reward))
    if terminated or truncated or len(episode.steps) >= (step_limit or math.inf):
        return Ending(episode.rewards, terminated, not terminated, episode.info, episode.env)
    if len(episode.steps) >= LONGEST_EPISODE:
        raise UserError(
            f"An episode passed {LONGEST_EPISODE:,} steps. Give the environment a TimeLimit."
        )
    return None


def _snapshot(value: Any) -> Any:
    """A copy, since environments may reuse their arrays. Much faster than deepcopy alone."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, dict):
        return {k: v if type(v) in (str, int) else _snapshot(v) for k, v in value.items()}
    return value if isinstance(value, str | int | float | np.generic) else deepcopy(value)


def _record(
    task: Task, episode: _RunningEpisode, last: Step, ending: Ending, keep_probabilities: bool
) -> Episode:
    steps, advice, spaces = episode.steps, episode.advice[: len(episode.steps)], task.spaces
    notes = {name: np.array(values) for name, values in episode.notes.items()}
    if keep_probabilities and steps and steps[0].probabilities is not None:
        notes["probabilities"] = np.array([step.probabilities for step in steps], np.float32)
    if any(blocked := [step.blocked for step in (*steps, *[last] * last.halted)]):
        notes["blocked"] = np.array(blocked, object)
    advised = [step.thought for step in advice] or [step.right_thought for step in steps]
    origins = [
        step.origin if step.thought or step.stack or step.origin == Origin.NOISE else Origin.NONE
        for step in steps
    ]
    return Episode(
        observations=spaces.encode(episode.observations),
        actions=spaces.action.encode([step.action for step in steps]),
        rewards=np.array(episode.rewards),
        thoughts=_texts([step.thought for step in steps]),
        stacks=_texts([step.stack for step in steps]),
        origins=np.array(origins, np.uint8),
        advised_thoughts=_texts(advised),
        advised_actions=_advised_actions(spaces, advice),
        notes=notes,
        outcome=Outcome.HALTED if last.halted else task.judge(ending),
        truncated=ending.truncated,
        halt_reason=last.reason if last.halted else None,
        halted_reasoning=(last.thought or last.stack) if last.halted else None,
        seed=episode.seed,
        spaces=spaces,
        task=task.spec,
    )


def _texts(values: list[str | None]) -> np.ndarray | None:
    return np.array(values, object) if any(values) else None


def _advised_actions(spaces: Spaces, advice: list[Step]) -> np.ndarray | None:
    if not advice or any(step.done for step in advice):
        return None
    return spaces.action.encode([step.action for step in advice])
