"""An episode's view as the JSON that the page's player reads."""

import base64
import json
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from thinkaloud.core.drawing import Layer, Picture, Sprite
from thinkaloud.core.errors import UserError
from thinkaloud.core.files import without_paths
from thinkaloud.core.spans import spans_of
from thinkaloud.core.stacks import parse_stack
from thinkaloud.core.text import split_thought, without_counters
from thinkaloud.core.tool_calls import parse_tool_call
from thinkaloud.evaluation.comparison import tool_name
from thinkaloud.viewer.advice import Advice
from thinkaloud.viewer.episode_view import EpisodeView, StepView
from thinkaloud.viewer.render import MARGIN, to_svg

type Track = list[list[tuple[int, int, str]]]  # rows of spans

LONGEST_LABEL = 200  # characters, on the timeline and in the list


def serialise(view: EpisodeView) -> dict[str, Any]:
    """What the list of episodes needs, and the rest deflated until it is opened or searched."""
    episode, details = view.episode, _details(view)
    marks = set(details["marks"]) - {"halted"}
    return {
        "number": view.number,
        "id": episode.id and without_paths(episode.id),
        "seed": None if episode.seed is None else str(episode.seed),  # too large for a JS number
        "title": _short(view.title),
        "outcome": episode.outcome,
        "cause": view.cause and without_paths(view.cause),
        "score": view.score,
        "agrees": _agrees(view),
        "steps": len(episode),
        "reward": f"{episode.total_reward:.10g}" if episode.total_reward else None,
        "marks": sorted(marks) + ["disagreement"] * bool(details["disagreements"]),
        "details": _deflated(details),
        "pictures": _deflated(_pictures(view.pictures)) if view.pictures else None,
    }


def _agrees(view: EpisodeView) -> bool:
    """Only if something was compared, and no steps were cut off."""
    advice = [step.advice for step in view.steps if step.advice]
    compared = view.ending is not None and any(each.on_action for each in advice)
    return compared and not any(each.disagreement for each in advice)


def _deflated(value: object) -> str:
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    return base64.b64encode(zlib.compress(text.encode(errors="replace"))).decode()


def _short(text: str) -> str:
    return text if len(text) <= LONGEST_LABEL else f"{text[:LONGEST_LABEL]}…"


def _details(view: EpisodeView) -> dict[str, Any]:
    steps, advice = view.steps, [step.advice or Advice() for step in view.steps]
    kinds = dict.fromkeys(kind for step in steps for kind in step.marks)
    return {
        "labels": view.labels,
        "steps": list(map(_step, steps)),
        "texts": {name: spans_of(texts) for name, texts in view.texts.items()},
        "facts": view.facts,
        "titleField": view.title_field,
        "isDialogue": view.is_dialogue,
        "isRecording": view.score is not None,
        "readings": list(view.readings.items()),
        "actionValues": list(view.action_values.items()),
        "recordedValues": view.recorded_values,
        "actionNames": view.action_names,
        "ending": view.ending,
        "notices": view.notices,
        "tracks": list(_tracks(view, advice)),
        "marks": {it: spans_of(it in step.marks and it for step in steps) for it in kinds},
        "disagreements": spans_of(each.disagreement and "disagreement" for each in advice),
        "segments": spans_of(step.reasoning for step in steps),
    }


def _step(step: StepView | Advice) -> dict[str, Any]:
    """Without what is empty. A tool call is its name, and its arguments as pairs of texts."""
    fields = {name: value for name, value in vars(step).items() if value or value == ""}
    if call := parse_tool_call(step.action):
        pairs = [(key, json.dumps(it, ensure_ascii=False)) for key, it in call.arguments.items()]
        fields["call"] = call.name, pairs
    return fields | ({"advice": _step(fields["advice"])} if "advice" in fields else {})


def _tracks(view: EpisodeView, advice: Sequence[Advice]) -> Iterator[dict[str, Any]]:
    """Each of the agent's, then the teacher's or the recording's with the bars of disagreement."""
    other = "Teacher's" if view.score is None else "Recorded"
    calls = any(step.stack for step in view.steps)
    discrete = not view.action_values
    for name, part, track in [
        ("thoughts", "thought", thought_track),
        ("calls", "stack", stack_track),
        ("actions", "action", action_track),
    ]:
        verdicts = [each.on_action if part == "action" else each.on_reasoning for each in advice]
        if part != "action" and calls != (part == "stack"):
            verdicts = []  # they are on the other kind of reasoning
        own, theirs = (
            track([getattr(each, part) for each in side]) if discrete or part != "action" else []
            for side in (view.steps, advice)
        )
        if any(own):
            yield {"name": name.capitalize(), "rows": own, "plain": part == "action"}
        if any(verdicts) or (any(theirs) and part != "action"):
            bars = spans_of(it and not it.agrees and "disagreement" for it in verdicts)
            title = f"{other} {name}" if any(theirs) else "Action differs"
            yield {"name": title, "rows": theirs, "plain": part == "action", "bars": bars}


def action_track(actions: Sequence[str | None]) -> Track:
    return [[(a, b, _short(tool_name(text) or text)) for a, b, text in spans_of(actions)]]


def thought_track(thoughts: Sequence[str | None]) -> Track:
    """Plans beneath their intentions, unless so few thoughts have a colon that it is just prose."""
    parts = [split_thought(thought or "") for thought in thoughts]
    layered = 2 * sum(bool(intention) for intention, _ in parts) >= sum(map(bool, thoughts))
    clauses = zip(*parts, strict=True) if layered else [thoughts]
    return [[(a, b, _short(it)) for a, b, it in row] for row in map(spans_of, clauses) if row]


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


def _pictures(pictures: Sequence[Picture]) -> dict[str, Any]:
    """Frames name their layers, so a layer that didn't change costs one number."""
    layers: dict[Layer, int] = {}
    sprites: dict[Sprite, int] = {}
    frames = [
        {
            "box": [-MARGIN, -MARGIN, picture.width + 2 * MARGIN, picture.height + 2 * MARGIN],
            "layers": [layers.setdefault(layer, len(layers)) for layer in picture.layers],
            "caption": picture.caption,
        }
        for picture in pictures
    ]
    placed = [
        [(sprites.setdefault(it, len(sprites)), x, y) for it, x, y in each] for each in layers
    ]
    drawn = [{"name": it.name, "shapes": list(map(to_svg, it.shapes))} for it in sprites]
    return {"frames": frames, "layers": placed, "sprites": drawn}
