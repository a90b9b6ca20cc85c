"""A help desk whose orders and customers are new in every episode."""

import json
from random import Random

import numpy as np
import pytest
import torch

import thinkaloud
from thinkaloud.acting.sampling import Sampler
from thinkaloud.core.tool_calls import parse_tool_call
from thinkaloud.methods.thought_cloning.windows import gather
from thinkaloud.runs.run import open_run


def ticket(random):
    order = random.choice("ABCD") + str(random.randrange(10_000, 99_999))
    name = "".join(random.choices("bdklmnaeiou", k=6)).title()
    wish = random.choice(["refund", "cancel"])
    call = {"name": "find", "arguments": {"customer": name}}
    return {
        "observations": [f"I am {name}. Please {wish} order {order}.", "Found one.", "Done."],
        "actions": [call, f"{wish} {order}", f"Goodbye, {name}!"],
        "thoughts": [f"who is {name}", f"they want to {wish} {order}", "that is all"],
    }


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("desk"), Random(0)
    thinkaloud.from_arrays([ticket(random) for _ in range(200)], folder / "data")
    settings = {"width": 32, "frames": 48, "window": 4, "validation_episodes": 0}
    settings |= {"learning_rate": 0.01, "last_forcing": 1.0}
    thinkaloud.train(
        folder / "data", folder / "run", updates=70, settings=settings, precision="fp32"
    )
    return folder


OPENING = "I am McZoë. Please refund order X48113."


def test_it_copies_unseen_words_from_earlier_observations(desk):
    agent = thinkaloud.load(desk / "run")
    first, second, third = map(agent.step, [OPENING, "Found one.", "Done."])
    assert parse_tool_call(first.action) == ("find", {"customer": "McZoë"})
    assert (second.thought, second.action) == ("they want to refund X48113", "refund X48113")
    assert third.action == "Goodbye, McZoë!"


def test_a_given_thought_may_quote_the_episode(desk):
    agent = thinkaloud.load(desk / "run")
    assert agent.step(OPENING, "who is mczoë").understood == "who is McZoë"
    assert agent.step("Found one.", "they want to refund X48113").action == "refund X48113"
    agent.reset()
    with pytest.raises(thinkaloud.UserError):
        agent.step("Found one.", "who is McZoë")


def test_it_chooses_among_candidates(desk):
    agent = thinkaloud.load(desk / "run")
    call = {"name": "find", "arguments": {"customer": "McZoë"}}
    assert json.loads(agent.step(OPENING, candidates=["Goodbye!", call]).action) == call
    given = ["refund B20000", "cancel X48113", "refund X48113"]
    assert agent.step("Found one.", candidates=given).action == "refund X48113"
    assert agent.step("Done.", candidates=["never heard of"]).action == "never heard of"
    for wrong in ([], "refund", [" "]):
        with pytest.raises(thinkaloud.UserError, match="candidates"):
            agent.step("Done.", candidates=wrong)


@pytest.mark.parametrize("guard", ["goodbye", lambda text: "Goodbye" in text])
def test_guards_see_the_command(desk, guard):
    agent = thinkaloud.load(desk / "run", guard=guard)
    steps = list(map(agent.step, [OPENING, "Found one.", "Done."]))
    assert [step.halted for step in steps] == [False, False, True]
    assert (steps[-1].action, steps[-1].blocked) == (None, "Goodbye, McZoë!")


def test_exported_it_copies_is_steered_and_chooses_among_candidates(desk, exports_alike):
    exports_alike(
        desk / "run",
        [OPENING, "Found one.", "Done. " * 100],
        (OPENING, {"thought": "who is mczoë"}),
        ("Found one.", {"candidates": ["cancel X48113", "refund Q1", "refund X48113", "wait"]}),
        ("Done.", {"candidates": ["Goodbye, Al!", "Goodbye!", "fly"]}),
    )


def test_a_checkpoint_holds_no_word_of_one_episode(desk):
    stored = (desk / "run" / "model.safetensors").read_bytes()
    assert b"Goodbye" in stored
    for episode in thinkaloud.open_dataset(desk / "data"):
        words = episode.observations["observation"][0].replace(".", "").split()
        assert words[2].encode() not in stored and words[-1].encode() not in stored


@torch.no_grad()
def test_scoring_a_window_equals_stepping_through_it(desk):
    model = open_run(desk / "run").model
    spans = [(model.frames_of(e), 0, 3) for e in list(thinkaloud.open_dataset(desk / "data"))[:2]]
    frames, layout = gather(spans)
    state = torch.zeros(2, model.state_size)
    whole = model.action_nll(model.score(frames, layout, state, True).action, frames)[0]
    for rows, _ in layout.by_step():
        inputs = {name: values[rows] for name, values in frames.inputs.items()}
        _, cache = model.think(inputs, frames.history[rows], state, [Sampler(Random(0))] * 2)
        action, state = model.act(cache, frames.heard[rows])
        torch.testing.assert_close(model.action_nll(action, frames, rows)[0], whole[rows])


@pytest.mark.parametrize("method", ["bc", "php"])
def test_candidates_among_categories(tmp_path, method):
    episode = {"observations": np.arange(3.0), "actions": ["left", "right", "wait"]}
    thinkaloud.from_arrays([episode], tmp_path / "data")
    thinkaloud.train(tmp_path / "data", tmp_path / "run", method=method, updates=1)
    agent = thinkaloud.load(tmp_path / "run")
    for allowed in (["wait"], ["left"], ["wait", "right"]):
        agent.reset()
        assert agent.step(0.0, candidates=allowed).action in allowed
    with pytest.raises(thinkaloud.UserError, match="doesn't know 'fly'"):
        agent.step(0.0, candidates=["fly"])


@pytest.mark.parametrize(("words", "infers"), [(5, True), (70, False)])
def test_missing_thoughts_are_inferred_unless_they_are_paragraphs(words, infers, tmp_path):
    episodes = [
        {
            "observations": [f"order A{number}", "found"],
            "actions": [{"name": "find", "arguments": {"id": f"A{number}"}}, "done"],
            "thoughts": ["look " * words + "now", "stop"] if number % 2 else [None, None],
        }
        for number in range(24)
    ]
    thinkaloud.from_arrays(episodes, tmp_path / "data")
    settings = {"width": 16, "frames": 32, "validation_episodes": 0}
    thinkaloud.train(tmp_path / "data", tmp_path / "run", updates=1, settings=settings)
    assert open_run(tmp_path / "run").metadata.model_spec["infers_labels"] is infers
