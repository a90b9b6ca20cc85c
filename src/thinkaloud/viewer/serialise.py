"""An episode's view as the JSON that the page's player reads."""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any

from thinkaloud.core.drawing import Layer, Picture, Sprite
from thinkaloud.core.errors import UserError
from thinkaloud.core.files import without_paths
from thinkaloud.core.spans import spans_of
from thinkaloud.core.stacks import parse_stack
from thinkaloud.core.text import split_thought, without_counters
from thinkaloud.viewer.episode_view import EpisodeView, rounded
from thinkaloud.viewer.render import MARGIN, to_svg

type Track = list[list[tuple[int, int, str]]]  # rows of spans


def serialise(view: EpisodeView) -> dict[str, Any]:
    """What the list of episodes needs, and the rest deflated until the episode is opened."""
    episode, details = view.episode, _details(view)
    text = json.dumps(details, separators=(",", ":"), default=_fields_with_values)
    marks = {mark for _, _, mark in details["marks"]} - {"halted"}
    firsts: dict[str, int] = {}  # for the search
    for start, _, reasoning in details["segments"]:
        firsts.setdefault(without_counters(reasoning) if view.uses_stacks else reasoning, start)
    return {
        "number": view.number,
        "id": episode.id and without_paths(episode.id),
        "seed": None if episode.seed is None else str(episode.seed),  # too large for a JS number
        "title": next(iter(view.steps[0].texts.values()), ""),
        "outcome": episode.outcome,
        "cause": view.cause and without_paths(view.cause),
        "steps": len(episode),
        "reward": rounded(episode.total_reward),
        "marks": sorted(marks) + ["disagreement"] * bool(details["disagreements"]),
        "reasoning": list(firsts.items()),
        "details": base64.b64encode(zlib.compress(text.encode())).decode(),
    }


def _fields_with_values(record: object) -> dict[str, Any]:
    return {name: value for name, value in vars(record).items() if value is not None}


def _details(view: EpisodeView) -> dict[str, Any]:
    steps, advice = view.steps, [step.advice for step in view.steps]
    own = [step.reasoning for step in steps]
    advised = [each.reasoning if each else None for each in advice]
    advice_uses_stacks = any(each and each.is_stack for each in advice)
    tracks = {"Calls": stack_track(own)} if view.uses_stacks else {"Thoughts": thought_track(own)}
    tracks["Teacher"] = (stack_track if advice_uses_stacks else thought_track)(advised)
    if view.action_names:
        tracks["Actions"] = [spans_of(step.action for step in steps)]
    return {
        "usesStacks": view.uses_stacks,
        "adviceUsesStacks": advice_uses_stacks,
        "actionNames": view.action_names,
        "ending": view.ending,
        "notices": view.notices,
        "steps": steps,
        "tracks": {name: track for name, track in tracks.items() if any(track)},
        "marks": spans_of(step.mark for step in steps),
        "disagreements": spans_of(each and each.disagreement for each in advice),
        "segments": spans_of(own),
        "pictures": _pictures(view.pictures),
    }


def thought_track(thoughts: Sequence[str | None]) -> Track:
    """Plans beneath their intentions."""
    clauses = zip(*(split_thought(thought or "") for thought in thoughts), strict=True)
    return [row for row in map(spans_of, clauses) if row]


def stack_track(stacks: Sequence[str | None]) -> Track:
    """A flame graph. The callers' counters tell one call from the next of the same name."""
    calls = [_calls(stack) if stack else {} for stack in stacks]
    depths = range(max(map(len, calls), default=0))
    rows = (spans_of(each.get(depth) for each in calls) for depth in depths)
    return [[(start, stop, name) for start, stop, (name, _) in row] for row in rows]


def _calls(stack: str) -> dict[int, tuple[str, tuple]]:
    """At each depth, the call's name and its callers."""
    try:
        frames = parse_stack(stack)
    except UserError:
        return {0: (stack, ())}
    return {at: (without_counters(str(frame)), frames[:at]) for at, frame in enumerate(frames)}


def _pictures(pictures: Sequence[Picture | None]) -> dict[str, Any] | None:
    """Frames name their layers, so a layer that didn't change costs one number."""
    layers: dict[Layer, int] = {}
    sprites: dict[Sprite, int] = {}
    frames = [
        {
            "box": [-MARGIN, -MARGIN, picture.width + 2 * MARGIN, picture.height + 2 * MARGIN],
            "layers": [layers.setdefault(layer, len(layers)) for layer in picture.layers],
            "caption": picture.caption,
        }
        for picture in filter(None, pictures)
    ]
    placed = [
        [(sprites.setdefault(it, len(sprites)), x, y) for it, x, y in each] for each in layers
    ]
    drawn = [{"name": it.name, "shapes": list(map(to_svg, it.shapes))} for it in sprites]
    return {"frames": frames, "layers": placed, "sprites": drawn} if frames else None
