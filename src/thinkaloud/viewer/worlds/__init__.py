"""Each task's scenes as pictures."""

from collections.abc import Callable, Mapping
from typing import Any

from thinkaloud.viewer.shapes import Picture
from thinkaloud.viewer.worlds import babyai, bubble_sort, elevator, karel

type Scene = Mapping[str, Any]

# The kind of a scene -> (the scene, the observation's fields) -> its picture
WORLDS: dict[str, Callable[[Scene, Mapping[str, Any]], Picture]] = {
    "babyai": lambda scene, _: babyai.draw(scene),
    "bubble-sort": lambda scene, _: bubble_sort.draw(scene),
    "elevator": elevator.draw,
    "karel": lambda scene, _: karel.draw(scene),
}
