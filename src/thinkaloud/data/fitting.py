"""Fitting datasets, agents and tasks to one another."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from thinkaloud.core.console import log
from thinkaloud.core.episode import Episode
from thinkaloud.core.policy import Policy
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import Task
from thinkaloud.data.checks import placed
from thinkaloud.data.dataset import Dataset
from thinkaloud.data.translated import TranslatedDataset, TranslatedPolicy
from thinkaloud.data.translation import Translation
from thinkaloud.guards.guard import Encoding


def data_for_agent(dataset: Dataset, spaces: Spaces) -> Dataset:
    """The dataset, read in the spaces that an agent learned."""
    with placed(f"{dataset.path} doesn't fit the agent"):
        return _translated(dataset, Translation(dataset.spaces, spaces))


def data_for_task(dataset: Dataset, task: Task) -> Dataset:
    """The dataset, read in the task's spaces."""
    return _translated(dataset, translation_to_task(dataset.spaces, task, dataset.path))


def translation_to_task(spaces: Spaces, task: Task, source: object) -> Translation:
    with placed(f"{source} doesn't fit {task.spec.name}"):
        translation = Translation(spaces, task.spaces, to_environment=True)
    _announce(translation)
    return translation


def policy_for_task(policy: Policy, spaces: Spaces, task: Task, quietly: bool = False) -> Policy:
    """A policy that learned in `spaces`, taking the task's observations and giving its actions."""
    if _outline(spaces) == _outline(task.spaces):
        return policy
    with placed(f"{task.spec.name} doesn't fit the agent"):
        translated = TranslatedPolicy(policy, spaces, task.spaces)
    if not quietly:
        _announce(translated.inward)
    return translated


def encoding_between(given: Spaces, own: Spaces) -> Encoding:
    """From an environment's values to the stored ones of an agent that learned in `own`."""
    if _outline(given) == _outline(own):
        return Encoding(own.encode, own.action.encode)
    inward = Translation(given, own)
    return Encoding(
        lambda observations: inward.observations(given.encode(observations)),
        lambda actions: inward.actions(given.action.encode(actions)),
    )


def in_own_terms(labelled: Iterable[Episode], dataset: Dataset) -> Iterator[Episode]:
    """Episodes from `data_for_agent(dataset, ...)`, with the dataset's own values put back."""
    for episode, stored in zip(labelled, dataset, strict=True):
        yield replace(
            episode,
            observations=stored.observations,
            actions=stored.actions,
            advised_actions=stored.advised_actions,
        )


def _translated(dataset: Dataset, translation: Translation) -> Dataset:
    if translation.source == translation.target:
        return dataset
    return TranslatedDataset(
        dataset.path, translation.target, dataset.task, dataset.source, dataset.shards, translation
    )


def _outline(spaces: Spaces) -> list[object]:
    """All that decides how an environment's values are read."""
    fields = (*sorted(spaces.observation, key=lambda field: field.name), spaces.action)
    return [replace(field, columns=()) for field in fields]


def _announce(translation: Translation) -> None:
    if guesses := translation.match.guesses:
        pairs = (f"{found.names[0]} as {wanted.names[0]}" for found, wanted in guesses[:12])
        log.info("Going by their order, reading %s.", ", ".join(pairs))
