"""The BabyAI levels, by name."""

import re

PAPER_LEVELS = (
    *("GoToObj", "GoToRedBallGrey", "GoToRedBall", "GoToLocal", "PutNextLocal", "PickupLoc"),
    *("GoToObjMaze", "GoTo", "Pickup", "UnblockPickup", "Open", "Unlock", "PutNext", "Synth"),
    *("SynthLoc", "GoToSeq", "SynthSeq", "GoToImpUnlock", "BossLevel"),
)

_CORRIDORS = ("", "S3R2", "S3R3", "S4R3", "S5R3", "S6R3")
BEYOND_THE_TEACHER = {
    "KeyInBox": "it doesn't look inside boxes",
    "PickupDistDebug": "moving an object out of the way fails the mission",
    **{
        f"KeyCorridor{size}": "its words can't tell apart two doors of one colour in one wall"
        for size in _CORRIDORS
    },
}

_NAME = re.compile(r"(babyai[-:/])?(.*?)(?:-v(\d+))?", re.IGNORECASE | re.DOTALL)


def read_name(name: str) -> tuple[str, int | None]:
    """The level and any version in `babyai:GoTo`, `BabyAI-GoTo-v0` or `GoTo`."""
    match = _NAME.fullmatch(name)
    assert match is not None
    return match[2], int(match[3]) if match[3] else None


def is_babyai(name: str) -> bool:
    lowered = name.lower()
    return bool(re.match(r"babyai[-:/]", lowered)) or lowered in map(str.lower, PAPER_LEVELS)
