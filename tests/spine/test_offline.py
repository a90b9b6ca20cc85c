from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import thinkaloud
from thinkaloud.core.episode import Episode, Origin, Outcome
from thinkaloud.core.policy import Choice, Policy, Reasoning
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.core.tool_calls import ToolCall
from thinkaloud.evaluation.comparison import token_f1
from thinkaloud.evaluation.intervals import (
    difference_interval,
    mean_interval,
    reward_interval,
    share_interval,
    wilson_interval,
)
from thinkaloud.evaluation.offline import score_offline
from thinkaloud.evaluation.online import score_episodes
from thinkaloud.evaluation.thinking import thought_metrics

SEEN = (Field("x", Kind.NUMBER, dtype="float64"),)
DISCRETE = Spaces(SEEN, Field("action", Kind.CATEGORY, sizes=(2,)))
CONTINUOUS = Spaces(SEEN, Field("action", Kind.NUMBER, (2,), "float64"))
TEXT = Spaces(SEEN, Field("action", Kind.TEXT, dtype="object"))
TINY = {"width": 16, "frames": 64, "validation_episodes": 0, "learning_rate": 0.01}


class Scripted(Policy):
    def __init__(self, choose, thought=None):
        self.choose, self.thought, self.seeds = choose, thought, []

    def start(self, seed):
        self.seeds.append(seed)
        return {}

    def think(self, states, observations, previous_actions):
        for state, observation in zip(states, observations, strict=True):
            state["x"] = observation
        return [Reasoning(self.thought)] * len(states)

    def act(self, states):
        return [self.choose(state["x"]) for state in states]


def episode(actions, **more):
    return Episode({"x": np.arange(len(actions), dtype=float)}, np.array(actions), **more)


def test_the_likeliest_action_is_scored_beside_baselines():
    thoughts = np.array(["go"] * 4 + [None] * 3 + ["wait"] * 3, object)
    policy = Scripted(lambda x: Choice(0), "go")
    policy.likeliest = lambda: Scripted(lambda x: Choice(1), "wait")
    score = score_offline(policy, DISCRETE, [episode([1] * 7 + [0] * 3, thoughts=thoughts)])
    assert score.success == pytest.approx(0.7)
    assert score.action_baselines == pytest.approx((0.7, 0.9))
    assert score.reasoning_accuracy == pytest.approx(3 / 7)
    assert score.reasoning_baselines == pytest.approx((4 / 7, 6 / 7))
    assert "the commonest action: 70.0%; the last action: 90.0%" in str(score)


def test_deliberate_mistakes_are_not_scored():
    origins = np.array([Origin.TEACHER, Origin.NOISE, Origin.DETOUR])
    recorded = [episode([1, 0, 0], origins=origins)]
    score = score_offline(Scripted(lambda x: Choice(1)), DISCRETE, recorded)
    assert (score.steps, score.success, score.trace_error) == (1, 1, 0)


def test_inferred_labels_are_not_scored_but_their_actions_are():
    labels = {
        "thoughts": np.array(["wait", "go", "go", "go"], object),
        "origins": np.array([Origin.TEACHER, *[Origin.INFERRED] * 3]),
    }
    policy = Scripted(lambda x: Choice(1), "go")
    score = score_offline(policy, DISCRETE, [episode([1, 1, 1, 0], **labels)])
    assert (score.success, score.reasoning_accuracy, score.inferred) == (0.75, 0, 3)
    assert "Reasoning not scored, since it was inferred: 3 steps" in str(score)


@pytest.mark.parametrize(
    ("ours", "recorded", "f1"),
    [
        ("Go to shelf 1.", "go  to shelf 1", 1),
        ("go to shelf 12", "go to shelf 21", 3 / 4),
        ("refund A48113", "refund A48114", 1 / 2),
        ("no no no no", "no way", 1 / 3),
        ("打开门", "关门", 2 / 5),
        ("दरवाज़ा खोलो", "दरवाज़ा बंद", 1 / 2),
        ("", "look", 0),
        ("?", "?", 1),
        (ToolCall("a", {"x": 1}).text, ToolCall("b", {"y": 2}).text, 0),
    ],
)
def test_token_f1_counts_whole_words(ours, recorded, f1):
    assert token_f1(ours, recorded) == token_f1(recorded, ours) == pytest.approx(f1)


