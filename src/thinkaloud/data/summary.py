"""What commands say of a dataset."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from thinkaloud.core.episode import Origin
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.core.transcript import transcript
from thinkaloud.data.dataset import Dataset


@dataclass(frozen=True)
class DatasetSummary:
    path: str
    task: str | None
    episodes: int
    steps: int
    labelled_steps: int
    failed: int
    details: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        # "0 failed" would mislead about a log that has no outcomes.
        failed = f" ({self.failed:,} failed)" if self.failed else ""
        lines = [
            f"{self.path}: {self.episodes:,} episodes{failed}, "
            f"{self.steps:,} steps ({self.labelled_steps:,} labelled)"
        ]
        for title, value in self.details.items():
            if isinstance(value, dict):
                value = "\n".join(f"  {name}: {each}" for name, each in value.items())
            if value:
                lines += ["", f"{title.replace('_', ' ').capitalize()}:", str(value)]
        return "\n".join(lines)


def summarise(dataset: Dataset) -> DatasetSummary:
    return DatasetSummary(
        path=str(dataset.path),
        task=dataset.task.name if dataset.task else None,
        episodes=len(dataset),
        steps=dataset.steps,
        labelled_steps=dataset.labelled_steps,
        failed=dataset.failed,
    )


def survey(dataset: Dataset) -> DatasetSummary:
    """The summary, with what only reading every episode shows."""
    origins = np.zeros(len(Origin), np.int64)
    reasoning: Counter[str] = Counter()
    first = ""
    for episode in dataset:
        first = first or transcript(episode, dataset.spaces)
        if episode.origins is not None:
            origins += np.bincount(episode.origins, minlength=len(Origin))
        for texts in (episode.thoughts, episode.stacks):
            reasoning.update(() if texts is None else texts.tolist())
    del reasoning[None]
    summary, spaces = summarise(dataset), dataset.spaces
    source = {"task": summary.task, **dataset.source}
    details = {
        "source": {name: value for name, value in source.items() if value is not None},
        "observations": {each.name: describe_field(each) for each in spaces.observation},
        "actions": {"action": describe_field(spaces.action)},
        "steps_by_origin": {o.name.lower(): int(origins[o]) for o in Origin if origins[o]},
        "commonest_reasoning": dict(reasoning.most_common(5)),
        "first_episode": first,
    }
    return replace(summary, details=details)


def describe_field(field: Field) -> str:
    text = f"{field.kind} {list(field.shape)}" if field.shape else str(field.kind)
    if field.kind is Kind.IMAGE and field.low:
        text += f" from {field.low[0]:g} to {field.high[0]:g}"
    if field.sizes:
        text += f" of {_some(field.sizes)} values"
    if field.labels and not field.shape:
        text += f": {_some([repr(label) for label in field.labels[0]])}"
    return text


def _some(values: Sequence[object]) -> str:
    return ", ".join(map(str, values[:8])) + ", ..." * (len(values) > 8)
