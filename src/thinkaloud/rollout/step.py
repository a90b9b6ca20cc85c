"""One step for a batch of episodes: think, steer, guard, act."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from thinkaloud.core.episode import Origin
from thinkaloud.core.policy import Choice, Policy, Reasoning
from thinkaloud.core.text import SEPARATOR, split_thought
from thinkaloud.rollout.guard import Guard


@dataclass(slots=True)
class Step:
    """What an agent thought and chose. There is no action when it is `done` or `halted`."""

    action: Any
    thought: str | None
    stack: str | None
    done: bool = False  # the program ended
    halted: bool = False  # the guard stopped it
    reason: str | None = None  # why the guard stopped it
    probabilities: np.ndarray | None = None
    origin: Origin = Origin.AGENT
    right_thought: str | None = None


def take_steps(
    policy: Policy,
    states: Sequence[Any],
    observations: Sequence[Any],
    previous_actions: Sequence[Any],
    imposed_thoughts: Sequence[str | None] | None = None,
    guard: Guard | None = None,
) -> list[Step]:
    reasonings = policy.think(states, observations, previous_actions)
    for lane, thought in enumerate(imposed_thoughts or ()):
        if thought is not None:
            whole = thought
            if policy.language and policy.language.clauses == 2 and SEPARATOR not in thought:
                # It keeps its intention, so that it can resume its work.
                whole = split_thought(reasonings[lane].text)[0] + SEPARATOR + thought
            policy.steer(states[lane], whole)
            reasonings[lane] = Reasoning(thought, origin=Origin.TEACHER)

    objections: list[str | None] = [None] * len(states)
    if guard is not None:
        for lane, (state, observation) in enumerate(zip(states, observations, strict=True)):
            reasonings[lane], objections[lane] = _review(
                guard, policy, state, reasonings[lane], observation
            )

    steps = []
    choices = policy.act(states)
    if guard is not None and guard.announced is not None:
        for lane, (action, probabilities) in enumerate(choices):
            allowed = guard.announced(reasonings[lane].text, observations[lane])
            if action is not None and not allowed[action]:
                odds = np.ones(len(allowed)) if probabilities is None else probabilities
                choices[lane] = Choice(int(np.where(allowed, odds, -1).argmax()), probabilities)
    for reasoning, choice, objection in zip(reasonings, choices, objections, strict=True):
        thought, stack, origin, right_thought = reasoning
        if objection is not None:
            steps.append(Step(None, thought, stack, halted=True, reason=objection))
        else:
            action, probabilities = choice
            done = action is None
            steps.append(
                Step(
                    action, thought, stack, done, False, None, probabilities, origin, right_thought
                )
            )
    return steps


def _review(
    guard: Guard, policy: Policy, state: Any, reasoning: Reasoning, observation: Any
) -> tuple[Reasoning, str | None]:
    objection = guard.rule.objects_to(reasoning.text, observation)
    for _ in range(guard.rethinks):
        if objection is None or (another := policy.reconsider(state)) is None:
            break
        reasoning, objection = another, guard.rule.objects_to(another.text, observation)
    return reasoning, objection
