"""An episode made ready to show: what a page or a GIF says at each step."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thinkaloud.core.episode import Episode, Origin, Outcome
from thinkaloud.core.files import without_paths
from thinkaloud.core.spaces import Columns, Kind, Spaces
from thinkaloud.core.task import Task
from thinkaloud.core.transcript import action_text
from thinkaloud.evaluation.comparison import is_inferred
from thinkaloud.guards.profile import GuardProfile
from thinkaloud.tasks.pictures import replay_pictures
from thinkaloud.viewer.advice import Advice, advice_within
from thinkaloud.viewer.observations import draw_observations, shown_fields
from thinkaloud.viewer.values import (
    MOST_READINGS,
    READ_OUT,
    at_step,
    exact_action,
    readings,
    value_text,
)

MOST_STEPS = 5000
LONGEST_TITLE = 300  # characters
ORIGIN_MARKS = {Origin.NOISE: "noise", Origin.DETOUR: "detour", Origin.INFERRED: "inferred"}
MARKED_NOTES = ("given", "refused", "blocked", "unfamiliar", "missing")


@dataclass
class StepView:
    """An observation, and what came of it. The final one has no action."""

    thought: str | None = None
    stack: str | None = None
    action: str | None = None
    probabilities: list[float] | None = None
    reward: str | None = None
    marks: dict[str, str] = field(default_factory=dict)  # each kind, with any particulars
    notes: dict[str, str] = field(default_factory=dict)
    advice: Advice | None = None

    @property
    def reasoning(self) -> str | None:
        return self.thought or self.stack


class EpisodeView:
    """Without `advice`, the teacher's thoughts are those that the episode holds, if any."""

    def __init__(
        self,
        episode: Episode,
        spaces: Spaces,
        task: Task | None,
        number: int = 0,  # in its dataset or evaluation, from 0
        advice: Iterable[Advice | None] | None = None,
        was_played: bool = False,  # and not recorded, so only a step limit can have cut it short
    ) -> None:
        self.episode, self.spaces, self.number = episode, spaces, number
        self.cause: str | None = None  # of failure
        self.score: str | None = None  # of an agent that is shown beside the recorded actions
        self.notices: list[str] = []
        seen = len(next(iter(episode.observations.values())))
        whole = max(seen, len(episode) + (episode.outcome == Outcome.HALTED), 1)
        count = whole if len(episode) <= MOST_STEPS else MOST_STEPS
        self.ending: str | None = None
        if count < whole:
            self.notices.append(
                f"Only the first {count:,} of its {len(episode):,} steps are shown."
            )
        else:
            ending = ending_text(
                episode.outcome, episode.truncated, episode.halt_reason, was_played
            )
            self.ending = without_paths(ending)

        self._notes = dict(episode.notes)
        self.labels = self._step_labels(count)
        self.action_names = action_names(spaces)
        self._probabilities = self._confidence = None
        if np.shape(self._notes.get("probabilities", ()))[1:] == (len(self.action_names),):
            self._probabilities = self._notes.pop("probabilities")
        # `label` gives this note to every episode, with 1 for the labels that were there.
        if is_inferred(episode).any() or np.all(self._notes.get("confidence") == 1):
            self._confidence = self._notes.pop("confidence", None)
        self.steps = list(map(self._step, range(count)))
        self.facts = self._take_constant_notes()
        advice = advice_within(episode, spaces, task) if advice is None else advice
        for step, advised in zip(self.steps, advice, strict=False):
            step.advice = advised

        actions = {spaces.action.name: episode.actions[:count]}
        continuous = spaces.action.kind is Kind.NUMBER
        self.action_values = readings([spaces.action], actions) if continuous else {}
        self.recorded_values: list[list[float | str]] = []  # beside those, if they are an agent's
        self._observe({name: each[:count] for name, each in episode.observations.items()}, task)

    def _step_labels(self, count: int) -> list[str]:
        """The file's own numbers for its steps, or else their places."""
        if (given := self._notes.pop("step", None)) is None:
            return list(map(str, range(count)))
        return [value_text(at_step(given, at)) or "end" for at in range(count)]

    def _step(self, at: int) -> StepView:
        episode, step = self.episode, StepView()
        if at < len(episode):
            step.thought = at_step(episode.thoughts, at) or None
            step.stack = at_step(episode.stacks, at) or None
            step.action = exact_action(self.spaces, episode.actions[at])
            step.probabilities = shares(at_step(self._probabilities, at))
            step.reward = value_text(reward) if (reward := at_step(episode.rewards, at)) else None
            if mark := ORIGIN_MARKS.get(at_step(episode.origins, at)):
                sure = at_step(self._confidence, at) if mark == "inferred" else None
                step.marks[mark] = f"{sure:.0%} sure" if isinstance(sure, np.floating) else ""
        elif episode.outcome == Outcome.HALTED:
            is_stack = episode.thoughts is None and episode.stacks is not None
            setattr(step, "stack" if is_stack else "thought", episode.halted_reasoning)
            step.marks["halted"] = ""
        for name, column in self._notes.items():
            if text := value_text(at_step(column, at)):
                is_mark = name in MARKED_NOTES and column.dtype.kind in "OU"
                (step.marks if is_mark else step.notes)[name] = text
        return step

    def _take_constant_notes(self) -> dict[str, str]:
        """Those that are the same at every step are about the episode, and are shown once."""
        first, *others = self.steps[: max(1, len(self.episode))]
        facts = {
            name: text
            for name, text in first.notes.items()
            if others and all(step.notes.get(name) == text for step in others)
            if self.steps[-1].notes.get(name, text) == text
        }
        for step in self.steps:
            step.notes = {name: text for name, text in step.notes.items() if name not in facts}
        return facts

    def _observe(self, columns: Columns, task: Task | None) -> None:
        fields = shown_fields(self.spaces, columns)
        self.readings = readings(fields, columns)
        self.texts = {
            each.name: [text or "" for text in columns[each.name].tolist()]
            for each in fields
            if each.kind is Kind.TEXT
        }
        for noun, shown in (("observed values", fields), ("action's values", [self.spaces.action])):
            if (
                count := sum(math.prod(f.shape) for f in shown if f.kind in READ_OUT)
            ) > MOST_READINGS:
                self.notices.append(
                    f"Only the first {MOST_READINGS} of the {count:,} {noun} are shown."
                )
        world = replay_pictures(task, self.episode, len(self.steps) - 1) if task else None
        if task and task.draw and not world:
            name = without_paths(task.spec.name)
            self.notices.append(f"It doesn't replay in {name}, so its observations are shown.")
        self.pictures = world or draw_observations(fields, columns)
        changes = any(len(set(texts)) > 1 for texts in self.texts.values())
        has_numbers = any(each.kind is Kind.NUMBER for each in fields)
        self.is_dialogue = not self.pictures and (
            self.spaces.action.kind is Kind.TEXT or (changes and not has_numbers)
        )

    @property
    def title_field(self) -> str | None:
        """The text that says what the episode is about: best of all, a short one that stays."""

        def faults(name: str) -> tuple[bool, bool, bool]:
            first, *others = self.texts[name] or [""]
            return not first, len(first) > LONGEST_TITLE, any(text != first for text in others)

        return min(self.texts, key=faults, default=None)

    @property
    def title(self) -> str:
        return title_of("".join(self.texts[name][:1])) if (name := self.title_field) else ""

    def mark_unfamiliar(self, profile: GuardProfile, columns: Columns) -> None:
        """Inputs unlike an agent's training data. `columns` are the observations in its spaces."""
        if (familiarity := profile.familiarity) is None:
            return
        state, seen = familiarity.start(), len(next(iter(columns.values())))
        decided = len(self.episode) + (self.episode.outcome == Outcome.HALTED)
        for at, step in enumerate(self.steps[: min(seen, decided)]):
            if names := familiarity.unfamiliar(state, columns, at):
                step.marks["unfamiliar"] = ", ".join(names)


