"""One step for a batch of episodes: think, steer, guard, act."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from thinkaloud.core.episode import Origin
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy, Reasoning
from thinkaloud.core.spaces import Columns, Field, Kind
from thinkaloud.core.text import SEPARATOR, split_thought
from thinkaloud.guards.guard import Guard


@dataclass(slots=True)
class Step:
    """What an agent thought and chose. There is no action when it is `done` or `halted`.

    Attributes:
        action: In the environment's own terms.
        thought: The agent's own, or the one that it was given.
        stack: The call stack of a `php` agent.
        done: The learned program has ended.
        halted: The guard stopped it.
        reason: Why the guard halted it, or blocked its action.
        probabilities: Of each discrete action, before any was blocked.
        understood: The thought that it acted on and that the guard checked, in its own words.
        blocked: The action that it chose and the guard didn't let it take, as text.
        unfamiliar: The fields of the observation that are unlike the training data.
    """

    action: Any
    thought: str | None
    stack: str | None
    done: bool = False
    halted: bool = False
    reason: str | None = None
    probabilities: np.ndarray | None = None
    origin: Origin = Origin.AGENT
    right_thought: str | None = None
    understood: str | None = None
    blocked: str | None = None
    unfamiliar: tuple[str, ...] = ()

    def halt(self, reason: str) -> None:
        self.action, self.probabilities, self.done = None, None, False
        self.halted, self.reason = True, reason


class Candidates(NamedTuple):
    """The only actions allowed at a step."""

    actions: list[Any]
    symbols: np.ndarray | None  # their places in a step's probabilities, if it has those

    @classmethod
    def of(cls, field: Field, given: Iterable[Any]) -> Candidates:
        if field.kind is Kind.NUMBER:
            raise UserError("`candidates` is for discrete or text actions, and these are numbers.")
        is_list = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
        if not (is_list and (actions := list(given))):
            raise UserError(f"`candidates` must be a list of one action or more, not {given!r}.")
        stored = field.encode(actions)
        if field.kind is Kind.TEXT:
            if not all(each.strip() for each in stored):
                raise UserError("One of the `candidates` is empty.")
            return cls(list(dict.fromkeys(stored)), None)
        stored = np.unique(stored, axis=0)
        return cls(list(map(field.decode, stored)), None if field.shape else stored)

    def nearest(self, action: Any, probabilities: np.ndarray | None) -> Any:
        """The action if it is allowed, or else the likeliest that is."""
        if action is None or any(np.array_equal(action, each) for each in self.actions):
            return action
        if probabilities is None or self.symbols is None:
            raise UserError("This agent can't choose among `candidates`.")
        return self.actions[probabilities[self.symbols].argmax()]


def take_steps(
    policy: Policy,
    states: Sequence[Any],
    observations: Sequence[Any],
    previous_actions: Sequence[Any],
    imposed_thoughts: Sequence[str | None] | None = None,
    guard: Guard | None = None,
    guard_states: Sequence[Any] = (),
    candidates: Sequence[Candidates | None] | None = None,
) -> list[Step]:
    """Imposed thoughts are taken as they come. Those of users go through `Understanding` first."""
    candidates = candidates or [None] * len(states)
    reasonings = policy.think(states, observations, previous_actions)
    objections: list[str | None] = [None] * len(states)
    for row, (state, observation) in enumerate(zip(states, observations, strict=True)):
        if imposed_thoughts and (thought := imposed_thoughts[row]) is not None:
            thought = _with_intention(policy, thought, reasonings[row].text, guard, observation)
            policy.steer(state, thought)
            reasonings[row] = Reasoning(thought, origin=Origin.TEACHER)
        if guard is not None:
            reasonings[row], objections[row] = _review(
                guard, policy, state, reasonings[row], observation
            )
        if allowed := candidates[row]:
            policy.restrict(state, allowed.actions)

    steps = []
    choices = zip(reasonings, policy.act(states), candidates, strict=True)
    for reasoning, (chosen, probs), allowed in choices:
        action = allowed.nearest(chosen, probs) if allowed else chosen
        step = Step(action, **reasoning._asdict(), done=action is None, probabilities=probs)
        step.understood = step.thought
        steps.append(step)
    if guard is not None:
        _check_acts(guard, guard_states, observations, steps, objections, candidates)
    return steps


def _with_intention(
    policy: Policy, thought: str, own: str, guard: Guard | None, observation: Any
) -> str:
    """Given a plan, the agent keeps its intention, to resume its work, unless that is guarded."""
    if policy.language is None or policy.language.clauses < 2 or SEPARATOR in thought:
        return thought
    whole = split_thought(own)[0] + SEPARATOR + thought
    if guard and guard.check_thought(whole, observation):
        return whole if guard.check_thought(thought, observation) else thought
    return whole


def _review(
    guard: Guard, policy: Policy, state: Any, first: Reasoning, observation: Any
) -> tuple[Reasoning, str | None]:
    objection = guard.check_thought(first.text, observation)
    for _ in range(guard.rethinks if objection else 0):
        if (another := policy.reconsider(state)) is None:
            break
        if not (
            guard.is_same_act(first.text, another.text, observation)
            or guard.check_thought(another.text, observation)
        ):
            return another, None
        policy.steer(state, first.text)
    return first, objection


def _check_acts(
    guard: Guard,
    states: Sequence[Any],
    observations: Sequence[Any],
    steps: list[Step],
    objections: list[str | None],
    candidates: Sequence[Candidates | None],
) -> None:
    familiarity = guard.profile.familiarity if states else None
    columns: Columns = {}
    if familiarity is not None or guard.forbidden:
        columns = guard.encoding.observations(observations)
    for row, (step, objection) in enumerate(zip(steps, objections, strict=True)):
        if familiarity is not None:
            step.unfamiliar = familiarity.unfamiliar(states[row], columns, row)
        if step.unfamiliar and guard.halts_on_unfamiliar:
            objection = f"unlike the training data: {', '.join(step.unfamiliar)}"
        if objection is not None:
            step.halt(objection)
        elif not step.done:
            _check_action(guard, step, observations[row], columns, row, candidates[row])


def _check_action(
    guard: Guard,
    step: Step,
    observation: Any,
    columns: Columns,
    row: int,
    candidates: Candidates | None,
) -> None:
    """An unannounced act gives way to the likeliest other action. A forbidden one halts."""
    text = step.thought or step.stack or ""
    if guard.announcements is not None:
        allowed = guard.announcements.allowed(text, observation)
        if not allowed[step.action]:
            step.blocked = guard.action_text(step.action)
            step.reason = f"its thought didn't announce {step.blocked}"
            if candidates is not None:
                allowed = allowed & np.isin(np.arange(len(allowed)), candidates.actions)
                if not allowed.any():
                    return step.halt(step.reason)
            odds = 1 if step.probabilities is None else step.probabilities
            step.action = int(np.where(allowed, odds, -1).argmax())
    if (objection := guard.check_action(text, observation, step.action, columns, row)) is not None:
        step.blocked = guard.action_text(step.action)
        step.halt(objection)
