from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import thinkaloud
from thinkaloud.core.text import split_words
from thinkaloud.methods import find_method
from thinkaloud.methods.thought_cloning.paper import PaperModel
from thinkaloud.methods.thought_cloning.recipe import PaperRecipe
from thinkaloud.methods.thought_cloning.speaker import Cue, Speaker
from thinkaloud.methods.thought_cloning.windows import Windows, frames_of, gather
from thinkaloud.nets.sampling import draw
from thinkaloud.nets.sentences import SentenceEncoder
from thinkaloud.nets.vocabulary import END, Vocabulary, commonest_words
from thinkaloud.runs.run import open_run

NARROW = {"image_width": 8, "text_width": 16, "memory_width": 16, "frames": 64}


@pytest.fixture(scope="module", params=["tc", "bc", "tc paper", "bc paper", "tc paper ablation"])
def run(request, maze_data, tiny, tmp_path_factory):
    path, method = tmp_path_factory.mktemp("run") / "run", request.param[:2]
    options = {"settings": tiny}
    if "paper" in request.param:
        changes = {"validation_episodes": 0, "imitates_thoughts": "ablation" not in request.param}
        options = {"preset": "paper", "settings": NARROW | changes}
    thinkaloud.train(maze_data, path, method=method, updates=3, precision="fp32", **options)
    return open_run(path)


@torch.no_grad()
def test_scoring_windows_equals_stepping(run, maze_data):
    episodes = [each for each in thinkaloud.open_dataset(maze_data) if 8 < len(each) < 30][:3]
    spaces, policy = run.card.spaces, run.policy()
    stepped = {}
    for number, episode in enumerate(episodes):
        mind = policy.start(0)
        for t in range(len(episode)):
            previous = episode.actions[t - 1] if t else None
            policy.think([mind], [spaces.decode(episode.observations, t)], [previous])
            if run.model.clauses:
                policy.steer(mind, episode.thoughts[t])
            stepped[number, t] = policy.act([mind])[0].probabilities

    def numbered(position):
        frames = frames_of(episodes[position % 3], run.setting)
        steps = np.array([(position, t) for t in range(len(frames))])
        return replace(frames, inputs={**frames.inputs, "where": steps})

    windows = Windows(numbered, size=12, window=5)
    while stepped:
        frames, layout, state = windows.next(run.model.state_size)
        scored = run.model.score(frames, layout, state, forced=True)
        windows.carry(scored.state)
        probabilities = run.model.head.output(scored.features).softmax(1).numpy()
        for (number, t), row in zip(
            frames.inputs["where"][: layout.real], probabilities, strict=False
        ):
            if number < 3:
                assert row == pytest.approx(stepped.pop((number, t)), abs=1e-5)


@torch.no_grad()
def test_the_upper_levels_remember_the_same_in_training_and_acting(maze_run, maze_data):
    run = open_run(maze_run)
    episode = next(each for each in thinkaloud.open_dataset(maze_data) if 8 < len(each) < 30)
    frames, layout = gather([(frames_of(episode, run.setting), 0, len(episode))])
    stepped = torch.zeros(1, run.model.state_size)
    history, own, _ = run.model.think_through(frames, layout, stepped, Random(0), 1.0)
    spoken = replace(frames, history=history, targets=own, heard=own)
    scored = run.model.score(spoken, layout, torch.zeros_like(stepped), forced=True)
    upper = run.model.state_size * 2 // 3
    assert torch.allclose(scored.state[:, :upper], stepped[:, :upper], atol=1e-4)


@torch.no_grad()
def test_writing_a_sentence_has_the_probability_that_training_gives_it():
    torch.manual_seed(0)
    vocabulary = Vocabulary(commonest_words(["go to the red door"]))
    speaker, encoder = Speaker(vocabulary, 16, None, 1), SentenceEncoder(vocabulary, 16).eval()
    cue = Cue(torch.randn(1, 16), None, [encoder(["the door to go to"])])
    words, logits = iter(vocabulary.encode("go to red")), []
    logits_of = speaker._reader(cue)
    speaker._reader = lambda _: (
        lambda states: logits.append(logits_of(states)) or logits[-1].clone()
    )
    assert speaker.write(cue, lambda *_: np.array([next(words)]), 9) == ["go to red"]
    written = torch.cat(logits, 1)[0].log_softmax(1)[range(4), vocabulary.encode("go to red")]
    assert speaker.surprise(cue, ["go to red"])[0].item() == pytest.approx(-written.sum().item())


@torch.no_grad()
def test_a_sentence_is_encoded_the_same_beside_a_longer_one():
    encoder = SentenceEncoder(Vocabulary(commonest_words(["a b c"])), 16)
    alone, beside = encoder(["a b"]), encoder(["a b", "c b a c b a c b a"])
    assert torch.allclose(alone.summaries[0], beside.summaries[0], atol=1e-5)
    assert torch.allclose(alone.words.states[0, :3], beside.words.states[0, :3], atol=1e-5)


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.text())
def test_any_text_survives_the_vocabulary(text):
    vocabulary = Vocabulary(commonest_words([text]))
    assert vocabulary.decode(vocabulary.encode(text)) == " ".join(text.split())


def test_words_are_found_in_other_scripts_and_cases():
    assert split_words("去红门, नमस्ते l'été") == [" 去", "红", "门", ",", " नमस्ते", " l", "'", "été"]
    vocabulary = Vocabulary(commonest_words(["go home"]))
    assert vocabulary.encode("GO Home") == vocabulary.encode("go home")
    assert vocabulary.encode("") == (END,)


def test_drawing_follows_the_odds_above_the_cutoff():
    logits = np.log(np.tile([0.6, 0.3, 0.1], (6000, 1)))
    drawn, likelihood = draw(logits, [Random(0)] * len(logits), cutoff=0.2)
    assert np.bincount(drawn, minlength=3) / len(drawn) == pytest.approx(
        [2 / 3, 1 / 3, 0], abs=0.02
    )
    assert likelihood == pytest.approx(np.where(drawn, 0.3, 0.6))


def test_the_papers_model_has_the_published_size(maze_run):
    run = open_run(maze_run)

    def size(method, clauses):
        words = [f" w{number}" for number in range(97)]  # the authors' vocabulary holds 100
        blueprint = {**run.card.blueprint, "words": words, "clauses": clauses}
        with torch.device("meta"):
            model = find_method(method).model(PaperRecipe(), run.setting, blueprint)
        assert isinstance(model, PaperModel)
        spare_symbols = (3 * 147 - len(model.cells.weight)) * 128  # rows that no cell can reach
        return sum(each.numel() for each in model.parameters()) + spare_symbols

    assert size("tc", 1) == 82_543_212 - 157_057
    assert size("bc", 0) == pytest.approx(20.6e6, rel=0.01)


def test_teacher_forcing_follows_the_papers_schedule():
    forcing = [PaperRecipe().forcing_at(epoch / 160) for epoch in (0, 10, 85, 160)]
    assert forcing == pytest.approx([1, 1, 0.5, 0])
    abrupt = PaperRecipe(forcing_held=0.5, forcing_fall=0.0)
    assert [abrupt.forcing_at(progress) for progress in (0.49, 0.5)] == [1, 0]
