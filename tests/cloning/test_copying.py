"""The parts of a model that copies, against plain definitions."""

import json
from itertools import cycle
from random import Random

import numpy as np
import pytest
import torch

from thinkaloud.acting.call_grammar import CallGrammar, measure_tools
from thinkaloud.acting.lexicon import Lexicon, LexiconCounts, tokens_of
from thinkaloud.acting.sampling import Sampler, draw
from thinkaloud.acting.source_features import Group
from thinkaloud.acting.source_matching import MATCH_SIZES
from thinkaloud.acting.transcript import MOST_ENTRIES, Transcript
from thinkaloud.core.text import split_tokens
from thinkaloud.core.tool_calls import ToolCall, parse_tool_call
from thinkaloud.nets import writing
from thinkaloud.nets.copying import CopyDecoder
from thinkaloud.nets.decoder import DecoderContext
from thinkaloud.nets.source_attention import SourceEncoder
from thinkaloud.nets.source_products import source_product
from thinkaloud.nets.sources import collate_sources
from thinkaloud.nets.writing import score_texts, write_copying

CALLS = [
    ToolCall("pay", {"amount": -2.5e-7, "to": 'Zoë "Z" \\ B\n'}).text,
    ToolCall("pay", {"amount": 10, "note": None, "to": ""}).text,
    ToolCall("book-seats", {"seats": [{"row": 1, "aisle": True}, [], "x"]}).text,
    ToolCall("stop", {}).text,
]


def lexicon_of(texts):
    counts = LexiconCounts()
    for text in texts:
        counts.add(set(), tokens_of([text]))
    return Lexicon(counts.config(1, 1))


def sources_of(lexicon, turns, thought=""):
    transcript = Transcript()
    for command, observation in turns:
        transcript = transcript.then(command, [observation])
    return collate_sources(lexicon, [transcript], [thought], [""], torch.device("cpu"))


def untrained(lexicon, observation, rows=1):
    torch.manual_seed(0)
    encoder = SourceEncoder(lexicon, 1)
    encoded = encoder(sources_of(lexicon, [("", observation)]))
    context = DecoderContext(torch.randn(1, 16), None, sources=encoded)
    return CopyDecoder(encoder, 16), context.take(torch.zeros(rows, dtype=torch.long))


def spelled(sources):
    return [sources.behind.spellings[place] for place in sources.behind.places[0] if place >= 0]


ROOM = [
    ("", "Here are shelf 1, shelf 12 and box 3.\nFind the candles."),
    ("go to shelf 1", "Nothing."),
    ("go to box 3", "A pen, a candle."),
]


def test_tokens_keep_their_spelling_and_lines():
    text = 'Ünï user_7 A48113, 去红门 "x\\n"\n  def f(नमस्ते):'
    assert "".join(space + token for space, token in split_tokens(text)) == text
    assert {"Ünï", "user_7", "A48113", "红", "\n  ", "नमस्ते"} <= tokens_of([text])


def test_features_say_where_unknown_words_have_stood():
    sources = sources_of(lexicon_of([]), ROOM, "try shelf 12")
    words, groups = spelled(sources), len(Group)
    own, word, stem, forward, _ = sources.features[0, :, : 5 * groups].view(-1, 5, groups).unbind(1)

    def having(flags):
        return sorted(words[at] for at in flags.nonzero()[:, 0])

    assert having(own[:, Group.PRESENT] & stem[:, Group.FIRST_CLOSING]) == ["candle"]
    assert having(own[:, Group.FIRST] & forward[:, Group.COMMANDS]) == ["box", "shelf"]
    assert having(own[:, Group.FIRST] & word[:, Group.THOUGHT]) == ["12", "shelf", "shelf"]


def test_matches_say_what_would_continue_and_what_was_given():
    lexicon = lexicon_of([])
    sources = sources_of(lexicon, ROOM)
    codes, _, equal = sources.behind.match(lexicon.tokenise("go to shelf 12").tokens[None])
    words = spelled(sources)
    follows, _, given, used = (
        {word for word, part in zip(words, parts, strict=False) if part}
        for parts in np.unravel_index(codes[0, 3], MATCH_SIZES)
    )
    assert (follows, given, used) == ({"1", "12"}, {"1"}, {"go", "to", "shelf"})
    assert equal[0, 3, : len(words)].tolist() == [word == "12" for word in words]


