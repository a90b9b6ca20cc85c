"""What the data decides about the model: its words, its scales and the form of its thoughts."""

from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any

from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.core.text import SEPARATOR, split_thought, split_words
from thinkaloud.methods.thought_cloning.recipe import CloningRecipe, LayeredRecipe
from thinkaloud.nets.fields import measure_scales
from thinkaloud.nets.method import Lesson, Setting
from thinkaloud.nets.vocabulary import commonest_words

PREVIOUS_ACTION = "(previous action)"
_SURVEYED_EPISODES = 20_000
_SHARED_WORDS = 0.6


@dataclass(frozen=True)
class Blueprint:
    words: list[str]
    scales: dict[str, Any]
    action_scales: dict[str, Any]
    clauses: int  # 2 if every thought is `intention: plan`, else 1; 0 for behaviour cloning
    longest_clause: int  # in words
    actor_sees_all: bool
    infers_labels: bool


def input_fields(setting: Setting) -> tuple[Field, ...]:
    """A self-ending agent follows a program, whose position depends on what it last did."""
    fields = setting.memory.fields if setting.memory else setting.spaces.observation
    if not setting.spaces.self_ending:
        return fields
    return (*fields, replace(setting.spaces.action, name=PREVIOUS_ACTION))


def split_clauses(thought: str | None, clauses: int) -> tuple[str, ...]:
    """A thought's clauses, with "" for those that it lacks."""
    return split_thought(thought or "") if clauses == 2 else (thought or "",)


def survey(recipe: CloningRecipe, setting: Setting, lesson: Lesson, thinks: bool) -> dict[str, Any]:
    thoughts: set[str] = set()
    if thinks:
        thoughts = lesson.distinct_texts("thoughts") | lesson.distinct_texts("advised_thoughts")
        thoughts = {thought for thought in thoughts if thought.strip()}
        if not thoughts:
            raise UserError(
                "The dataset has no thoughts to learn from. Add some, or use --method bc "
                "(no reasoning) or --method php (procedures)."
            )
    layered = recipe if isinstance(recipe, LayeredRecipe) else None
    two_part = layered and all(
        t.count(SEPARATOR) == 1 and all(split_clauses(t, 2)) for t in thoughts
    )
    clauses = (2 if two_part else 1) if thinks else 0
    parts = {part for thought in thoughts for part in split_clauses(thought, clauses)}
    names = [field.name for field in setting.spaces.observation if field.kind is Kind.TEXT]
    texts = {text for name in names for text in lesson.distinct_texts(f"observations.{name}")}

    # Plans that take up the words of the mission can stand in for it.
    plans = {split_clauses(thought, clauses)[-1] for thought in thoughts}
    observed, planned = set(commonest_words(texts)), set(commonest_words(plans))
    specific = clauses == 2 and len(observed & planned) >= _SHARED_WORDS * len(observed) > 0
    asked = layered.actor_sees if layered and thinks else "all"
    sees_all = not specific if asked == "auto" else asked == "all"
    infers = bool(
        thinks and layered and layered.hindsight_share and lesson.labelled_steps < lesson.steps
    )

    def sample() -> Any:
        return islice(lesson.episodes, _SURVEYED_EPISODES)

    spaces = setting.spaces
    action_scales = measure_scales(
        [spaces.action], ({spaces.action.name: e.actions} for e in sample())
    )
    scales = measure_scales(spaces.observation, (episode.observations for episode in sample()))
    scales[PREVIOUS_ACTION] = action_scales.get(spaces.action.name, [])
    longest = max((len(split_words(part)) for part in parts), default=0)
    words = commonest_words(texts | parts)
    return asdict(Blueprint(words, scales, action_scales, clauses, longest, sees_all, infers))
