"""What holds for every Minigrid environment, though its spaces and infos don't say so.

Its grids of symbols are declared with the bounds of a photograph, and only success is rewarded.
Users' environments and recordings are checked against this, so it doesn't import Minigrid.
"""

import importlib
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from thinkaloud.tasks.babyai.symbols import CHANNEL_SIZES, VIEW

WORLD_SYMBOLS = (11, 6, 4)  # the whole grid has the agent too, with its direction as its state
AGENT = 10
ENTRY_POINT = "minigrid.envs"


type Sizes = dict[tuple[int, ...], tuple[int, ...]]
"""For each shape of array that holds symbols, how many each channel has."""


def register(name: str) -> None:
    """Make an id known to Gymnasium, if it is one of Minigrid's."""
    if name.startswith("MiniGrid-"):
        importlib.import_module("minigrid")


def hold_for(observation: gym.Space, name: str | None = None) -> bool:
    keys = observation.spaces if isinstance(observation, gym.spaces.Dict) else ()
    named = str(name).startswith(("MiniGrid-", "BabyAI-"))
    return named or {"image", "direction", "mission"} <= set(keys)


def sizes_of_sample(observations: Any) -> Sizes:
    """The shape in which one of Minigrid's episodes gives symbols, if it does."""
    frames = np.asarray(
        observations.get("image") if isinstance(observations, Mapping) else observations
    )
    if frames.ndim != 4 or frames.shape[3] != 3 or (frames >= WORLD_SYMBOLS).any():
        return {}
    return {frames.shape[1:]: WORLD_SYMBOLS if AGENT in frames[..., 0] else CHANNEL_SIZES}


def sizes_of_space(observation: gym.Space) -> Sizes:
    return {(VIEW, VIEW, 3): CHANNEL_SIZES} if hold_for(observation) else {}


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
        sizes = CHANNEL_SIZES
    bits = sum(CHANNEL_SIZES)  # of OneHotPartialObsWrapper
    return {(rows, columns, 3): sizes, (rows, columns, bits): (2,) * bits}
