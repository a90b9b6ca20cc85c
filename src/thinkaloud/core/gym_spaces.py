"""Reading Gymnasium's spaces into fields, and its infos into outcomes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from thinkaloud.core.episode import Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Field, Kind, Spaces

LARGEST_SYMBOL = 63  # a grid of integers that go higher holds measurements, not symbols
MINIGRID_SYMBOLS = (11, 6, 3)  # kinds of object, colours, states of a door


def spaces_from_gymnasium(observation: gym.Space, action: gym.Space) -> Spaces:
    action_field = _leaf(action, "action")
    if action_field.kind in (Kind.GRID, Kind.IMAGE):
        action_field = replace(action_field, kind=Kind.NUMBER, sizes=())
    if action_field.kind is Kind.TEXT:
        raise UserError(f"Actions must be discrete, multi-discrete or continuous, not {action}.")
    if isinstance(action, gym.spaces.Box):
        action_field = _with_bounds(action_field, action)
    fields = list(_leaves(observation, ()))
    if is_minigrid(observation):  # its view declares the bounds of a picture, but holds symbols
        fields = [
            replace(field, kind=Kind.GRID, sizes=MINIGRID_SYMBOLS)
            if field.name == "image" and field.shape == (7, 7, 3)
            else field
            for field in fields
        ]
    return Spaces(tuple(fields), action_field)


def is_minigrid(observation: gym.Space) -> bool:
    keys = observation.spaces if isinstance(observation, gym.spaces.Dict) else ()
    return {"image", "direction", "mission"} <= set(keys)


def reported_outcome(info: Mapping[str, Any]) -> Outcome:
    """How an episode ended, where its last info says so."""
    for key in ("is_success", "success"):
        if info.get(key) is not None:
            return Outcome.SUCCESS if info[key] else Outcome.FAILURE
    return Outcome.UNKNOWN


def _with_bounds(field: Field, box: gym.spaces.Box) -> Field:
    limit = float(np.finfo(np.float32).max)  # JSON has no infinity
    low, high = (
        tuple(np.clip(bound.astype(float), -limit, limit).ravel().tolist())
        for bound in (box.low, box.high)
    )
    return replace(field, low=low, high=high)


def _leaves(space: gym.Space, path: tuple[str | int, ...]) -> Iterator[Field]:
    if isinstance(space, gym.spaces.Dict):
        for key, child in space.spaces.items():
            yield from _leaves(child, (*path, key if isinstance(key, str) else int(key)))
    elif isinstance(space, gym.spaces.Tuple):
        for index, child in enumerate(space.spaces):
            yield from _leaves(child, (*path, index))
    else:
        name = ".".join(map(str, path)) or "observation"
        yield replace(_leaf(space, "observation.action" if name == "action" else name), path=path)


def _leaf(space: gym.Space, name: str) -> Field:
    if isinstance(space, gym.spaces.Text) or (space.dtype is not None and space.dtype.kind == "U"):
        return Field(name, Kind.TEXT, dtype="object")
    shape, dtype = tuple(map(int, space.shape or ())), str(space.dtype)
    if isinstance(space, gym.spaces.MultiBinary):
        return Field(name, Kind.CATEGORY, shape, dtype, sizes=(2,) * int(np.prod(shape)))
    if isinstance(space, gym.spaces.Discrete | gym.spaces.MultiDiscrete):
        counts = space.n if isinstance(space, gym.spaces.Discrete) else space.nvec
        sizes, starts = np.ravel(counts).tolist(), np.ravel(space.start).tolist()
        spans = zip(starts, sizes, strict=True)
        labels = tuple(tuple(range(at, at + size)) for at, size in spans) if any(starts) else ()
        return Field(name, Kind.CATEGORY, shape, dtype, sizes=tuple(sizes), labels=labels)
    if not isinstance(space, gym.spaces.Box):
        raise UserError(f"{name} is a {type(space).__name__} space, which isn't supported.")
    if len(shape) in (2, 3) and space.low.dtype.kind in "iu" and space.low.min() >= 0:
        if space.high.max() <= LARGEST_SYMBOL:
            channels = shape[2] if len(shape) == 3 else 1
            sizes = (space.high.reshape(-1, channels).max(axis=0).astype(int) + 1).tolist()
            return Field(name, Kind.GRID, shape, dtype, sizes=tuple(sizes))
        if dtype == "uint8":
            return Field(name, Kind.IMAGE, shape, dtype)
    field = Field(name, Kind.NUMBER, shape, dtype)
    return _with_bounds(field, space) if len(shape) == 1 else field
