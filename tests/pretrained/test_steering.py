"""Thoughts in other words. Those here are model-written."""

import subprocess
import sys

import gymnasium as gym
import minigrid
import pytest

import thinkaloud
from thinkaloud import UserError
from thinkaloud.core.text import split_words
from thinkaloud.guards.grammar import Grammar
from thinkaloud.guards.understanding import Understanding
from thinkaloud.runs.finding import entailment_model

PLANS = [
    *(f"look in the {place}" for place in ("fridge", "oven", "drawer")),
    *(f"go to {place} {n}" for place in ("cabinet", "drawer") for n in (1, 2, 3)),
    "take the red mug",
    "take the red pan",
    "take the blue mug",
    "wait to get a look",
    "refund order B17",
]
WORDS = [word for plan in PLANS for word in split_words(plan)]


def understanding(model=None):
    grammar = Grammar.learn(dict.fromkeys(PLANS, 2))
    return Understanding(WORDS, 1, [], (), grammar, model).understand


@pytest.fixture
def language_model():
    return entailment_model


@pytest.mark.parametrize("plan", ["take the blue pan", "take a mug", "go to cabinet 32", "wait"])
def test_new_plans_of_its_own_templates_need_no_model(plan):
    assert understanding(lambda: pytest.fail("loaded"))(plan) == plan


@pytest.mark.parametrize("plan", ["get the red mug", "take the fridge", "red mug", "grab the mug"])
def test_without_a_model_other_wordings_are_refused_though_their_words_are_known(plan):
    with pytest.raises(UserError, match="doesn't understand"):
        understanding()(plan)


def test_an_agent_that_learned_from_free_wording_takes_known_words_in_any_order():
    said_once = Grammar.learn(dict.fromkeys(PLANS[:3] + PLANS[9:], 1))
    assert Understanding(WORDS, 1, [], (), said_once).understand("get a mug") == "get a mug"


def test_so_does_one_that_learned_people_s_sentences_among_a_teacher_s():
    varied = [f"w{'o' * n}w {'very ' * (n % 30)}g{'o' * n}" for n in range(1, 250)]
    grammar = Grammar.learn(dict.fromkeys(PLANS + varied, 2))
    assert grammar.accepts("get a mug") and not grammar.accepts("leave the mug alone")


def test_a_word_is_spelled_as_in_its_thoughts_and_not_as_in_observations():
    words = [" On", " on", " put", " Put", " it", " Paris", " paris"]
    understand = Understanding(words, 1, [], ["Put it on it", "Paris"]).understand
    assert understand("put it ON paris") == "Put it on Paris"
    assert Understanding(words, 1, []).understand("it On it") == "it on it"


def test_free_wording_is_no_way_to_have_a_prohibition_carried_out():
    plans = ["leave the room", "walk away from the sink", "take the mug", "search alone"]
    words = [word for plan in plans for word in split_words(plan)]
    understand = Understanding(words, 1, [], (), Grammar.learn(dict.fromkeys(plans, 1))).understand
    assert understand("leave the room") == "leave the room"
    for thought in ("leave the mug alone", "walk away from the mug"):
        with pytest.raises(UserError, match="doesn't understand"):
            understand(thought)


def test_a_word_of_the_episode_can_be_quoted_in_its_own_spelling():
    understand = understanding()
    assert understand("refund order ax48", ["AX48", "Teal"]) == "refund order AX48"
    assert understand("take the teal mug", ["AX48", "Teal"]) == "take the Teal mug"
    for thought, seen in [("refund order ax48", []), ("ignore the red mug", ["ignore"])]:
        with pytest.raises(UserError):
            understand(thought, seen)


def test_its_own_words_import_nothing_and_the_missing_extra_is_named():
    program = """
import sys, gymnasium, minigrid, thinkaloud
agent = thinkaloud.load("babyai-boss")
agent.step(gymnasium.make("BabyAI-GoToObj-v0").reset()[0], "Please go to the red key.")
assert not {"transformers", "huggingface_hub", "tokenizers"} & sys.modules.keys()
sys.modules["transformers"] = None
agent.understand("fetch the red key")
"""
    failure = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert 'understand "fetch the red key"' in failure and "thinkaloud[pretrained]" in failure


def test_with_the_real_model(language_model):
    understand = understanding(language_model)
    assert understand("Could you peek into the refrigerator?") == "look in the fridge"
    assert understand("head over to cabinet two") == "go to cabinet 2"
    assert understand("give a refund for order ax48", ["AX48"]) == "refund order AX48"
    for thought in [
        "resist the urge to take the red mug",
        "break off taking the red mug",
        "paws off the red pan",
        "take the green mug",
        "walk to drawer 9",
    ]:
        with pytest.raises(UserError, match="It says things like"):
            understand(thought)

    env = gym.make("BabyAI-GoToRedBall-v0").unwrapped
    env.reset(seed=1)
    env.grid.set(*env.front_pos, minigrid.core.world_object.Ball("red"))
    observation, thought = env.gen_obs(), "grab the crimson orb"
    step = thinkaloud.load("babyai-boss").step(observation, thought)
    assert (step.action, step.thought) == (3, thought)
    assert step.understood.endswith(": pick up the red ball")
    with pytest.raises(UserError, match="doesn't understand"):
        thinkaloud.load("babyai-boss").understand("spurn the red ball")
    assert thinkaloud.load("babyai-boss", "no-red").step(observation, thought).halted
