"""From a head's outputs to an action for each episode. A cutoff of 1 asks for the likeliest."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from thinkaloud.acting.sampling import Pick, Sampler, draw, draw_in_time
from thinkaloud.acting.scaling import Scale
from thinkaloud.core.policy import Choice
from thinkaloud.core.spaces import Field
from thinkaloud.core.tool_calls import canonical

_STILL = 0.15  # a motion under this is a pause
_TOKENS_PER_CHOICE = 4  # a command is several draws, so each one's cutoff is stricter


class Chunking(NamedTuple):
    """Numbers and actions are standardised."""

    horizon: int  # actions in a chunk
    executed: int  # of them, before the next chunk is drawn
    reads: Sequence[str]  # fields that give plain features, those of numbers first
    size: int  # of all those features
    periods: Sequence[tuple[int, float]]  # which numbers are angles, and a whole turn of each
    fit: Any  # [numbers + 1, elements]: a chunk is relative to [numbers, 1] @ fit
    spread: Any  # of what that leaves, for each element of a chunk


def choose_symbols(
    field: Field, logits: Sequence[np.ndarray], samplers: Sequence[Sampler], cutoff: float
) -> list[Choice]:
    """From the log-probabilities of each element of a discrete action."""
    drawn = [
        draw_in_time(each, samplers, cutoff, ("action", element))[0]
        for element, each in enumerate(logits)
    ]
    actions = np.stack(drawn, 1).reshape(-1, *field.shape)
    for row, sampler in enumerate(samplers):
        if sampler.candidates is not None:
            given = field.encode(sampler.candidates)
            elements = zip(logits, given.reshape(len(given), -1).T, strict=True)
            joint = np.sum([each[row, symbols] for each, symbols in elements], 0)
            actions[row] = given[draw(joint[None], [sampler], cutoff)[0][0]]
    probs = np.exp(logits[0]) if len(logits) == 1 else [None] * len(actions)
    return [Choice(field.decode(row), p) for row, p in zip(actions, probs, strict=True)]


def decode_numbers(field: Field, scale: Scale, standard: np.ndarray) -> list[Choice]:
    actions = standard * np.array(scale.spread) + scale.centre
    if field.low:
        actions = actions.clip(field.low, field.high)
    if np.dtype(field.dtype).kind != "f":
        actions = actions.round()
    return [Choice(field.decode(row)) for row in actions.reshape(-1, *field.shape)]


def draw_components(
    log_weights: np.ndarray, samplers: Sequence[Sampler], cutoff: float
) -> np.ndarray:
    return draw_in_time(log_weights, samplers, cutoff, "component")[0]


def follow_chunks(
    chunking: Chunking,
    sample: Callable[[list[int], np.ndarray], np.ndarray],
    motion: np.ndarray,
    samplers: Sequence[Sampler],
    cutoff: float,
) -> np.ndarray:
    """Each episode's next action. `sample` makes chunks from noise, for rows that have none."""
    if rows := [row for row, sampler in enumerate(samplers) if not sampler.chunk]:
        free = [samplers[row] for row in rows]
        noise = np.array([[x.random.gauss() for _ in chunking.spread] for x in free], np.float32)
        chunks, still = sample(rows, noise * (cutoff < 1)), (motion[rows] < _STILL).tolist()
        for sampler, chunk, is_still in zip(free, chunks, still, strict=True):
            # A pause is sat out, since drawing again would put off its end for ever.
            pauses = is_still and sampler.state.get("still")
            sampler.state["still"] = is_still and bool(chunking.reads)
            taken = 1 if cutoff >= 1 else chunking.horizon if pauses else chunking.executed
            sampler.chunk.extend(np.split(chunk, chunking.horizon)[:taken])
    return np.stack([sampler.chunk.pop(0) for sampler in samplers])


def choose_texts(
    write: Callable[[list[int], Pick], list[str]],
    nll: Callable[[int, list[str]], np.ndarray],
    samplers: Sequence[Sampler],
    cutoff: float,
) -> list[Choice]:
    """`write` gives a text for each of some rows, and `nll` scores one row's candidates."""
    cutoff **= 1 / _TOKENS_PER_CHOICE
    free = [row for row, sampler in enumerate(samplers) if sampler.candidates is None]

    def pick(logits: np.ndarray, going: np.ndarray) -> np.ndarray:
        return draw(logits, [samplers[free[each]] for each in going], cutoff)[0]

    actions = dict(zip(free, map(canonical, write(free, pick)), strict=True)) if free else {}
    for row, sampler in enumerate(samplers):
        if (given := sampler.candidates) is not None:
            logits = -nll(row, list(map(canonical, given)))
            actions[row] = given[draw(logits[None], [sampler], cutoff)[0][0]]
    return [Choice(actions[row]) for row in range(len(samplers))]
