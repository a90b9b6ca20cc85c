"""An episode as a GIF: the world on the left, and the reasoning on the right."""

import io
from bisect import bisect_right
from unicodedata import bidirectional

import numpy as np
from PIL import Image, ImageDraw
from PIL.ImageFont import FreeTypeFont as Font

from thinkaloud.core.spans import spans_of
from thinkaloud.core.text import split_thought
from thinkaloud.viewer.episode_view import ORIGIN_MARKS, EpisodeView, StepView
from thinkaloud.viewer.page import SIGNATURE
from thinkaloud.viewer.render import DARK, LIGHT, font, to_pixels
from thinkaloud.viewer.values import at_step, reading_text

MOST_FRAMES = 600
MOST_BARS = 8  # of actions
WIDTH, HEIGHT, PADDING = 960, 520, 20
WORLD = HEIGHT - 2 * PADDING  # the side of the world's square
LEFT, RIGHT = WORLD + 2 * PADDING + 4, WIDTH - PADDING - 4  # of the text
STEP_MS, MOVING_MS = (130, 400), 3600  # a short episode's steps are slower, to fill that time
READING_MS, OPENING_MS, ENDING_MS = 770, 2000, 2500
# A mark's words in the heading of the reasoning, and its ink. The first that a step has is shown.
HEADINGS = {
    "halted": ("stopped by the guard", "bad"),
    "given": ("given by you", "good"),
    **{mark: (mark, "accent") for mark in ORIGIN_MARKS.values()},
}
OUTCOME_COLOURS = {"success": "good", "failure": "bad", "halted": "bad", "unknown": "muted"}


