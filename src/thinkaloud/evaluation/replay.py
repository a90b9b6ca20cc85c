"""Showing a policy recorded episodes, whatever it would have done itself.

Episodes may hold symbols beyond their field's `sizes`, which stand for values that it never saw.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from random import Random
from typing import Any

import numpy as np

from thinkaloud.core.episode import Episode
from thinkaloud.core.policy import Policy
from thinkaloud.core.spaces import Columns, Field, Spaces
from thinkaloud.rollout.step import Step, take_steps

BATCH = 128


def replay(
    policy: Policy,
    spaces: Spaces,
    episodes: Iterable[Episode],
    seed: int = 0,
    is_last_step: Callable[[int], bool] = lambda episodes: False,
) -> Iterator[tuple[Episode, list[Step]]]:
    """The policy's reasoning and likeliest action at each step, and at the end if it may stop.

    `is_last_step` is as in `roll_out`.
    """
    random, policy = Random(seed), policy.likeliest()
    for batch in batched(episodes, BATCH, strict=False):
        states = [policy.start(random.getrandbits(32)) for _ in batch]
        observations, previous = zip(*(_inputs(spaces, episode) for episode in batch), strict=True)
        lengths = [
            len(next(iter(e.observations.values()))) if spaces.self_ending else len(e)
            for e in batch
        ]
        steps: list[list[Step]] = [[] for _ in batch]
        for t in range(max(lengths)):
            going = [i for i, n in enumerate(lengths) if t < n and not (t and steps[i][-1].done)]
            if not going:
                break
            seen = [spaces.decode(observations[i], t) for i in going]
            answers = take_steps(
                policy, [states[i] for i in going], seen, [previous[i][t] for i in going]
            )
            for i, step in zip(going, answers, strict=True):
                steps[i].append(step)
            if is_last_step(len(going)):
                cut = (each.first(t + 1) if i in going else each for i, each in enumerate(batch))
                yield from zip(cut, steps, strict=True)
                return
        yield from zip(batch, steps, strict=True)


def _inputs(spaces: Spaces, episode: Episode) -> tuple[Columns, list[Any]]:
    """Observations and previous actions, with stand-ins for those that the policy can't read."""
    columns, unseen = dict(episode.observations), unseen_steps(spaces, episode)
    for name in (field.name for field in spaces.observation if unseen[field.name].any()):
        columns[name] = columns[name].copy()
        columns[name][unseen[name]] = 0
    actions = zip(episode.actions, unseen[spaces.action.name], strict=True)
    return columns, [None, *(None if new else spaces.action.decode(row) for row, new in actions)]


def unseen_steps(spaces: Spaces, episode: Episode) -> dict[str, np.ndarray]:
    """For each field and the action, whether each stored row holds a symbol that it lacks."""
    columns = {**episode.observations, spaces.action.name: episode.actions}
    return {f.name: _unseen_rows(f, columns[f.name]) for f in (*spaces.observation, spaces.action)}


def _unseen_rows(field: Field, rows: np.ndarray) -> np.ndarray:
    if not field.sizes or not len(rows):
        return np.zeros(len(rows), bool)
    symbols = rows.reshape(len(rows), -1, len(field.sizes))
    return ((symbols < 0) | (symbols >= field.sizes)).any(axis=(1, 2))
