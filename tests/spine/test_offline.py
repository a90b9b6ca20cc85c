from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import thinkaloud
from thinkaloud.core.episode import Episode, Origin
from thinkaloud.core.policy import Choice, Policy, Reasoning
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.evaluation.intervals import mean_interval, share_interval, wilson_interval
from thinkaloud.evaluation.offline import score_offline

SEEN = (Field("x", Kind.NUMBER, dtype="float64"),)
DISCRETE = Spaces(SEEN, Field("action", Kind.CATEGORY, sizes=(2,)))
CONTINUOUS = Spaces(SEEN, Field("action", Kind.NUMBER, (2,), "float64"))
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
