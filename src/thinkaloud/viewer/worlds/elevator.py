"""The shaft, beside the two handwritten digits that the agent reads."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from thinkaloud.viewer.shapes import (
    Box,
    Glyph,
    Label,
    Layer,
    Photo,
    Picture,
    Placed,
    Polygon,
    Sprite,
    caption_sprite,
)

DIGIT_SIZE = 4
DOORS = (Box(x, 0.08, 0.66, 0.84, "accent", 0.08) for x in (1.31, 2.03))
CAR = Sprite(tuple(DOORS), Glyph("     ███", "accent"), "the car")
ARROW = Polygon(((3.1, 0.5), (3.5, 0.26), (3.5, 0.74)), "warning")
TARGET = Sprite(
    (ARROW, Label(4.35, 0.5, "target", 0.4, "warning")), Glyph(" " * 10 + "◀ target", "warning")
)


def draw(scene: Mapping[str, Any], observation: Mapping[str, Any]) -> Picture:
    floors = scene["floors"]
    placed = [
        Placed(TARGET, 0, floors - 1 - scene["target"]),
        Placed(CAR, 0, floors - 1 - scene["floor"]),
    ]
    for row, name in enumerate(("target", "floor")):
        digit = Sprite((Photo(DIGIT_SIZE, DIGIT_SIZE, observation[name]),), name=f"{name} image")
        top = row * (DIGIT_SIZE + 1)
        placed += [
            Placed(caption_sprite(name, DIGIT_SIZE, 0.42), 6, top),
            Placed(digit, 6, top + 1),
        ]
    caption = f"on floor {scene['floor']}, called to floor {scene['target']}"
    layers = _shaft(floors), Layer(tuple(placed))
    return Picture(6 + DIGIT_SIZE, floors, layers, caption, characters=(4, 2))


@cache
def _shaft(floors: int) -> Layer:
    def storey(number: int) -> Sprite:
        shapes = Box(1.1, 0.03, 1.8, 0.94, "grid", 0.1), Label(0.5, 0.5, str(number), 0.5, "muted")
        return Sprite(shapes, Glyph(f" {number:<3}│   │\n    │   │", "muted"))

    return Layer(tuple(Placed(storey(number), 0, floors - 1 - number) for number in range(floors)))
