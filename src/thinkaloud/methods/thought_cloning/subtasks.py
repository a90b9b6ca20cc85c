"""Whether a dataset's thoughts are subtasks: a few that recur, and that each last a while."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from thinkaloud.acting.scaling import measure_scale
from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Kind, Spaces
from thinkaloud.core.spans import spans_of
from thinkaloud.core.text import folded_words, split_words
from thinkaloud.guards.features import Features
from thinkaloud.methods.base import TaskInfo, TrainingData

_MOST_STEPS = 50_000  # of labelled episodes that are learned from
_MOST_SUBTASKS = 64
_SHORTEST = 8  # steps, for the median span
_RECURRING = 0.8  # the least share of spans whose thought another episode has too
_MOST_WORDS = 32
_KINDS = Kind.NUMBER, Kind.CATEGORY, Kind.IMAGE, Kind.TEXT  # of the observations


class Subtasks(NamedTuple):
    names: Sequence[str]
    span: float  # the median, in steps
    words: Sequence[str]  # of the observed texts, that tell some labelled steps from others
    scale: Any  # of `readings`


def survey_subtasks(
    info: TaskInfo, data: TrainingData, vocabulary: Sequence[str]
) -> dict[str, Any] | None:
    """`Subtasks` as JSON, if the thoughts are such. It holds no word that the vocabulary lacks."""
    spaces, known = info.spaces, set(vocabulary)
    thoughts = data.distinct_texts("thoughts")
    names = sorted(each for each in thoughts if each and known.issuperset(split_words(each)))
    readable = all(each.kind in _KINDS for each in spaces.observation)
    if info.memory or not readable or spaces.action.kind is Kind.TEXT:
        return None
    if not 1 < len(names) <= _MOST_SUBTASKS:
        return None

    texts = [each.name for each in spaces.observation if each.kind is Kind.TEXT]
    observed = {text for name in texts for text in data.distinct_texts(f"observations.{name}")}
    allowed = {word for each in known for word in folded_words(each)}
    counts = Counter(
        word for text in sorted(observed) for word in dict.fromkeys(folded_words(text))
    )
    words = [w for w, n in counts.most_common() if n < len(observed) and w in allowed][:_MOST_WORDS]

    spans, rows = [], []
    for episode in labelled_episodes(data):
        assert episode.thoughts is not None
        spans.append(spans_of(filter(None, episode.thoughts)))
        rows.append(readings(spaces, words, episode))
    episodes = Counter(name for each in spans for name in {name for _, _, name in each})
    least = min(2, len(spans))
    recurs = [name in names and episodes[name] >= least for each in spans for _, _, name in each]
    span = np.median([stop - start for each in spans for start, stop, _ in each]).item()
    if span < _SHORTEST or np.mean(recurs) < _RECURRING:
        return None
    return Subtasks(names, span, words, list(measure_scale(np.concatenate(rows))))._asdict()


def labelled_episodes(data: TrainingData, most_steps: int = _MOST_STEPS) -> Iterator[Episode]:
    """The first ones that have thoughts, read no further than is needed."""
    steps = labelled = 0
    for episode in data.episodes:
        if episode.thoughts is not None and episode.thoughts.any():
            yield episode
            steps += len(episode)
        labelled += int(episode.labelled.sum())
        if steps > most_steps or labelled >= data.labelled_steps:
            return


def readings(spaces: Spaces, words: Sequence[str], episode: Episode) -> np.ndarray:
    """[steps, numbers]: the observation and action. Categories are one-hot, and images averaged."""
    columns = {name: values[: len(episode)] for name, values in episode.observations.items()}
    columns[spaces.action.name] = episode.actions
    features, parts = Features(spaces, words), []
    for field in (*spaces.observation, spaces.action):
        values = columns[field.name]
        if field.kind is Kind.CATEGORY:
            elements = zip(values.reshape(len(values), -1).T, field.sizes, strict=True)
            parts += [symbols[:, None] == np.arange(size) for symbols, size in elements]
        else:
            parts.append(features.of(field, values))
    return np.hstack(parts, dtype=float)
