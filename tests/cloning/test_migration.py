"""Checkpoints stored by the first release, and what they did then with a made-up episode."""

import json
from pathlib import Path

import numpy as np
import pytest

import thinkaloud
from thinkaloud.core.episode import Episode
from thinkaloud.runs.run import open_run

FOLDER = Path(__file__).with_name("format-1")


def made_up(field):
    """Six rows. Numbers go well past the range that format 1 clipped to."""
    ramp = np.arange(6 * np.prod(field.shape, dtype=int)).reshape(6, *field.shape)
    if field.kind == "text":
        return np.array(["look at the red cup", "the blue teapot"] * 3, object)
    if field.kind == "number":
        return ((-1.6) ** ramp).astype(field.dtype)
    return (ramp * 7 % min(field.sizes or [256])).astype(field.dtype)


def behaviour(folder):
    run, agent = open_run(folder), thinkaloud.load(folder)
    spaces = run.metadata.spaces
    observations = {field.name: made_up(field) for field in spaces.observation}
    steps = [agent.step(spaces.decode(observations, step)) for step in range(6)]
    texts = [step.thought for step in steps]
    numbers = [step.action if step.probabilities is None else step.probabilities for step in steps]
    if run.model.clauses:
        episode = Episode(observations, made_up(spaces.action) / 100)
        (labelled,) = run.method.label(run.recipe, run.info, run.model, [episode])
        texts += labelled.thoughts.tolist()
        numbers.append(labelled.notes["confidence"])
    return texts, np.hstack([*numbers, [step.done for step in steps]]).tolist()


@pytest.mark.parametrize("name", ["few-labels", "self-ending"])
def test_a_checkpoint_of_format_1_thinks_acts_and_labels_as_it_did(name):
    texts, numbers = json.loads((FOLDER / name / "behaviour.json").read_bytes())
    assert behaviour(FOLDER / name) == (texts, pytest.approx(numbers, abs=1e-4))
