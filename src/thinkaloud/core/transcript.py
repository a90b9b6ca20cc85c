"""An episode as a few lines of text."""

from itertools import groupby
from typing import Any

import numpy as np

from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Kind, Spaces

MOST_LINES = 30
MOST_ACTIONS = 12
LONGEST_TEXT = 160  # characters


def action_text(spaces: Spaces, stored: Any) -> str:
    if spaces.action_names:
        return spaces.action_names[int(stored)]
    if spaces.action.kind is Kind.NUMBER:
        return np.array2string(np.asarray(stored), precision=3)
    return str(spaces.action.decode(stored))


def transcript(episode: Episode, spaces: Spaces) -> str:
    """The opening text, then each thought or stack with the actions taken under it."""
    texts = (field.name for field in spaces.observation if field.kind is Kind.TEXT)
    lines = [f"  {name}: {_clipped(episode.observations[name][0])}" for name in texts]
    reasoning = episode.stacks if episode.thoughts is None else episode.thoughts
    said = [None] * len(episode) if reasoning is None else reasoning
    in_words = spaces.action.kind is Kind.TEXT  # then each step has a line of its own
    spans = groupby(range(len(episode)), lambda t: (said[t], in_words and t))
    for number, ((text, _), span) in enumerate(spans):
        if number == MOST_LINES:
            lines.append("       ...")
            break
        steps = list(span)
        with np.printoptions(threshold=8, edgeitems=2):  # a robot may have dozens of joints
            actions = [action_text(spaces, episode.actions[t]) for t in steps[:MOST_ACTIONS]]
        actions += ["..."] * (len(steps) > MOST_ACTIONS)
        quoted = f'"{_clipped(text)}"' if text else "(no reasoning)"
        lines.append(f"  {steps[0]:4} {quoted} -> {', '.join(map(_clipped, actions))}")
    reason = f" ({episode.halt_reason})" if episode.halt_reason else ""
    return "\n".join([*lines, f"  outcome: {episode.outcome}{reason}, {len(episode)} steps"])


def _clipped(text: str) -> str:
    """On one line. A long text keeps both its ends."""
    text, half = " ".join(text.split()), LONGEST_TEXT // 2
    return text if len(text) <= LONGEST_TEXT else f"{text[:half]} ... {text[-half:]}"
