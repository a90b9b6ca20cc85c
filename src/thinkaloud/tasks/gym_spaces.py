"""Reading Gymnasium's spaces into fields."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from thinkaloud.core.errors import UserError
from thinkaloud.core.images import BYTES, LARGEST_EXACT, LARGEST_SYMBOL, is_frame, pixel_range
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.tasks.babyai import conventions


def spaces_from_env(env: gym.Env) -> Spaces:
    return _spaces(env.observation_space, env.action_space, conventions.sizes_of_env(env))


def spaces_from_gymnasium(observation: gym.Space, action: gym.Space) -> Spaces:
    """Where there is no environment, whose wrappers would say more."""
    return _spaces(observation, action, conventions.sizes_of_space(observation))


def spaces_from_recording(
    observation: gym.Space, action: gym.Space, name: str | None, sample: Any
) -> Spaces:
    """Given the environment's id and one episode's observations, which show what wrappers did."""
    sizes = conventions.sizes_of_space(observation)
    if conventions.hold_for(observation, name):
        sizes |= conventions.sizes_of_sample(sample)
    return _spaces(observation, action, sizes)


def _spaces(observation: gym.Space, action: gym.Space, symbols: conventions.Sizes) -> Spaces:
    field = _leaf(action, "action")
    if isinstance(action, gym.spaces.Box):
        field = _with_bounds(Field("action", Kind.NUMBER, field.shape, str(action.dtype)), action)
    leaves = tuple(
        replace(leaf, kind=Kind.GRID, sizes=symbols[leaf.shape])
        if leaf.dtype == "uint8" and leaf.shape in symbols
        else leaf
        for leaf in _leaves(observation, ())
    )
    return Spaces(leaves, field)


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
    if not isinstance(space, gym.Space):
        raise UserError(
            f"The space of {name} is a {type(space).__module__}.{type(space).__name__}, and not "
            "one of gymnasium.spaces. If the environment imports the old gym package, import "
            "gymnasium in its place."
        )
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
    low, high = space.low.astype(float).min(initial=np.inf), space.high.max(initial=0)
    whole = space.low.dtype.kind != "f"
    if len(shape) in (2, 3) and space.low.dtype.kind in "iu" and low >= 0:
        if high <= LARGEST_SYMBOL:
            channels = shape[2] if len(shape) == 3 else 1
            sizes = (space.high.reshape(-1, channels).max(axis=0).astype(int) + 1).tolist()
            return Field(name, Kind.GRID, shape, dtype, sizes=tuple(sizes))
        if dtype == "uint8":
            return Field(name, Kind.IMAGE, shape, dtype)
    pixels = pixel_range(float(low), float(high), whole)
    exact = not whole or (low >= 0 and LARGEST_SYMBOL < high <= LARGEST_EXACT)
    if exact and is_frame(shape, pixels):
        if whole and pixels == BYTES:
            return Field(name, Kind.IMAGE, shape, "uint8")
        return Field(
            name, Kind.IMAGE, shape, "float32" if whole else dtype, low=pixels[:1], high=pixels[1:]
        )
    field = Field(name, Kind.NUMBER, shape, dtype)
    return _with_bounds(field, space) if len(shape) == 1 else field