def test_commands_and_thoughts_get_exact_match_and_token_f1():
    recorded = np.array(["go to desk 1", "go to desk 1", "take pen 2", "go to bed 1"], object)
    own = ["go to  desk 1", "go to desk 2", "look", "go to bed 1"]
    thoughts = np.array(["find a pen", "find a pen", None, "find a bed"], object)
    policy = Scripted(lambda x: Choice(own[int(x)]), "find a bed")
    score = score_offline(policy, TEXT, [episode(recorded, thoughts=thoughts)])
    assert (score.success, *score.action_baselines) == pytest.approx((0.5, 0.5, 0.5))
    assert score.action_f1 == pytest.approx((1 + 0.75 + 0 + 1) / 4)
    assert score.action_f1_baselines == pytest.approx((2.75 / 4, 2 / 4))
    assert (score.reasoning_accuracy, score.reasoning_f1) == pytest.approx((1 / 3, 7 / 9))
    assert score.reasoning_f1_baselines == pytest.approx((8 / 9, 8 / 9))
    assert score.tool_accuracy is None


def test_tool_calls_are_scored_by_their_tool_and_their_arguments():
    def call(name, order):
        return ToolCall(name, {"order": order, "why": "late"}).text

    recorded = [
        call("find", 1),
        "One moment.",
        call("find", 2),
        call("find", 3),
        *[call("pay", 3)] * 2,
    ]
    reordered = '{"arguments": {"why": "late", "order": 1.0}, "name": "find"}'
    own = [reordered, call("pay", 0), call("find", 9), "Goodbye.", call("find", 3), call("pay", 3)]
    policy = Scripted(lambda x: Choice(own[int(x)]))
    score = score_offline(policy, TEXT, [episode(np.array(recorded, object))])
    assert score.success == pytest.approx(2 / 6)
    assert (score.tool_accuracy, *score.tool_baselines) == pytest.approx((0.6, 0.6, 0.8))
    assert (score.argument_accuracy, *score.argument_baselines) == pytest.approx((0.4, 0.4, 0.2))
    assert "Right tool: 60.0%\n  the commonest tool: 60.0%; the last tool: 80.0%" in str(score)


def test_unknown_outcomes_are_not_reported_as_failures(corridor):
    played = [episode([0], outcome=Outcome.SUCCESS)] * 4 + [episode([0])] * 6
    text = str(score_episodes(corridor, played))
    assert "Known successes: 40.0%\n  6 of the 10 outcomes are unknown" in text
    assert "Success" not in text


def test_the_interval_of_rewards_keeps_to_their_range():
    assert reward_interval([0, 0, 0.89]) == (0, 1)
    assert reward_interval([-1, -90])[1] == reward_interval([1, 90])[0] == 0
    assert reward_interval([-1, 2, 0]) == mean_interval([-1, 2, 0])


@pytest.mark.parametrize(
    ("count", "gained", "lost"), [(10, 0.2, 0.05), (100, 0.03, 0), (40, 0.3, 0.3)]
)
def test_the_interval_of_a_paired_difference_covers_the_truth(count, gained, lost):
    alike = (1 - gained - lost) / 2
    pairs = np.random.default_rng(0).choice(
        [(1, 0), (0, 1), (0, 0), (1, 1)], (400, count), p=[gained, lost, alike, alike]
    )
    low, high = np.transpose([difference_interval(*each.T) for each in pairs])
    assert np.mean((low <= gained - lost) & (gained - lost <= high)) > 0.92
    assert np.mean(high - low) < 2 * 1.96 * np.sqrt((gained + lost + 2 / count) / count)


def test_steps_after_an_early_end_are_misses():
    policy = Scripted(lambda x: Choice(None if x else 1), "go")
    recorded = [episode([1] * 4, thoughts=np.array(["go"] * 4, object))]
    score = score_offline(policy, replace(DISCRETE, self_ending=True), recorded)
    assert (score.success, score.reasoning_accuracy, score.trace_error) == (0.25, 0.5, 1)


def test_draws_follow_the_seed_and_differ_between_episodes():
    def seeds(seed):
        policy = Scripted(lambda x: Choice(0))
        score_offline(policy, DISCRETE, [episode([0])] * 3, seed)
        return policy.seeds

    assert seeds(0) == seeds(0) and len({*seeds(0), *seeds(1)}) == 6


def test_continuous_models_are_ranked_by_their_error():
    recorded = [episode([[x, 5.0] for x in range(length)]) for length in (9, 9)]
    near, far, wild = (
        score_offline(Scripted(lambda x, e=e: Choice([x + e, 5 + e])), CONTINUOUS, recorded)
        for e in (0.001, 3, 30)
    )
    assert 0.9999 < near.success < 1 and near.success > far.success > wild.success
    assert near.interval[0] < near.success < near.interval[1] <= 1
    assert (near.action_rmse, near.trace_error) == (pytest.approx(0.001), 0)
    assert near.action_baselines == pytest.approx((np.sqrt(60 / 18), np.sqrt(24 / 18)))
    assert str(near).startswith("Variance explained: 99.9999")