def render_gif(view: EpisodeView, dark: bool = False) -> bytes:
    """The first `MOST_FRAMES` steps. It lingers wherever there is a new thought to read."""
    painter = _Painter(view, DARK if dark else LIGHT)
    steps = range(min(len(view.steps), MOST_FRAMES))
    # One palette for all the frames, so that each stores only the pixels that changed.
    samples = np.linspace(0, steps[-1], 6).astype(int)
    sheet = np.concatenate([np.asarray(painter.frame(step)) for step in samples])
    palette = _palette(Image.fromarray(sheet), painter.inks)
    frames = (painter.frame(t).quantize(palette=palette, dither=Image.Dither.NONE) for t in steps)

    pace = int(np.clip(MOVING_MS // len(steps), *STEP_MS))
    durations = [pace + READING_MS * (t in painter.new_thoughts) for t in steps]
    for start, _, _ in spans_of(step.marks.get("given") for step in view.steps[:MOST_FRAMES]):
        durations[start] = OPENING_MS
    durations[0], durations[-1] = OPENING_MS, ENDING_MS
    first, gif = next(frames), io.BytesIO()
    first.save(gif, "gif", append_images=frames, duration=durations, loop=0, comment=SIGNATURE)
    return gif.getvalue()


def _palette(sample: Image.Image, inks: dict[str, str]) -> Image.Image:
    """The named colours, which a later frame may be the first to use, and the sample's blends."""
    named = np.array([list(bytes.fromhex(ink[1:])) for ink in inks.values()])
    found = sample.quantize(255 - len(inks), Image.Quantize.MAXCOVERAGE).getpalette()
    blends = np.reshape(found or [], (-1, 3))
    # Pillow looks colours up coarsely, and would take a near blend for a named colour.
    distinct = np.abs(blends[:, None] - named).max(axis=2).min(axis=1) > 8
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.concatenate([named, blends[distinct]]).ravel().tolist())
    return palette


class _Painter:
    """`top` moves down the right-hand column as it is written."""

    def __init__(self, view: EpisodeView, inks: dict[str, str]) -> None:
        self.view, self.inks = view, inks
        self.is_recording = view.score is not None  # so its marks and outcome aren't the agent's
        self.starts = [start for start, _, _ in spans_of(step.reasoning for step in view.steps)]
        self.new_thoughts = self.starts if any(step.thought for step in view.steps) else []

    def frame(self, at: int) -> Image.Image:
        view, picture = self.view, at_step(self.view.pictures, at)
        image = Image.new("RGB", (WIDTH, HEIGHT), self.inks["card"])
        self.pen, self.top = ImageDraw.Draw(image), PADDING + 4
        if picture is not None:
            world = to_pixels(picture, WORLD, self.inks)
            left, top = (PADDING + (WORLD - side) // 2 for side in world.size)
            image.paste(world, (left, top))
        elif view.is_dialogue:
            self._observed_texts(at)
        else:
            self._readings(at)
        self.top = PADDING + 4
        if name := view.title_field:
            self._heading("opening" if view.is_dialogue else name)
            text = view.title if view.is_dialogue else at_step(view.texts[name], at)
            self._text(text or "", font(17), lines=5)
            self.top += 16
        if self.starts:
            self._reasoning(at)
        self._action(view.steps[at])
        ends_acting = at == len(view.steps) - 1 and view.steps[at].action is not None
        self._progress(at, (ends_acting and view.ending) or (picture.caption if picture else ""))
        return image

    def _observed_texts(self, at: int) -> None:
        texts = self.view.texts
        changing = [each for each in texts.values() if len(set(each)) > 1] or texts.values()
        for line in _wrap(" ".join(at_step(it, at) or "" for it in changing), font(17), WORLD, 20):
            self.pen.text((PADDING, self.top), line, self.inks["ink"], font(17))
            self.top += 23

    def _readings(self, at: int) -> None:
        shown = [(name, it[at]) for name, it in self.view.readings.items() if at < len(it)][:14]
        middle, width = PADDING + WORLD // 2, WORLD // 2 - 8
        for row, (name, value) in enumerate(shown):
            y = HEIGHT // 2 + (2 * row + 1 - len(shown)) * 16
            self._line((middle - 8, y), name, font(18), "muted", "rm", width)
            self._line((middle + 8, y), reading_text(value), font(18), "ink", "lm", width)

    def _reasoning(self, at: int) -> None:
        step, bottom = self.view.steps[at], self.top + 180
        marks = {} if self.is_recording else step.marks
        mark, ink = next((it for name, it in HEADINGS.items() if name in marks), ("", "accent"))
        box, outline = (LEFT - 12, self.top, RIGHT + 4, bottom), self.inks[ink]
        self.pen.rounded_rectangle(box, 12, self.inks["tint"], outline, 3 * (ink != "accent"))
        self.top += 14
        title = "thought" if self.new_thoughts else "call stack"
        self._heading(f"{title}, {mark}" if mark else title, ink)
        # The last step has no reasoning of its own, so the one that led to it stays.
        if step.action is None and step.reasoning is None and at:
            step = self.view.steps[at - 1]
        if self.new_thoughts:
            intention, plan = split_thought(step.thought or "")
            reworded = marks.get("given", plan) not in (plan, step.thought)
            lead = f"“{marks['given']}”" if reworded else intention and f"{intention}:"
            self._text(lead, font(16), lines=2)
            self.top += 4
            self._text(plan, font(23, bold=True), lines=3 if lead else 4)
        else:
            calls = (step.stack or "").split(" > ")[-6:]
            for depth, call in enumerate(calls):
                self._text(call, font(17, bold=depth == len(calls) - 1), indent=18 * depth)
        self.top = bottom + 18

    def _action(self, step: StepView) -> None:
        title = "outcome" if step.action is None else "action"
        verdict = step.advice.on_action if self.is_recording and step.advice else None
        if verdict and not verdict.agrees:
            self._heading(f"{title}, not as recorded", "bad")
        elif not self.is_recording and (blocked := step.marks.get("blocked")):
            self._heading(f"{title} ({blocked} was blocked)", "warning")
        else:
            self._heading(title)
        if step.action is None:
            ink = "muted" if self.is_recording else OUTCOME_COLOURS[self.view.episode.outcome]
            self._text(self.view.ending or "", font(17, bold=True), ink, lines=2)
        elif step.probabilities and len(self.view.action_names) <= MOST_BARS:
            self._bars(step.action, step.probabilities)
        else:
            self._text(step.action, font(20), lines=max(1, (HEIGHT - 60 - self.top) // 27))

    def _bars(self, action: str, probabilities: list[float]) -> None:
        width, top, bottom = (RIGHT - LEFT + 6) // len(probabilities), self.top, self.top + 34
        for at, (name, share) in enumerate(
            zip(self.view.action_names, probabilities, strict=False)
        ):
            left, chosen = LEFT + at * width, name == action
            right, ink = left + width - 6, "accent" if chosen else "muted"
            self.pen.rectangle((left, top, right, bottom), self.inks["paper"])
            self.pen.rectangle((left, bottom - share * 34, right, bottom), self.inks[ink])
            self._line(((left + right) // 2, bottom + 5), name, font(12, chosen), ink, "ma", width)

    def _progress(self, at: int, caption: str) -> None:
        """A bar with a segment for each thought."""
        last, top = len(self.view.steps) - 1, HEIGHT - PADDING - 10
        self._line((LEFT, top - 8), caption, font(14), "muted", "ld")
        labels = self.view.labels
        self._line((RIGHT, top - 8), f"{labels[at]} / {labels[-1]}", font(14), "muted", "rd")
        scale = (RIGHT - LEFT) / max(last, 1)
        self.pen.rectangle((LEFT, top, RIGHT, top + 6), self.inks["rule"])
        self.pen.rectangle((LEFT, top, LEFT + at * scale, top + 6), self.inks["accent"])
        for gap in (LEFT + start * scale for start in self.new_thoughts[1:]):
            self.pen.line((gap, top, gap, top + 6), self.inks["card"], 2)

    def _heading(self, title: str, ink: str = "muted") -> None:
        self._text(title.upper(), font(12, bold=True), ink)
        self.top += 5

    def _text(
        self, text: str, face: Font, ink: str = "ink", lines: int = 1, indent: int = 0
    ) -> None:
        directions = (it for it in map(bidirectional, text) if it in ("L", "R", "AL"))
        x, anchor = (LEFT + indent, "la") if next(directions, "L") == "L" else (RIGHT - 8, "ra")
        for line in _wrap(text, face, RIGHT - LEFT - 8 - indent, lines):
            self.pen.text((x, self.top), line, self.inks[ink], face, anchor)
            self.top += round(1.35 * face.size)

    def _line(
        self,
        place: tuple[int, int],
        text: str,
        face: Font,
        ink: str,
        anchor: str,
        width: int = WORLD,
    ) -> None:
        self.pen.text(place, "".join(_wrap(text, face, width, 1)), self.inks[ink], face, anchor)


def _wrap(text: str, face: Font, width: int, most: int) -> list[str]:
    """At most `most` lines that fit, with an ellipsis if some text is left over."""
    lines, text = list[str](), " ".join(text.split())
    while text and len(lines) < most:
        ends = range(1, min(len(text), width) + 1)
        fitting = max(1, bisect_right(ends, width, key=lambda end: int(face.getlength(text[:end]))))
        if fitting < len(text) and (space := text.rfind(" ", 0, fitting + 1)) > 0:
            fitting = space
        lines.append(text[:fitting])
        text = text[fitting:].lstrip()
    return [*lines[:-1], lines[-1][:-1] + "…"] if text else lines
