"""What an editor sees of the lazily imported public names. mypy checks this; nothing runs it."""

from typing import assert_type

import thinkaloud


def a_step_is_typed(observation: object) -> None:
    step = thinkaloud.load("x").step(observation)
    assert_type(step.halted, bool)
    assert_type(step.thought, str | None)
