from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import thinkaloud
from thinkaloud.acting.sampling import Sampler, draw, draw_in_time
from thinkaloud.acting.vocabulary import END, Vocabulary, commonest_words
from thinkaloud.core.entities import EntitySet
from thinkaloud.core.spaces import Kind
from thinkaloud.core.text import split_words
from thinkaloud.methods import find_method
from thinkaloud.methods.thought_cloning.paper import PaperModel
from thinkaloud.methods.thought_cloning.recipe import PaperRecipe
from thinkaloud.methods.thought_cloning.spec import TEXT
from thinkaloud.methods.thought_cloning.windows import Windows, gather
from thinkaloud.nets.decoder import DecoderContext, TextDecoder
from thinkaloud.nets.entities import EntityAttention, EntityEncoder, RelationGraphNetwork
from thinkaloud.nets.text import WordEncoder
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
    spaces, policy = run.metadata.spaces, run.policy()
    stepped = {}
    for number, episode in enumerate(episodes):
        acting = policy.start(0)
        for t in range(len(episode)):
            previous = episode.actions[t - 1] if t else None
            policy.think([acting], [spaces.decode(episode.observations, t)], [previous])
            if run.model.clauses:
                policy.steer(acting, episode.thoughts[t])
            stepped[number, t] = policy.act([acting])[0].probabilities

    def numbered(position):
        frames = run.model.frames_of(episodes[position % 3])
        steps = np.array([(position, t) for t in range(len(frames))])
        return replace(frames, inputs={**frames.inputs, "where": steps})

    windows = Windows(numbered, size=12, window=5)
    while stepped:
        frames, layout, state = windows.next(run.model.state_size)
        scored = run.model.score(frames, layout, state, forced=True)
        windows.carry(scored.state)
        probabilities = scored.action.head[0].exp().numpy()
        for (number, t), row in zip(
            frames.inputs["where"][: layout.real], probabilities, strict=False
        ):
            if number < 3:
                assert row == pytest.approx(stepped.pop((number, t)), abs=1e-5)


@torch.no_grad()
def test_the_upper_levels_remember_the_same_in_training_and_acting(maze_run, maze_data):
    run = open_run(maze_run)
    episode = next(each for each in thinkaloud.open_dataset(maze_data) if 8 < len(each) < 30)
    frames, layout = gather([(run.model.frames_of(episode), 0, len(episode))])
    stepped = torch.zeros(1, run.model.state_size)
    history, own, _ = run.model.think_through(frames, layout, stepped, Random(0), 1.0)
    spoken = replace(frames, history=history, targets=own, heard=own)
    scored = run.model.score(spoken, layout, torch.zeros_like(stepped), forced=True)
    upper = run.model.state_size * 2 // 3
    assert torch.allclose(scored.state[:, :upper], stepped[:, :upper], atol=1e-4)


@pytest.mark.parametrize("heads", [1, 4, 7])
def test_the_sparse_products_equal_the_dense_ones_that_a_gpu_takes(heads):
    sizes, random = (4, 3, 5, 4), np.random.default_rng(heads)
    names = {"columns": ("kind", "from", "colour", "to"), "relation": ("from", "to")}
    encoder = EntityEncoder(EntitySet("set", Kind.SET, (9, 4), sizes=sizes, **names), None, 8)
    values = random.integers((1, 0, 0, 0), sizes, size=(5, 9, 4))
    values[np.arange(9) >= np.array([[0], [1], [4], [8], [9]])] = 0
    attention, graph = EntityAttention(8, 16, heads), RelationGraphNetwork(8, encoder, heads, 2)
    state, results = torch.randn(5, 8, requires_grad=True), []
    for encoder.sparse in (True, False):
        own_node, entities = graph(state, encoder(encoder.collate(values)))
        assert entities.features.is_floating_point() != encoder.sparse
        assert entities.ends.tolist() == [values[..., 1].tolist(), values[..., 3].tolist()]
        output = own_node + attention(state, entities)
        results.append((output, torch.autograd.grad(output.square().sum(), state)))
    torch.testing.assert_close(*results)


def word_encoder():
    return WordEncoder(TEXT, None, 16, Vocabulary(commonest_words(["go to the red door"]))).eval()


@torch.no_grad()
def test_writing_word_by_word_has_the_logits_that_training_gives():
    encoder = word_encoder()
    decoder, words = TextDecoder(len(encoder.vocabulary), 16), encoder.collate(["go to red"])
    context = DecoderContext(torch.randn(1, 16), None, [encoder.cached(["the door to go to"])])
    cache, word, state = decoder.prepare(context), torch.tensor([END]), None
    for expected, next_word in zip(decoder(context, words).unbind(1), words.T, strict=True):
        logits, state = decoder.step(cache, word, state)
        torch.testing.assert_close(logits, expected)
        word = next_word


@torch.no_grad()
def test_a_text_is_encoded_the_same_alone_beside_others_and_from_the_cache():
    encoder, texts = word_encoder(), ["door", "go to", "door", "go to the red door to go"]
    encoder.cached(texts[2:])
    for together in (encoder.encode(*encoder.collate_distinct(texts)), encoder.cached(texts)):
        states, present = together.tokens()
        assert present.sum(1).tolist() == [2, 3, 2, 8]
        for row, text in enumerate(texts):
            summary, alone, own = encoder(encoder.collate([text]))
            torch.testing.assert_close(together.vectors()[row], summary[0])
            torch.testing.assert_close(states[row, present[row]], alone[own])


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
    drawn, probs = draw(logits, [Sampler(Random(0))] * len(logits), cutoff=0.2)
    assert np.bincount(drawn, minlength=3) / len(drawn) == pytest.approx(
        [2 / 3, 1 / 3, 0], abs=0.02
    )
    assert probs == pytest.approx(np.exp(logits))


@pytest.mark.parametrize(("cutoff", "changes"), [(0.05, [34, 70]), (1.0, [])])
def test_an_option_under_the_cutoff_is_taken_when_it_is_overdue(cutoff, changes):
    logits, samplers = np.log([[0.97, 0.0299, 0.0001]]), [Sampler(Random(0))]
    drawn = [draw_in_time(logits, samplers, cutoff, "action")[0][0] for _ in range(100)]
    assert [step for step, option in enumerate(drawn) if option] == changes
    assert 2 not in drawn


def test_the_papers_model_has_the_published_size(maze_run):
    run = open_run(maze_run)

    def size(method, clauses):
        words = [f" w{number}" for number in range(97)]  # the authors' vocabulary holds 100
        model_spec = {**run.metadata.model_spec, "words": words, "clauses": clauses}
        with torch.device("meta"):
            model = find_method(method).model(PaperRecipe(), run.info, model_spec)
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