def title_of(opening: str) -> str:
    """Of a long text, the last line, which is where a text game states its goal."""
    last = opening.strip().rpartition("\n")[2]
    return last if len(opening) > LONGEST_TITLE // 2 and len(last.split()) > 4 else opening


def action_names(spaces: Spaces) -> list[str]:
    """Where the action is one of several."""
    choices = spaces.action.sizes[0] if spaces.action.sizes and not spaces.action.shape else 0
    return [action_text(spaces, action) for action in range(choices)]


def ending_text(
    outcome: Outcome, truncated: bool, halt_reason: str | None, was_played: bool = True
) -> str:
    if outcome == Outcome.HALTED:
        return "Halted by the guard" + (f": {halt_reason}" if halt_reason else "")
    verdict = {Outcome.SUCCESS: "Success", Outcome.FAILURE: "Failure"}.get(outcome, "Ended")
    if not truncated:
        return verdict
    if was_played:
        return f"{verdict} at the step limit"
    return "Cut short" if outcome == Outcome.UNKNOWN else f"{verdict}, cut short"


def shares(probabilities: Any) -> list[float] | None:
    """Rounded, if they are a vector of numbers."""
    usable = np.ndim(probabilities) == 1 and np.isfinite(probabilities).all()
    return [round(share, 3) for share in probabilities.tolist()] if usable else None
