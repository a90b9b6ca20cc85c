"""Whether a model copies from its episode's texts, and teaching it to copy unknown words."""

import string
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from random import Random
from typing import Any

import numpy as np

from thinkaloud.acting.lexicon import Lexicon, LexiconCounts, Tier, tokens_of
from thinkaloud.acting.vocabulary import fewest_episodes
from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Kind
from thinkaloud.core.text import SPACED_WORD
from thinkaloud.methods.base import TaskInfo, TrainingData

_SURVEYED_EPISODES = 20_000
_FIRST_EPISODES = 300  # which decide whether thoughts quote
_LONG_TEXT = 1000  # characters, beyond which attention is quicker than an LSTM, and finds more
_QUOTED_WORDS = 10
_RARE_QUOTES = 0.05  # the share of episodes whose thoughts quote a word that no other's do


def _written(episode: Episode, thinks: bool) -> tuple[list[str], list[str]]:
    """Its thoughts and its text actions."""
    thoughts = (episode.thoughts, episode.advised_thoughts) if thinks else ()
    actions = (episode.actions, episode.advised_actions) if episode.actions.dtype == object else ()
    one, other = (
        [text for column in columns if column is not None for text in column.tolist() if text]
        for columns in (thoughts, actions)
    )
    return one, other


def _observed(episode: Episode, names: Sequence[str]) -> set[str]:
    return {text for name in names for text in episode.observations[name].tolist()}


def survey_copying(
    info: TaskInfo, data: TrainingData, texts: dict[str, set[str]], thinks: bool
) -> dict[str, Any] | None:
    """The config of a model that copies, or None if it needn't. `texts` are those of each field."""
    fields = info.fields
    names = [field.name for field in fields if len(texts.get(field.name, ())) > 1]
    spatial = any(field.kind in (Kind.GRID, Kind.SET) for field in fields)
    is_long = any(len(text) > _LONG_TEXT for distinct in texts.values() for text in distinct)
    commands = info.spaces.action.kind is Kind.TEXT
    if not (commands or is_long or (thinks and _quotes(data, names, spatial))):
        return None
    counts, labelled, steps, read, wrote = LexiconCounts(), 0, 0, 0, 0
    for episode in islice(data.episodes, _SURVEYED_EPISODES):
        observed, (thoughts, actions) = _observed(episode, names), _written(episode, thinks)
        counts.add(tokens_of(observed), tokens_of(thoughts + actions))
        labelled, steps = labelled + bool(thoughts or actions), steps + len(episode)
        read += sum(map(len, observed))
        wrote += sum(map(len, [*set(thoughts), *actions]))
    return {
        "fields": names,
        "lexicon": counts.config(fewest_episodes(counts.episodes), fewest_episodes(labelled)),
        "characters": (read + wrote) // max(steps, 1),  # in a step
    }


def _quotes(data: TrainingData, names: Sequence[str], spatial: bool) -> bool:
    """Whether thoughts take many words from observations. A grid world's are a closed list."""
    counts, quotes = LexiconCounts(), []
    for episode in islice(data.episodes, _FIRST_EPISODES * bool(names)):
        if thoughts := _written(episode, True)[0]:
            quotes.append(tokens_of(thoughts) & tokens_of(_observed(episode, names)))
            counts.add(quotes[-1], quotes[-1])
    rare = sum(any(counts.written[word] == 1 for word in each) for each in quotes)
    many = not spatial and len(counts.written) >= _QUOTED_WORDS
    return many or rare > max(_RARE_QUOTES * len(quotes), _QUOTED_WORDS)


def with_new_words(episode: Episode, lexicon: Lexicon, random: Random) -> Episode:
    """The same episode, but half of the words that it copies are made up."""
    written = tokens_of(text for each in _written(episode, True) for text in each)
    names = [name for name, values in episode.observations.items() if values.dtype == object]
    copied = sorted(written & tokens_of(_observed(episode, names)))
    new = {
        word.casefold(): "".join(_like(letter, random) for letter in word.casefold())
        for word in copied
        if lexicon.tier(word) >= Tier.COMMON and random.random() < 0.5
    }

    def respell(match: Any) -> str:
        word, made_up = match[0], new.get(match[0].casefold())
        if made_up is None:
            return word
        return made_up.upper() if word.isupper() else made_up.title() if word.istitle() else made_up

    def rewrite(texts: Any) -> Any:
        if texts is None or texts.dtype != object:
            return texts
        rewritten = {text: text and SPACED_WORD.sub(respell, text) for text in set(texts.tolist())}
        return np.array([rewritten[text] for text in texts.tolist()], object)

    columns = ("thoughts", "advised_thoughts", "actions", "advised_actions")
    return replace(
        episode,
        observations={name: rewrite(each) for name, each in episode.observations.items()},
        **{name: rewrite(getattr(episode, name)) for name in columns},
    )


def _like(character: str, random: Random) -> str:
    if character.isdigit():
        return random.choice(string.digits[1:])
    return random.choice(string.ascii_lowercase) if character.isalpha() else character
