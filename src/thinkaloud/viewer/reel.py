"""A story as the JSON that the page's player reads."""

import base64
import io
import json
import re
import zlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from PIL import Image

from thinkaloud.core.files import without_paths
from thinkaloud.viewer.shapes import (
    MARGIN,
    Box,
    Label,
    Layer,
    Photo,
    Picture,
    Polygon,
    Shape,
    Sprite,
)
from thinkaloud.viewer.story import Moment, Story, rounded
from thinkaloud.viewer.timeline import Span, spans_of, stack_rows, thought_rows

LARGEST_PNG = 3000  # bytes; a frame that PNG can't squeeze into this is a photograph, for JPEG


def shareable(story: Story) -> Story:
    """Without paths in what is said about the episode. Its steps stay as they are."""
    name = story.episode.id
    return replace(
        story,
        episode=replace(story.episode, id=name and without_paths(name)),
        ending=without_paths(story.ending),
        cause=story.cause and without_paths(story.cause),
        notices=list(map(without_paths, story.notices)),
    )


def catalogue_entry(story: Story) -> dict[str, Any]:
    """What the list of episodes needs, and the rest deflated until the episode is opened."""
    episode, moments = story.episode, story.moments
    deflated = zlib.compress(json.dumps(_reel(story), separators=(",", ":")).encode())
    marks = {moment.mark for moment in moments if moment.mark and moment.mark != "halted"}
    if any(moment.disagreement for moment in moments):
        marks.add("disagreement")
    return {
        "number": story.number,
        "id": episode.id,
        "seed": None if episode.seed is None else str(episode.seed),  # too large for a JS number
        "title": story.title,
        "outcome": episode.outcome,
        "cause": story.cause,
        "steps": len(episode),
        "reward": rounded(episode.total_reward),
        "marks": sorted(marks),
        "reasoning": _searchable(story),
        "reel": base64.b64encode(deflated).decode(),
    }


def _searchable(story: Story) -> list[tuple[str, int]]:
    """Each thought, or stack without its counters, and the step at which it first comes."""
    firsts: dict[str, int] = {}
    for start, _, text in spans_of([moment.reasoning for moment in story.moments]):
        firsts.setdefault(re.sub(r"@\d+", "", text) if story.uses_stacks else text, start)
    return list(firsts.items())


def _reel(story: Story) -> dict[str, Any]:
    moments = story.moments
    return {
        "usesStacks": story.uses_stacks,
        "adviceUsesStacks": story.advice_uses_stacks,
        "actionNames": story.action_names,
        "ending": story.ending,
        "notices": story.notices,
        "moments": [_moment(moment) for moment in moments],
        "tracks": _tracks(story),
        "marks": spans_of([moment.mark for moment in moments]),
        "disagreements": spans_of([moment.disagreement for moment in moments]),
        "passages": spans_of([moment.reasoning for moment in moments]),
        "film": _film([moment.picture for moment in moments]),
    }


def _moment(moment: Moment) -> dict[str, Any]:
    advice = moment.advice and _present(vars(moment.advice))
    return _present({**vars(moment), "picture": None, "advice": advice})


def _present(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _tracks(story: Story) -> dict[str, list[list[Span]]]:
    def rows(texts: list[str | None], are_stacks: bool) -> list[list[Span]]:
        return stack_rows(texts) if are_stacks else thought_rows(texts)

    own = [moment.reasoning for moment in story.moments]
    advised = [moment.advice.reasoning if moment.advice else None for moment in story.moments]
    tracks = {
        "Calls" if story.uses_stacks else "Thoughts": rows(own, story.uses_stacks),
        "Teacher": rows(advised, story.advice_uses_stacks),
    }
    if story.action_names:
        tracks["Actions"] = [spans_of([moment.action for moment in story.moments])]
    return {name: track for name, track in tracks.items() if any(track)}


def _film(pictures: Sequence[Picture | None]) -> dict[str, Any] | None:
    """Frames name their layers, so a layer that didn't change costs one number."""
    layers: dict[Layer, int] = {}
    sprites: dict[Sprite, int] = {}
    frames = [
        {
            "box": [-MARGIN, -MARGIN, picture.width + 2 * MARGIN, picture.height + 2 * MARGIN],
            "layers": [_number(layers, layer) for layer in picture.layers],
            "caption": picture.caption,
        }
        for picture in pictures
        if picture is not None
    ]
    placed = [[(_number(sprites, it), x, y) for it, x, y in layer.placed] for layer in layers]
    drawn = [{"name": it.name, "shapes": list(map(_svg, it.shapes))} for it in sprites]
    return {"frames": frames, "layers": placed, "sprites": drawn} if frames else None


def _number[Key: Hashable](numbers: dict[Key, int], key: Key) -> int:
    return numbers.setdefault(key, len(numbers))


def _svg(shape: Shape) -> tuple[str, dict[str, Any], str]:
    """An SVG element's tag, attributes and text."""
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
            source = _data_url(Image.fromarray(pixels))
            return "image", {"width": width, "height": height, "href": source}, ""


def _data_url(image: Image.Image) -> str:
    def encoded(kind: str) -> tuple[bytes, str]:
        buffer = io.BytesIO()
        image.save(buffer, kind)
        return buffer.getvalue(), kind

    choices = [encoded("png")]
    if len(choices[0][0]) > LARGEST_PNG:
        choices.append(encoded("jpeg"))
    data, kind = min(choices, key=lambda choice: len(choice[0]))
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
