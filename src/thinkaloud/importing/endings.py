"""Noticing that a log's episodes end because the work was done."""

from collections import Counter
from collections.abc import Iterable, Iterator

from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Kind, Spaces
from thinkaloud.core.transcript import action_text

_FEWEST_EPISODES = 5
_NEARLY_ALL = 0.9


class Endings:
    """Watches episodes as they are written."""

    def __init__(self, spaces: Spaces) -> None:
        self._spaces, self._has_stacks = spaces, False
        self._last: Counter[int] = Counter()
        self._earlier: Counter[int] = Counter()

    def watch(self, episodes: Iterable[Episode]) -> Iterator[Episode]:
        action = self._spaces.action
        for episode in episodes:
            self._has_stacks |= episode.stacks is not None
            if action.kind is Kind.CATEGORY and not action.shape:
                self._last.update(episode.actions[-1:].tolist())
                self._earlier.update(episode.actions[:-1].tolist())
            yield episode

    def advice(self) -> str | None:
        sign = "Call stacks suggest a program" if self._has_stacks else None
        for action, count in self._last.most_common(1):
            usual = count >= max(_FEWEST_EPISODES, _NEARLY_ALL * self._last.total())
            if usual and 2 * self._earlier[action] < self._earlier.total():
                name = action_text(self._spaces, action)
                sign = f"{count:,} of {self._last.total():,} episodes end with {name}"
        return sign and (
            f"  {sign}. If they end because the work was done, import with --self-ending, or the "
            "agent will never stop."
        )
