"""An episode as a GIF: the world on the left, and the reasoning on the right."""

import io
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from thinkaloud.core.text import split_thought
from thinkaloud.viewer.observations import reading_text
from thinkaloud.viewer.outputs import SIGNATURE
from thinkaloud.viewer.palette import colours
from thinkaloud.viewer.shapes import MARGIN, Box, Label, Photo, Picture, Polygon, Shape
from thinkaloud.viewer.story import Moment, Story
from thinkaloud.viewer.timeline import spans_of

MOST_FRAMES = 600
MOST_BARS = 8  # of actions
WIDTH, HEIGHT, PADDING = 960, 520, 20
STAGE = HEIGHT - 2 * PADDING  # the side of the world's square
LEFT, RIGHT = STAGE + 2 * PADDING + 4, WIDTH - PADDING - 4  # of the text
OVERSAMPLING = 3  # Pillow draws shapes with hard edges, so the world is drawn large and shrunk
STEP_MS, NEW_THOUGHT_MS, OPENING_MS, ENDING_MS = 130, 900, 2000, 2500
OUTCOME_COLOURS = {"success": "good", "failure": "bad", "halted": "warning", "unknown": "muted"}


def render_gif(story: Story, dark: bool = False) -> bytes:
    """The first `MOST_FRAMES` moments. It lingers wherever there is a new thought to read."""
    painter = _Painter(story, colours(dark))
    steps = range(min(len(story.moments), MOST_FRAMES))
    # One palette for all the frames, so that each stores only the pixels that changed.
    samples = np.linspace(0, steps[-1], 6).astype(int)
    sheet = np.concatenate([np.asarray(painter.frame(step)) for step in samples])
    palette = _palette(Image.fromarray(sheet), painter.inks)
    frames = (painter.frame(t).quantize(palette=palette, dither=Image.Dither.NONE) for t in steps)

    durations = [STEP_MS] * len(steps)
    if not story.uses_stacks:
        for passage in painter.passages:
            if passage.start in steps:
                durations[passage.start] = NEW_THOUGHT_MS
    durations[0], durations[-1] = OPENING_MS, ENDING_MS
    gif = io.BytesIO()
    next(frames).save(
        gif,
        "gif",
        save_all=True,
        append_images=frames,
        duration=durations,
        loop=0,
        comment=SIGNATURE,
    )
    return gif.getvalue()


def _palette(sample: Image.Image, inks: dict[str, str]) -> Image.Image:
    """The named colours, which a later frame may be the first to use, and the sample's blends."""
    named = np.array([list(bytes.fromhex(ink[1:])) for ink in inks.values()])
    found = sample.quantize(255 - len(inks), Image.Quantize.MAXCOVERAGE).getpalette()
    blends = np.reshape(found or [], (-1, 3))
    # Pillow looks colours up coarsely, and would take a near blend for a named colour.
    distinct = np.abs(blends[:, None] - named).max(axis=2).min(axis=1) > 6
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.concatenate([named, blends[distinct]]).ravel().tolist())
    return palette