def test_a_long_episode_keeps_its_opening_and_its_rare_words_in_bounded_room():
    lexicon = lexicon_of([" ".join(map(str, range(1000)))])
    turns = [
        (f"{n} {n + 1}", f"{n} {n + 2} {n + 3} {n + 4}" + " Rare" * (n == 950)) for n in range(995)
    ]
    sources = sources_of(lexicon, [("", "Opening"), *turns])
    assert {"Opening", "Rare"} <= set(spelled(sources))
    assert len(spelled(sources)) < 250 and len(sources.behind.entries) <= MOST_ENTRIES + 2


@pytest.mark.parametrize(
    ("transposed", "columns"), [(True, 64), (False, 64), (True, 128), (False, 128)]
)
def test_source_products_equal_dense_ones(transposed, columns):
    torch.manual_seed(0)
    index = torch.randint(1, 9, (3, 6)) * (torch.arange(6) < torch.tensor([[6], [1], [4]]))
    features = torch.randint(2, (3, 6, columns), dtype=torch.uint8)
    table = torch.randn(9, 64, requires_grad=True)
    values = torch.randn(3, 5, 64 + columns if transposed else 6, requires_grad=True)
    keys = torch.cat([table[index], features], 2) * (index > 0)[..., None]
    dense = values @ (keys.mT if transposed else keys)
    sparse = source_product(values, table, index, features, transposed)
    first, second = (
        (each, torch.autograd.grad(each.sin().sum(), (values, table))) for each in (dense, sparse)
    )
    torch.testing.assert_close(first, second, atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_a_text_is_written_with_the_probability_that_it_is_scored_at():
    decoder, context = untrained(lexicon_of(["go to shelf"]), "shelf Q7 and Q7", rows=6)
    logs = np.zeros(6)

    def pick(logits, going):
        picked = draw(logits, [Sampler(Random(row + logs[row])) for row in going], 0.0)[0]
        logs[going] += logits[np.arange(len(going)), picked]
        return picked

    texts = write_copying(decoder, context, pick, 200)
    assert any("Q7" in text for text in texts)
    nll = score_texts(decoder, context, texts, np.arange(6)).nll
    np.testing.assert_allclose(nll, -logs, rtol=1e-4)


@pytest.mark.parametrize(("phrase", "times"), [("go", 64), ("go to", 32), ("go to a shelf", 3)])
@torch.no_grad()
def test_a_text_that_loops_is_ended(phrase, times):
    decoder, context = untrained(lexicon_of([phrase]), "nothing")
    words = cycle(map(decoder.lexicon.number, phrase.split()))

    def pick(logits, going):
        word = next(words)
        return np.array([word if np.isfinite(logits[0, word]) else logits.argmax()])

    assert write_copying(decoder, context, pick, 200) == [" ".join([phrase] * times)]


def test_a_sampled_lexicon_estimates_the_whole_one(monkeypatch):
    decoder, context = untrained(lexicon_of([f"w{n}" for n in range(5000)]), "nothing")
    sampled = score_texts(decoder, context, ["w999 w17"], np.arange(1)).nll
    monkeypatch.setattr(writing, "_SAMPLED_WORDS", 5000)
    whole = score_texts(decoder, context, ["w999 w17"], np.arange(1)).nll
    assert sampled != whole and abs(sampled - whole) < 0.15


def test_every_start_of_a_taught_call_can_be_completed():
    grammar = CallGrammar(measure_tools([CALLS], 1))
    for text in CALLS:
        assert grammar.completion(text) == ""
        for stop in range(len(text)):
            assert parse_tool_call(text[:stop] + grammar.completion(text[:stop]))
    wrong = ["Hello", '{"name": "fly', CALLS[3] + "}", CALLS[3].replace("stop", "pay")]
    wrong += ['{"name": "pay", "arguments": {"amount": ' + x for x in ('"', "01", "1.,", "٣")]
    assert [grammar.completion(text) for text in wrong] == [None] * len(wrong)


@pytest.mark.parametrize("longest", [3, 60])
@torch.no_grad()
def test_even_an_untrained_decoder_writes_well_formed_calls(longest):
    decoder, context = untrained(lexicon_of(CALLS), 'a "b" \\ {\n} 1e999 \x07 NaN', rows=12)
    grammar, sampler = CallGrammar(measure_tools([CALLS], 1)), Sampler(Random(0))

    def pick(logits, going):
        return draw(logits, [sampler] * len(going), 0.0)[0]

    for text in write_copying(decoder, context, pick, longest, grammar.completion):
        name, arguments = parse_tool_call(text)
        needed = {"pay": {"amount", "to"}, "book-seats": {"seats"}, "stop": set()}[name]
        assert needed <= arguments.keys() <= needed | {"note"}
        json.dumps(arguments, allow_nan=False)
