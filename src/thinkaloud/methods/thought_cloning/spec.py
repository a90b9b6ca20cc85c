"""What the data decides about the model: its words, its encoders and the form of its thoughts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from thinkaloud.acting.inputs import PREVIOUS_ACTION, no_action, perceive
from thinkaloud.acting.scaling import Scale
from thinkaloud.acting.vocabulary import MOST_WORDS, commonest_words, fewest_episodes
from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Columns, Field, Kind
from thinkaloud.core.text import split_thought, split_words
from thinkaloud.methods.base import TaskInfo, TrainingData
from thinkaloud.methods.thought_cloning.copying import survey_copying
from thinkaloud.methods.thought_cloning.recipe import CloningRecipe, LayeredRecipe
from thinkaloud.methods.thought_cloning.subtasks import survey_subtasks
from thinkaloud.methods.thought_cloning.symbols import survey_symbols
from thinkaloud.nets.chunking import measure_chunking
from thinkaloud.nets.encoders import ENCODERS
from thinkaloud.nets.heads import choose_head
from thinkaloud.nets.observation import ObservationEncoder, choose_encoders
from thinkaloud.nets.pretrained_images import with_pretrained_cameras
from thinkaloud.nets.pretrained_text import pretrained_text_spec

ACTION = "(action)"
TEXT = Field("(text)", Kind.TEXT, dtype="object")  # stands for all that a model reads
_SURVEYED_EPISODES = 20_000
_SURVEYED_THOUGHTS = 20_000
_SHARED_WORDS = 0.6
_USUAL = 0.9  # the share of thoughts that decides their form
_FEW_MISSING = 0.02  # of the thoughts, too few to be worth inferring
_LONGEST_INFERRED = 64  # words; sampling paragraphs for every step would stall training
_STRAY_THOUGHTS = 20  # steps


@dataclass(frozen=True)
class ModelSpec:
    words: list[str]
    encoders: dict[str, Any]  # by field
    head: dict[str, Any]
    clauses: int  # 2 if thoughts are `intention: plan`, else 1; 0 for behaviour cloning
    longest_clause: int  # in words
    actor_sees_all: bool
    infers_labels: bool
    copying: dict[str, Any] | None = None  # from `survey_copying`
    subtasks: dict[str, Any] | None = None  # from `survey_subtasks`
    symbols: dict[str, Any] | None = None  # from `survey_symbols`


def sees_last_action(info: TaskInfo) -> bool:
    """A program's position depends on what it last did, and a reply on what it answers."""
    return info.spaces.self_ending or info.spaces.action.kind is Kind.TEXT


def input_fields(info: TaskInfo, remembers: bool = False) -> tuple[Field, ...]:
    fields = info.memory.fields if info.memory else info.spaces.observation
    if not (remembers or sees_last_action(info)):
        return fields
    return (*fields, replace(info.spaces.action, name=PREVIOUS_ACTION))


def encoded_fields(info: TaskInfo, remembers: bool = False) -> tuple[Field, ...]:
    """The inputs, the action, which only the posterior sees, and text."""
    return (*input_fields(info, remembers), replace(info.spaces.action, name=ACTION), TEXT)


def episode_inputs(episode: Episode, info: TaskInfo, steps: int) -> Columns:
    previous = np.concatenate([no_action(info), episode.actions])[:steps]
    return perceive(info, info.memory and info.memory.start(), episode.observations, previous)


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in set(texts) for word in split_words(text)}


class TextCounts:
    """Thoughts by step and words by episode, read only as far as is needed to judge them."""

    def __init__(self, data: TrainingData, names: list[str], words: set[str], thinks: bool) -> None:
        self.thoughts: Counter[str] = Counter()
        self.labelled_episodes = self.well_labelled_episodes = 0
        self.said: Counter[str] = Counter()
        self.seen: set[str] = set()
        self.rare = set(words)  # in one episode at most
        wanted, counted = min(data.labelled_steps, _SURVEYED_THOUGHTS) if thinks else 0, 0
        for episode in data.episodes if words else ():
            columns = (episode.thoughts, episode.advised_thoughts) if thinks else ()
            thoughts = [t for each in columns if each is not None for t in each if t and t.strip()]
            self.thoughts.update(thoughts)
            self.labelled_episodes += bool(thoughts)
            self.well_labelled_episodes += 2 * len(thoughts) > len(episode)
            said = _words(thoughts)
            self.said.update(said)
            own = said.union(*(_words(episode.observations[name]) for name in names))
            own |= _words(episode.actions if episode.actions.dtype == object else ())
            self.rare -= own & self.seen
            self.seen |= own
            if (counted := counted + len(thoughts)) >= wanted and not self.rare:
                break

    def require_thoughts(self, steps: int) -> None:
        count = self.thoughts.total()
        stray = count < _STRAY_THOUGHTS and not self.well_labelled_episodes
        if stray or (len(self.thoughts) == 1 and count < min(steps / 2, _SURVEYED_THOUGHTS)):
            shown = ", ".join(repr(thought[:40]) for thought, _ in self.thoughts.most_common(3))
            few = f" but {shown}, on {count:,} of {steps:,} steps" if count else " to learn from"
            raise UserError(
                f"The dataset has no thoughts{few}. Label a few whole episodes, or use "
                "--method bc (no reasoning) or --method php (procedures)."
            )

    @property
    def has_two_clauses(self) -> bool:
        usual = sum(n for thought, n in self.thoughts.items() if all(split_thought(thought)))
        return usual >= _USUAL * self.thoughts.total()


