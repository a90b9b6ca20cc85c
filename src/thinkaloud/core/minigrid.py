"""Minigrid declares its grids of symbols with the bounds of a photograph."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from thinkaloud.core.spaces import Field, Kind, Spaces

VIEW_SYMBOLS = (11, 6, 3)  # kinds of object, colours, states of a door
WORLD_SYMBOLS = (11, 6, 4)  # the whole grid has the agent too, with its direction as its state
AGENT = 10
MINIGRID_IDS = ("MiniGrid-", "BabyAI-")


type Sizes = dict[tuple[int, ...], tuple[int, ...]]
"""For each shape of array that holds symbols, how many each channel has."""


def is_minigrid(observation: gym.Space) -> bool:
    keys = observation.spaces if isinstance(observation, gym.spaces.Dict) else ()
    return {"image", "direction", "mission"} <= set(keys)


def with_symbols(spaces: Spaces, sizes: Sizes) -> Spaces:
    def read(field: Field) -> Field:
        if field.dtype == "uint8" and field.shape in sizes:
            return replace(field, kind=Kind.GRID, sizes=sizes[field.shape])
        return field

    return replace(spaces, observation=tuple(map(read, spaces.observation)))


def sizes_of_sample(observations: Any) -> Sizes:
    """The shape in which one of Minigrid's episodes gives symbols, if it does."""
    frames = np.asarray(
        observations.get("image") if isinstance(observations, Mapping) else observations
    )
    if frames.ndim != 4 or frames.shape[3] != 3 or (frames >= WORLD_SYMBOLS).any():
        return {}
    return {frames.shape[1:]: WORLD_SYMBOLS if AGENT in frames[..., 0] else VIEW_SYMBOLS}


def sizes_of_space(observation: gym.Space) -> Sizes:
    return {(7, 7, 3): VIEW_SYMBOLS} if is_minigrid(observation) else {}


def sizes_of_env(env: gym.Env) -> Sizes:
    """The shapes in which an environment, under any of Minigrid's wrappers, gives symbols."""
    layers = [env]
    while isinstance(layers[-1], gym.Wrapper):
        layers.append(layers[-1].env)
    # By name, since importing Minigrid is slow.
    classes = {kind.__name__ for layer in layers for kind in type(layer).__mro__}
    if "MiniGridEnv" not in classes or any(name.startswith("RGBImg") for name in classes):
        return sizes_of_space(env.observation_space)
    if "FullyObsWrapper" in classes:
        rows, columns = env.get_wrapper_attr("width"), env.get_wrapper_attr("height")
        sizes: tuple[int, ...] = WORLD_SYMBOLS
    else:
        rows = columns = env.get_wrapper_attr("agent_view_size")
        sizes = VIEW_SYMBOLS
    bits = sum(VIEW_SYMBOLS)  # of OneHotPartialObsWrapper
    return {(rows, columns, 3): sizes, (rows, columns, bits): (2,) * bits}
