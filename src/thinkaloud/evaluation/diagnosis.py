"""Why an agent failed, read from its thoughts beside a teacher's."""

from collections import Counter

from thinkaloud.core.episode import Episode, Outcome
from thinkaloud.core.task import Task

_TELLING_SHARE = 0.25


def failure_cause(task: Task, episode: Episode) -> str | None:
    """The commonest disagreement in the second half of a failed episode, by when it was lost."""
    if episode.outcome == Outcome.HALTED:
        return "halted by the guard"
    thoughts, advised = episode.thoughts, episode.advised_thoughts
    if episode.outcome != Outcome.FAILURE or thoughts is None or advised is None:
        return None
    compare = task.compare_thoughts or (lambda ours, theirs: "wrong thought" * (ours != theirs))
    pairs = list(zip(thoughts, advised, strict=True))[len(episode) // 2 :]
    causes = Counter(compare(ours, theirs) for ours, theirs in pairs if ours and theirs)
    disagreements = [(count, cause) for cause, count in causes.items() if cause]
    if sum(count for count, _ in disagreements) <= _TELLING_SHARE * len(pairs):
        return "right thought, wrong actions"
    return max(disagreements)[1]
