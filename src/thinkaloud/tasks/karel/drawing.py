"""Pictures of Karel's streets. The world's y runs northwards, and a picture's runs down."""

from functools import cache, lru_cache

from thinkaloud.core.drawing import Box, Glyph, Label, Layer, Picture, Polygon, Sprite
from thinkaloud.tasks.karel.world import HEADINGS, Edge, World

ACROSS = Sprite((Box(-0.05, -0.05, 1.1, 0.1, "slate", 0.05),), Glyph("+───+", "muted"))
DOWN = Sprite((Box(-0.05, -0.05, 0.1, 1.1, "slate", 0.05),), Glyph("+\n│\n+", "muted"))


def draw(world: World) -> Picture:
    width, height, beneath = world.width, world.height, world.markers_here()
    focus = world.cell[0], height - 1 - world.cell[1]
    markers = tuple((_pile(n), x, height - 1 - y) for (x, y), n in world.markers.items() if n)
    streets = _streets(width, height, frozenset(world.walls))
    layers = streets, markers, ((_karel(world.heading), *focus),)
    caption = f"facing {HEADINGS[world.heading]}" + f", on {_pile(beneath).name}" * (beneath > 0)
    return Picture(width, height, layers, caption, (4, 2), focus, "a number counts the markers")


@lru_cache(maxsize=16)
def _streets(width: int, height: int, walls: frozenset[Edge]) -> Layer:
    corners = "\n\n".join(["   ".join("·" * (width + 1))] * (height + 1))
    floor = Box(0, 0, width, height, "ground"), *Box.grid_lines(width, height)
    border = [(ACROSS, x, y) for x in range(width) for y in (0, height)]
    border += [(DOWN, x, y) for x in (0, width) for y in range(height)]
    inner = [(DOWN if east else ACROSS, x + east, height - 1 - y) for x, y, east in sorted(walls)]
    return ((Sprite(floor, Glyph(corners, "slate")), 0, 0), *dict.fromkeys(border + inner))


@cache
def _pile(count: int) -> Sprite:
    diamond = Polygon(((0.5, 0.12), (0.88, 0.5), (0.5, 0.88), (0.12, 0.5)), "sand")
    shapes = diamond, Label(0.5, 0.5, str(count), 0.27, "ink")
    return Sprite(shapes, Glyph(f"\n {count:>3}", "yellow"), f"{count} marker{'s' * (count != 1)}")


@cache
def _karel(heading: int) -> Sprite:
    shapes = Box.disc(0.31, "accent"), Polygon.arrowhead((heading - 1) % 4, "card", 0.52)
    glyph = Glyph("\n " + "▲▶▼◀"[heading], "accent")
    return Sprite(shapes, glyph, f"Karel, facing {HEADINGS[heading]}")