@pytest.mark.parametrize(
    ("recorded", "error", "matches"),
    [
        ([[0, 0], [500, 1]], [20, 0.04], True),
        ([[0, 0], [500, 1]], [0, 0.06], False),
        ([[0, 1], [500, 1]], [0, 0.2], False),  # a gripper that never moves
        ([[0, 0], [500, 0]], [0, 0.01], True),
        ([[0, 900], [1, 900]], [0, 1], False),
    ],
)
def test_each_element_of_an_action_is_matched_on_its_own_scale(recorded, error, matches):
    policy = Scripted(lambda x: Choice(np.add(recorded[int(x)], error, dtype=float)))
    score = score_offline(policy, CONTINUOUS, [episode(np.array(recorded, float))])
    assert score.trace_error == (not matches)


@pytest.mark.parametrize(("change", "share"), [([20, 0.01], 0), ([0, 0.2], 1)])
def test_a_thought_changes_an_action_by_the_same_tolerance(corridor, change, share):
    policy = Scripted(lambda shut: Choice(np.multiply(change, shut)), "open")
    policy.steer = lambda state, thought: state.update(x=thought == "shut")
    played = [episode([[0.0, 0], [500, 1]], thoughts=np.array(["open", "shut"], object))]
    metrics = thought_metrics(replace(corridor, spaces=CONTINUOUS), policy, played)
    assert metrics["changes_action"] == share


@pytest.mark.parametrize("count", [2, 3, 5, 6, 10, 200])
def test_the_interval_of_a_mean_is_students(count):
    values = np.arange(count) - (count - 1) / 2
    expected = stats.t.interval(0.95, count - 1, 0, stats.sem(values))
    assert mean_interval(values.tolist()) == pytest.approx(expected, rel=3e-4)


def test_equal_values_leave_doubt_that_shrinks_with_their_number():
    assert mean_interval([500.0] * 500) == pytest.approx((496.2, 503.8), abs=0.1)
    assert mean_interval([0.0] * 20) == pytest.approx((-0.161, 0.161), abs=0.001)
    assert mean_interval([-2.0]) == pytest.approx((-3.59, -0.41), abs=0.01)
    assert share_interval([1.0] * 20, steps=20) == wilson_interval(20, 20)
    assert share_interval([1.0] * 2, steps=1000) == pytest.approx((0.861, 1), abs=0.001)


@pytest.mark.parametrize(("count", "likeness"), [(3, 1000), (10, 20), (40, 2)])
def test_the_interval_of_shares_covers_the_truth(count, likeness):
    random = np.random.default_rng(0)
    shares = random.binomial(50, random.beta(0.9 * likeness, 0.1 * likeness, (500, count))) / 50
    low, high = np.transpose([share_interval(each, 50 * count) for each in shares])
    assert np.mean((low < 0.9) & (high > 0.9)) > 0.92
    assert np.mean(high - low) < 0.25


def import_log(name, rows):
    lines = [f"{number // 5},{row}" for number, row in enumerate(rows)]
    Path(f"{name}.csv").write_text("\n".join(["episode,light,action,thought", *lines]))
    thinkaloud.import_data(f"{name}.csv", name, kinds={"light": "category"})


def test_unseen_values_are_misses_but_stop_further_training(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    import_log("first", ["red,stop,", "green,go,"] * 20)
    import_log("second", ["red,stop,", "red,honk,", "red,wave,", "blue,go,", "green,go,"])
    import_log("third", ["red,stop,", "green,honk,"])
    thinkaloud.train("first", "run", method="bc", updates=30, settings=TINY)
    score = thinkaloud.evaluate("run", data="second")
    assert (score.success, score.unseen) == (0.4, {"light": 1, "action": 2})
    assert score.action_baselines == (0.4, 0.2)  # "wave" after "honk" is no repeat
    with pytest.raises(thinkaloud.UserError, match="honk"):
        thinkaloud.train("third", "more", method="bc", init="run", updates=1)


def test_thoughts_are_not_sampled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hurried = np.random.default_rng(0).random(1000) < 0.7
    import_log("data", ["amber,go,hurry" if each else "amber,stop,wait" for each in hurried])
    thinkaloud.train("data", "run", updates=30, settings=TINY)
    score = thinkaloud.evaluate("run", data="data")
    assert (score.success, score.reasoning_accuracy) == pytest.approx((hurried.mean(),) * 2)
