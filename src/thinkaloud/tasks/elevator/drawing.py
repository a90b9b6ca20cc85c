"""Pictures of the shaft, beside the two handwritten digits that the agent reads."""

from typing import Any

from thinkaloud.core.drawing import Box, Glyph, Label, Photo, Picture, Polygon, Row, Sprite
from thinkaloud.tasks.elevator.env import FLOORS

DIGIT_SIZE, DIGITS_LEFT = 4, 6
DOORS = tuple(Box(x, 0.08, 0.66, 0.84, "accent", 0.08) for x in (1.31, 2.03))
CAR = Sprite(DOORS, Glyph("     ███", "accent"), "the car")
ARROW = Polygon(((3.1, 0.5), (3.5, 0.26), (3.5, 0.74)), "warning")
TARGET = Sprite(
    (ARROW, Label(4.35, 0.5, "target", 0.4, "warning")), Glyph(" " * 10 + "◀ target", "warning")
)


def _storey(number: int) -> Sprite:
    shapes = Box(1.1, 0.03, 1.8, 0.94, "grid", 0.1), Label(0.5, 0.5, str(number), 0.5, "muted")
    return Sprite(shapes, Glyph(f" {number:<3}│   │\n    │   │", "muted"))


SHAFT = tuple((_storey(number), 0, FLOORS - 1 - number) for number in range(FLOORS))


def draw(env: Any, observation: Row) -> Picture:
    floor, target = env.unwrapped.floor, env.unwrapped.target
    placed = [(TARGET, 0, FLOORS - 1 - target), (CAR, 0, FLOORS - 1 - floor)]
    for top, name in ((0, "target"), (DIGIT_SIZE + 1, "floor")):
        digit = Sprite((Photo(DIGIT_SIZE, DIGIT_SIZE, observation[name]),), name=f"{name} image")
        title = Sprite.caption(name, DIGIT_SIZE, 0.42)
        placed += [(title, DIGITS_LEFT, top), (digit, DIGITS_LEFT, top + 1)]
    caption = f"on floor {floor}, called to floor {target}"
    return Picture(DIGITS_LEFT + DIGIT_SIZE, FLOORS, (SHAFT, tuple(placed)), caption, (4, 2))
