"""Making the profile that a checkpoint carries for guards."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Language
from thinkaloud.core.task import Task
from thinkaloud.data.stream import EpisodeStream
from thinkaloud.guards.familiarity import Familiarity
from thinkaloud.guards.profile import GuardProfile

_INFERRED_STEPS = 3000


def profiler(
    earlier: GuardProfile,
    stream: EpisodeStream,
    language: Language,
    task: Task | None,
    label: Callable[[Iterable[Episode]], Iterator[Episode]],
    complete: Callable[[Episode], Episode],
) -> Callable[[bool], dict[str, Any]]:
    """A program may have procedures that no label shows, so when finished it labels its data."""
    with_acts = task is None or task.announcements is None

    def shuffled() -> Iterator[Episode]:
        return (complete(stream[position]) for position in range(len(stream)))

    @cache
    def familiarity() -> Familiarity:
        return Familiarity.fit(earlier.spaces, shuffled(), language.words)

    @cache
    def learn(infers: bool) -> dict[str, Any]:
        inferred: list[Episode] = []
        if infers:
            count = max(1, _INFERRED_STEPS * len(stream) // stream.steps)
            with suppress(UserError):  # a trace that can't be labelled mustn't cost the run
                inferred += label(islice(shuffled(), count))
        learned = earlier.learn(shuffled, len(stream), language, with_acts, familiarity(), inferred)
        return learned.to_json()

    lacks_stacks = language.call_graph is not None and stream.labelled_steps < stream.steps
    return lambda finished: learn(finished and lacks_stacks)