class _Painter:
    def __init__(self, story: Story, inks: dict[str, str]) -> None:
        self.story, self.inks = story, inks
        self.passages = spans_of([moment.reasoning for moment in story.moments])

    def frame(self, step: int) -> Image.Image:
        moment = self.story.moments[step]
        image = Image.new("RGB", (WIDTH, HEIGHT), self.inks["card"])
        self.pen = ImageDraw.Draw(image)
        if moment.picture is None:
            self._readings(moment)
        else:
            world = paint(moment.picture, STAGE, self.inks)
            left, top = (PADDING + (STAGE - side) // 2 for side in world.size)
            image.paste(world, (left, top))
        top = PADDING + 4
        for name, text in list(moment.texts.items())[:1]:
            top = self._heading(name, top)
            top = self._text(text, top, 17, "ink", lines=5) + 16
        top = self._reasoning(step, top)
        self._action(moment, top)
        self._progress(step)
        return image

    def _readings(self, moment: Moment) -> None:
        shown = list(moment.readings.items())[:14]
        for row, (name, value) in enumerate(shown):
            y = HEIGHT // 2 + (2 * row + 1 - len(shown)) * 16
            text = reading_text(value)
            for x, words, ink, anchor in ((-8, name, "muted", "rm"), (8, text, "ink", "lm")):
                (line,) = _wrap(words, _font(18), STAGE // 2 - 8, 1) or [""]
                self.pen.text(
                    (PADDING + STAGE // 2 + x, y), line, self.inks[ink], _font(18), anchor
                )

    def _reasoning(self, step: int, top: int) -> int:
        story, moment = self.story, self.story.moments[step]
        if not self.passages:
            return top
        bottom = top + 180
        self.pen.rounded_rectangle((LEFT - 12, top, RIGHT + 4, bottom), 12, self.inks["seen"])
        title = "call stack" if story.uses_stacks else "thought"
        top = self._heading(
            title + (f" ({moment.mark})" if moment.mark else ""), top + 14, "accent"
        )
        # The last moment has no reasoning of its own, so the one that led to it stays.
        reasoning = moment.reasoning
        if moment.action is None and reasoning is None and step:
            reasoning = story.moments[step - 1].reasoning
        if story.uses_stacks:
            calls = (reasoning or "").split(" > ")[-6:]
            for depth, call in enumerate(calls):
                innermost = depth == len(calls) - 1
                top = self._text(call, top, 17, "ink", bold=innermost, indent=18 * depth)
        else:
            intention, plan = split_thought(reasoning or "")
            top = self._text(intention and f"{intention}:", top, 16, "ink", lines=2) + 4
            self._text(plan, top, 23, "ink", bold=True, lines=3 if intention else 4)
        return bottom + 18

    def _action(self, moment: Moment, top: int) -> None:
        if moment.action is not None:
            top = self._heading("action", top)
            if moment.probabilities and len(self.story.action_names) <= MOST_BARS:
                self._choices(moment, moment.probabilities, top)
            else:
                self._text(moment.action, top, 20, "ink", lines=2)
        else:
            ink = OUTCOME_COLOURS[self.story.episode.outcome]
            self._text(self.story.ending, self._heading("outcome", top), 17, ink, True, lines=2)

    def _choices(self, moment: Moment, probabilities: list[float], top: int) -> None:
        width, bottom = (RIGHT - LEFT + 6) // len(probabilities), top + 34
        for at, (name, share) in enumerate(
            zip(self.story.action_names, probabilities, strict=False)
        ):
            left, chosen = LEFT + at * width, name == moment.action
            right, ink = left + width - 6, self.inks["accent" if chosen else "muted"]
            self.pen.rectangle((left, top, right, bottom), self.inks["paper"])
            self.pen.rectangle((left, bottom - share * (bottom - top), right, bottom), ink)
            font = _font(12, chosen)
            (line,) = _wrap(name, font, width, 1) or [""]
            self.pen.text(((left + right) // 2, bottom + 5), line, ink, font, "ma")

    def _progress(self, step: int) -> None:
        """A bar with a segment for each thought."""
        last, top = len(self.story.moments) - 1, HEIGHT - PADDING - 10
        picture = self.story.moments[step].picture
        words = (
            (LEFT, picture.caption if picture else "", "ld"),
            (RIGHT, f"{step} / {last}", "rd"),
        )
        for x, text, anchor in words:
            self.pen.text((x, top - 8), text, self.inks["muted"], _font(14), anchor)
        scale = (RIGHT - LEFT) / max(last, 1)
        self.pen.rectangle((LEFT, top, RIGHT, top + 6), self.inks["rule"])
        self.pen.rectangle((LEFT, top, LEFT + step * scale, top + 6), self.inks["accent"])
        for passage in [] if self.story.uses_stacks else self.passages[1:]:
            gap = LEFT + passage.start * scale
            self.pen.line((gap, top, gap, top + 6), self.inks["card"], 2)

    def _heading(self, title: str, top: int, ink: str = "muted") -> int:
        return self._text(title.upper(), top, 12, ink, bold=True) + 5

    def _text(
        self,
        text: str,
        top: int,
        size: int,
        ink: str,
        bold: bool = False,
        lines: int = 1,
        indent: int = 0,
    ) -> int:
        """Write in the right-hand column, and return the height at which to go on."""
        font = _font(size, bold)
        for line in _wrap(text, font, RIGHT - LEFT - 8 - indent, lines):
            self.pen.text((LEFT + indent, top), line, self.inks[ink], font)
            top += round(1.35 * size)
        return top


def paint(picture: Picture, side: int, inks: dict[str, str]) -> Image.Image:
    """A picture in pixels, as large as fits a square."""
    longest = max(picture.width, picture.height) + 2 * MARGIN
    # Whole pixels for each cell keep the edges of walls sharp.
    scale = OVERSAMPLING * max(1, int(side / longest))
    margin = OVERSAMPLING * int(MARGIN * scale / OVERSAMPLING)
    size = (round(picture.width * scale) + 2 * margin, round(picture.height * scale) + 2 * margin)
    image = Image.new("RGB", size, inks["card"])
    pen = ImageDraw.Draw(image)

    def draw(shape: Shape, left: float, top: float) -> None:
        def at(x: float, y: float) -> tuple[int, int]:
            return margin + round((left + x) * scale), margin + round((top + y) * scale)

        match shape:
            case Box(x, y, width, height, colour, radius):
                (x0, y0), (x1, y1) = at(x, y), at(x + width, y + height)
                corners = x0, y0, max(x0, x1 - 1), max(y0, y1 - 1)
                pen.rounded_rectangle(corners, radius * scale, inks[colour])
            case Polygon(points, colour):
                pen.polygon([at(*point) for point in points], inks[colour])
            case Label(x, y, text, height, colour):
                pen.text(at(x, y), text, inks[colour], _font(round(height * scale), True), "mm")
            case Photo(width, height, pixels):
                stretched = round(width * scale), round(height * scale)
                photo = Image.fromarray(pixels).resize(stretched, Image.Resampling.NEAREST)
                image.paste(photo, at(0, 0))

    for layer in picture.layers:
        for sprite, x, y in layer.placed:
            for shape in sprite.shapes:
                draw(shape, x, y)
    return image.reduce(OVERSAMPLING)


@cache
def _font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    """Matplotlib's own font, so that a GIF looks the same on every machine."""
    from matplotlib import get_data_path

    file = Path(get_data_path(), "fonts", "ttf", f"DejaVuSans{'-Bold' * bold}.ttf")
    return ImageFont.truetype(file, max(size, 1))


def _wrap(text: str, font: ImageFont.FreeTypeFont, width: int, most: int) -> list[str]:
    """At most `most` lines that fit, with an ellipsis if some text is left over."""
    lines: list[str] = []
    for line in _lines(" ".join(text.split()), font, width):
        if len(lines) == most:
            lines[-1] = lines[-1][:-1] + "…"
            break
        lines.append(line)
    return lines


def _lines(text: str, font: ImageFont.FreeTypeFont, width: int) -> Iterator[str]:
    while text:
        ends = range(1, min(len(text), width) + 1)
        fitting = max(1, bisect_right(ends, width, key=lambda end: int(font.getlength(text[:end]))))
        if fitting < len(text) and (space := text.rfind(" ", 0, fitting + 1)) > 0:
            fitting = space
        yield text[:fitting]
        text = text[fitting:].lstrip()