def survey(
    recipe: CloningRecipe, info: TaskInfo, data: TrainingData, thinks: bool
) -> dict[str, Any]:
    names = [field.name for field in info.spaces.observation if field.kind is Kind.TEXT]
    by_field = {name: data.distinct_texts(f"observations.{name}") for name in names}
    texts = set[str]().union(*by_field.values())
    if info.spaces.action.kind is Kind.TEXT:
        texts |= data.distinct_texts("actions")
    thoughts: set[str] = set()
    if thinks:
        thoughts = data.distinct_texts("thoughts") | data.distinct_texts("advised_thoughts")
    observed, thought_words = _words(texts), _words(thoughts)
    counts = TextCounts(data, names, observed | thought_words, thinks)
    if thinks:
        counts.require_thoughts(data.steps)
    layered = recipe if isinstance(recipe, LayeredRecipe) else None
    clauses = (2 if layered and counts.has_two_clauses else 1) if thinks else 0
    parts = {part for t in thoughts for part in split_thought(t)} if clauses == 2 else thoughts

    kept = counts.seen - counts.rare
    if fewest_episodes(len(data.episodes)) == 1:
        kept |= observed & counts.seen
    said = {word for word, episodes in counts.said.items() if episodes > 1}
    if fewest_episodes(counts.labelled_episodes) == 1 or not said:
        said = set(counts.said)
    kept |= said
    words = [word for word in commonest_words(texts | parts) if word in kept][:MOST_WORDS]

    # Plans that take up the words of the mission can stand in for it.
    plans = {split_thought(thought)[1] for thought in thoughts}
    observed, planned = observed & kept, _words(plans) & said
    specific = clauses == 2 and len(observed & planned) >= _SHARED_WORDS * len(observed) > 0
    asked = layered.actor_sees if layered and thinks else "all"
    copying = None
    if layered and asked != "plan":
        copying = survey_copying(info, data, by_field, thinks)
    elif info.spaces.action.kind is Kind.TEXT:
        raise UserError("Text actions need the default preset, with actor_sees as auto or all.")
    sees_all = bool(copying or not specific) if asked == "auto" else asked == "all"
    gaps = data.labelled_steps < (1 - _FEW_MISSING) * data.steps
    hindsight = thinks and layered and layered.hindsight_share
    subtasks = survey_subtasks(info, data, words) if hindsight else None
    longest = max((len(split_words(part)) for part in parts), default=0)
    too_long = copying and longest > _LONGEST_INFERRED
    infers = bool(hindsight and gaps and not (subtasks or too_long))

    columns = (
        episode_inputs(episode, info, len(episode)) | {ACTION: episode.actions}
        for episode in islice(data.episodes, _SURVEYED_EPISODES)
    )
    symbols = _remembered(info, data) if layered and layered.sightings and not copying else None
    fields = [f for f in encoded_fields(info, symbols is not None) if infers or f.name != ACTION]
    encoders = choose_encoders(fields, columns)
    if layered and layered.image_encoder:
        encoders = with_pretrained_cameras(encoders, layered.image_encoder)
    if layered and layered.text_encoder:
        if not (texts or thinks):
            raise UserError("text_encoder is for texts or thoughts, and this model reads neither.")
        encoders[TEXT.name] = pretrained_text_spec(layered.text_encoder)
    head = choose_head(info.spaces.action, islice(data.episodes, _SURVEYED_EPISODES))
    if layered and head["name"] == "mixture" and not info.spaces.self_ending:
        head = _with_chunks(head, info, data, encoders)
    spec = ModelSpec(
        words, encoders, head, clauses, longest, sees_all, infers, copying, subtasks, symbols
    )
    return {name: value for name, value in asdict(spec).items() if value is not None}


def _remembered(info: TaskInfo, data: TrainingData) -> dict[str, Any] | None:
    """Only for discrete actions, and where neither the task nor the user supplies the parts."""
    if info.memory or info.spaces.self_ending or not info.spaces.action.sizes:
        return None
    if any(ENCODERS.is_own(ENCODERS.choose(f)) for f in input_fields(info, True) if f.sizes):
        return None
    symbols = survey_symbols(info.fields, data.episodes)
    return None if symbols is None else symbols._asdict()


def _with_chunks(
    head: dict[str, Any], info: TaskInfo, data: TrainingData, encoders: dict[str, Any]
) -> dict[str, Any]:
    """Not if a teacher made deliberate mistakes, which would be imitated as parts of chunks."""
    if any(episode.mistaken.any() for episode in islice(data.episodes, _SURVEYED_EPISODES)):
        return head
    episodes = ((episode_inputs(e, info, len(e)), e.actions) for e in data.episodes if len(e))
    plain: Any = ObservationEncoder(input_fields(info), encoders, 1).plain
    chunking = measure_chunking(episodes, plain, Scale(*head["config"]["scale"]).for_targets())
    if chunking is None:
        return head
    config = head["config"] | {"chunking": chunking._asdict(), "steps": data.steps}
    return head | {"name": "flow", "config": config}
