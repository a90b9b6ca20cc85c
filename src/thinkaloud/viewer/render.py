"""A picture as SVG for the page, as pixels for a GIF, and as characters for the terminal."""

import base64
import io
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from thinkaloud.core.console import printable
from thinkaloud.core.drawing import PALETTE, Box, Glyph, Label, Photo, Picture, Polygon

MARGIN = 0.1  # around a picture, for lines that stand on its edge
LARGEST_PNG = 4000  # characters; a frame that PNG leaves larger is a photograph, for JPEG
OVERSAMPLING = 3  # Pillow draws shapes with hard edges, so a picture is drawn large and shrunk
LIGHT, DARK = ({name: shades[dark] for name, shades in PALETTE.items()} for dark in (0, 1))


def to_svg(shape: Box | Polygon | Label | Photo) -> tuple[str, dict[str, Any], str]:
    """An element's tag, attributes and text."""
    match shape:
        case Box(x, y, width, height, colour, radius):
            place = {"x": x, "y": y, "width": width, "height": height, "rx": radius}
            attributes: dict[str, Any] = {name: round(at, 3) for name, at in place.items()}
            if not radius and min(width, height) >= 1:  # else seams show between the tiles
                attributes["shape-rendering"] = "crispEdges"
            return "rect", {**attributes, "fill": f"var(--{colour})"}, ""
        case Polygon(points, colour):
            corners = " ".join(f"{x:.3f},{y:.3f}" for x, y in points)
            return "polygon", {"points": corners, "fill": f"var(--{colour})"}, ""
        case Label(x, y, text, size, colour):
            # Scaled from a size in whole pixels, since browsers set tiny fonts badly.
            transform = f"translate({x:.3f} {y:.3f}) scale({size / 16:.4f})"
            return "text", {"transform": transform, "fill": f"var(--{colour})"}, text
        case Photo(width, height, pixels):
            url = _data_url(pixels, "png")
            if len(url) > LARGEST_PNG:
                url = min(url, _data_url(pixels, "jpeg", quality=85, subsampling=0), key=len)
            return "image", {"width": width, "height": height, "href": url}, ""


def _data_url(pixels: np.ndarray, kind: str, **options: int) -> str:
    Image.fromarray(pixels).save(buffer := io.BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def to_pixels(picture: Picture, side: int, inks: dict[str, str]) -> Image.Image:
    """As large as fits a square."""
    longest = max(picture.width, picture.height) + 2 * MARGIN
    # Whole pixels for each cell keep edges sharp.
    scale = OVERSAMPLING * max(1, int(side / longest))
    margin = OVERSAMPLING * int(MARGIN * scale / OVERSAMPLING)
    size = (round(picture.width * scale) + 2 * margin, round(picture.height * scale) + 2 * margin)
    image = Image.new("RGB", size, inks["card"])
    pen = ImageDraw.Draw(image)

    def at(x: float, y: float) -> tuple[int, int]:
        return margin + round(x * scale), margin + round(y * scale)

    placed = (each for layer in picture.layers for each in layer)
    for shape, left, top in ((shape, x, y) for sprite, x, y in placed for shape in sprite.shapes):
        match shape:
            case Box(x, y, width, height, colour, radius):
                (x0, y0), (x1, y1) = at(left + x, top + y), at(left + x + width, top + y + height)
                corners = x0, y0, max(x0, x1 - 1), max(y0, y1 - 1)
                pen.rounded_rectangle(corners, radius * scale, inks[colour])
            case Polygon(points, colour):
                pen.polygon([at(left + x, top + y) for x, y in points], inks[colour])
            case Label(x, y, text, height, colour):
                bold = font(round(height * scale), bold=True)
                pen.text(at(left + x, top + y), text, inks[colour], bold, "mm")
            case Photo(width, height, pixels):
                stretched = round(width * scale), round(height * scale)
                photo = Image.fromarray(pixels).resize(stretched, Image.Resampling.NEAREST)
                image.paste(photo, at(left, top))
    return image.reduce(OVERSAMPLING)


@cache
def font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    """Matplotlib's own font, so that a GIF looks the same on every machine."""
    from matplotlib import get_data_path

    file = Path(get_data_path(), "fonts", "ttf", f"DejaVuSans{'-Bold' * bold}.ttf")
    return ImageFont.truetype(file, max(size, 1))


class Character(NamedTuple):
    """A picture brings its own dark background, so that it suits any terminal."""

    text: str = " "
    colour: str = DARK["ink"]
    background: str = DARK["ground"]


type Canvas = dict[tuple[int, int], Character]


def to_characters(picture: Picture) -> list[list[tuple[str, str]]]:
    """Each line as (style, text) fragments, in the form that prompt_toolkit takes."""
    across, down = picture.characters
    canvas = {(round(picture.width * across) - 1, round(picture.height * down) - 1): Character()}
    for sprite, x, y in (each for layer in picture.layers for each in layer):
        left, top = round(x * across), round(y * down)
        if sprite.glyph is not None:
            _stamp(canvas, sprite.glyph, left, top)
        for width, height, pixels in (each for each in sprite.shapes if isinstance(each, Photo)):
            canvas |= _half_blocks(pixels, left, top, round(width * across), round(height * down))
    columns, rows = (max(places) + 1 for places in zip(*canvas, strict=True))
    lines = ([canvas.get((x, y), Character()) for x in range(columns)] for y in range(rows))
    return [[(f"{ink} bg:{ground}", text) for text, ink, ground in line] for line in lines]


def _stamp(canvas: Canvas, glyph: Glyph, left: int, top: int) -> None:
    for y, line in enumerate(printable(glyph.text).split("\n"), top):
        for x, text in enumerate(line, left):
            old = canvas.get((x, y), Character())
            letter = (old.text, old.colour) if text == " " else (text, DARK[glyph.colour])
            canvas[x, y] = Character(*letter, DARK.get(glyph.background or "", old.background))


def _half_blocks(pixels: np.ndarray, left: int, top: int, columns: int, rows: int) -> Canvas:
    """Two pixels to a character: the upper is its colour, and the lower its background."""
    image = Image.fromarray(pixels).convert("RGB").resize((columns, 2 * rows), Image.Resampling.BOX)
    pairs = np.asarray(image).reshape(rows, 2, columns, 3)
    return {
        (left + x, top + y): Character("▀", *(f"#{rgb.tobytes().hex()}" for rgb in pairs[y, :, x]))
        for y, x in np.ndindex(rows, columns)
    }
