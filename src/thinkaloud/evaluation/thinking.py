"""Measures of whether thoughts are sound, and whether they govern the actions."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from random import Random

import numpy as np

from thinkaloud.core.episode import Episode
from thinkaloud.core.policy import Policy
from thinkaloud.core.spaces import Kind
from thinkaloud.core.task import Task
from thinkaloud.evaluation.comparison import near_enough, tolerances
from thinkaloud.rollout.step import take_steps

STUCK_STEPS = 100
_PROBED_EPISODES = 200
_PROBED_STEPS = 20


def thought_metrics(
    task: Task, policy: Policy, episodes: Sequence[Episode]
) -> dict[str, float | None]:
    thinking = [(each, each.thoughts) for each in episodes if each.thoughts is not None]
    if not thinking:
        return {}
    counts = Counter(thought for _, thoughts in thinking for thought in thoughts.tolist())
    ill_formed = None
    if (is_well_formed := task.is_well_formed) is not None:
        ill_formed = sum(counts[x] for x in counts if not is_well_formed(x)) / counts.total()
    longest = [max(len(list(run)) for _, run in groupby(thoughts)) for _, thoughts in thinking]
    return {
        "declaration_score": _declaration_score(task, thinking),
        "ill_formed": ill_formed,
        "stuck": float(np.mean(np.array(longest) >= STUCK_STEPS)),
        "changes_action": _changes_action(task, policy, thinking[:_PROBED_EPISODES], list(counts)),
    }


def _declaration_score(task: Task, thinking: list[tuple[Episode, np.ndarray]]) -> float | None:
    """Of the actions that need announcing, the share that the thought then in force announced."""
    if task.announcements is None:
        return None
    allowed = task.announcements.allowed
    needs_it = ~allowed("", task.spaces.decode(thinking[0][0].observations, 0))
    declared = [
        allowed(thoughts[t], task.spaces.decode(episode.observations, t))[episode.actions[t]]
        for episode, thoughts in thinking
        for t in np.flatnonzero(needs_it[episode.actions]).tolist()
    ]
    return float(np.mean(declared)) if declared else None


def _changes_action(
    task: Task, policy: Policy, thinking: list[tuple[Episode, np.ndarray]], others: list[str]
) -> float | None:
    """Replay each episode twice up to an early step, and there swap one copy's thought."""
    spaces, random = task.spaces, Random(0)
    if len(others) < 2:
        return None
    stops = [random.randrange(min(len(episode), _PROBED_STEPS)) for episode, _ in thinking]
    states = [[policy.start(episode.seed or 0) for _ in "ab"] for episode, _ in thinking]
    continuous = spaces.action.kind is Kind.NUMBER
    actions = np.concatenate([each.actions for each, _ in thinking])
    tolerance = tolerances(actions.astype(float)) if continuous else 0
    changed = 0
    for t in range(max(stops) + 1):
        going = [row for row, stop in enumerate(stops) if t <= stop]
        seen, taken, imposed = [], [], []
        for row in going:
            episode, thoughts = thinking[row]
            seen += [spaces.decode(episode.observations, t)] * 2
            taken += [spaces.action.decode(episode.actions[t - 1]) if t else None] * 2
            other = next(each for each in random.sample(others, 2) if each != thoughts[t])
            imposed += [thoughts[t], other if t == stops[row] else thoughts[t]]
        steps = take_steps(policy, [s for row in going for s in states[row]], seen, taken, imposed)
        for row, kept, swapped in zip(going, steps[::2], steps[1::2], strict=True):
            if t == stops[row] and (kept.done or swapped.done):
                changed += kept.done != swapped.done
            elif t == stops[row]:
                one, two = spaces.action.encode([kept.action, swapped.action])
                same = near_enough(one.astype(float), two, tolerance) if continuous else one == two
                changed += not np.all(same)
    return changed / len(thinking)
