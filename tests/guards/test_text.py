"""The normal form, given thoughts and patterns, with no network."""

import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thinkaloud import UserError
from thinkaloud.core.call_graph import read_call_graph
from thinkaloud.core.policy import Language
from thinkaloud.core.text import fold, split_words
from thinkaloud.guards.patterns import compile_pattern, require_sayable, spellings
from thinkaloud.guards.understanding import Understanding, negated_clauses

TAUGHT = [
    "pick up the grey ball",
    "Öffne die große Tür",
    "go to shelf 12, then wait",
    "the door is not open, do wait",
    "don't touch the ball",
    "打开红门",
]
WORDS = [word for thought in TAUGHT for word in split_words(thought)]
NEGATIONS = [clause for thought in TAUGHT for clause in negated_clauses(thought)]
understand = Understanding(WORDS, 1, NEGATIONS).understand


@st.composite
def retyped(draw, text):
    """With other spaces, cases and Unicode forms."""
    spaces = st.sampled_from([" ", "  ", "\t", "\n", "\u00a0", "\u3000", " \u200b"])

    def vary(letter):
        if letter == " ":
            return draw(spaces)
        wide = chr(ord(letter) + 0xFEE0) if letter.isascii() and letter.isalnum() else letter
        return draw(st.sampled_from([letter, letter.upper(), wide]))

    form = draw(st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
    return unicodedata.normalize(form, "".join(map(vary, text)))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(TAUGHT), st.data())
def test_no_way_of_typing_changes_what_is_understood_or_matched(thought, data):
    typed = data.draw(retyped(f" {thought} "))
    assert understand(typed) == thought
    pattern = compile_pattern(
        data.draw(retyped(data.draw(st.sampled_from([thought, f" {thought} "]))))
    )
    require_sayable(pattern, WORDS, None)
    matched = [each for each in TAUGHT if any(map(pattern.search, spellings(each, None)))]
    assert matched == [thought]


@settings(derandomize=True, max_examples=300)
@given(st.text())
def test_the_normal_form_is_its_own(text):
    assert fold(fold(text)) == fold(text)


@pytest.mark.parametrize(
    "typed",
    [
        "pickup the grey ball",
        "Please pick-up the grey ball.",
        '"pick up the grey ball" now!',
        "pick up the grey b\u00adall",
    ],
)
def test_what_means_the_same_is_understood(typed):
    assert understand(typed) == "pick up the grey ball"


@pytest.mark.parametrize(
    ("typed", "named"),
    [
        ("pick up the gray ball", '"gray"'),
        ("never pick up the grey ball", '"never"'),
        ("don\u2019t pick up the ball", '"don\'t"'),
        ("do not open the door", '"not"'),  # each word is known
        ("go to shelf 17", '"17"'),
        ("go to shelf -1", '"-"'),
        ("不打开红门", '"不"'),
        ("🚫 pick up the ball", '"🚫"'),
        ("please", '"please"'),
    ],
)
def test_what_is_not_understood_is_refused_by_its_words(typed, named):
    with pytest.raises(UserError, match=re.escape(named)):
        understand(typed)


def test_the_plan_follows_the_last_colon():
    two_clauses = Understanding(WORDS, 2, []).understand
    assert two_clauses("go to shelf 1 :pick up the ball") == "go to shelf 1: pick up the ball"
    assert two_clauses(": wait") == two_clauses("wait:") == "wait"


@pytest.mark.parametrize(
    "pattern", [r"pick up the \w+ ball", "gr[ae]y", "ick u", "gray|grey", "(gray )?ball", r"\d+$"]
)
def test_a_pattern_that_can_match_is_taken(pattern):
    require_sayable(compile_pattern(pattern), WORDS, None)


@pytest.mark.parametrize(
    "pattern", ["pick up the gray", r"the (gray|gris) \w+", r"\bgre\b", "(?:gray )+ball"]
)
def test_a_pattern_that_cannot_is_refused_with_the_nearest_words(pattern):
    with pytest.raises(UserError, match=r"nearest: .*grey"):
        require_sayable(compile_pattern(pattern), WORDS, None)


@pytest.mark.parametrize("pattern", ["sort > swap", "sort>swap", r"sort\(3\) > swap$", "swap@1"])
def test_a_stack_is_matched_with_or_without_its_counters(pattern):
    graph = read_call_graph({"main": ["sort"], "sort": {"calls": ["swap"]}, "swap": []})
    texts = spellings("main@0 > sort(3)@2 > swap@1", Language(call_graph=graph))
    require_sayable(compile_pattern(pattern), (), graph)
    assert any(map(compile_pattern(pattern).search, texts))
    with pytest.raises(UserError, match="nearest: swap"):
        require_sayable(compile_pattern("sort > swop"), (), graph)
    with pytest.raises(UserError, match="no such stack"):
        require_sayable(compile_pattern("swap > sort"), (), graph)
