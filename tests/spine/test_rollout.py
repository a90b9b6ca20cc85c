import re
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy.stats import binomtest

from thinkaloud import Agent, Outcome, UserError
from thinkaloud.core.seeds import Split, episode_seeds, in_32_bits, split_of
from thinkaloud.evaluation.diagnosis import failure_cause
from thinkaloud.evaluation.intervals import wilson_interval
from thinkaloud.guards.guard import make_guard
from thinkaloud.rollout.loop import roll_out


@pytest.mark.parametrize("batch_size", [1, 3, 64])
def test_every_seed_runs_to_its_end_in_order(corridor, walker, batch_size):
    episodes = list(roll_out(corridor, walker(), range(20), batch_size=batch_size))
    assert [(each.seed, len(each)) for each in episodes] == [(n, 1 + n % 7) for n in range(20)]
    for episode in episodes:
        assert episode.observations["observation"][:, 0].tolist() == list(range(len(episode) + 1))
        assert episode.thoughts.tolist() == [f"walk from {t}" for t in range(len(episode))]


def test_an_advisor_is_recorded_and_can_be_obeyed(corridor, walker):
    (idle,) = roll_out(corridor, walker("wait"), [3], advisor=walker(), step_limit=9)
    assert (idle.outcome, idle.truncated, len(idle)) == (Outcome.FAILURE, True, 9)
    assert set(idle.advised_thoughts) == {"walk from 0"}
    assert idle.advised_actions.tolist() == [1] * 9
    assert failure_cause(corridor, idle) == "wrong thought"
    (led,) = roll_out(corridor, walker("wait"), [3], advisor=walker(), impose_advice=True)
    assert led.outcome == Outcome.SUCCESS


@pytest.mark.parametrize("spec", ["FROM 2", re.compile("2$"), lambda thought: "2" in thought])
def test_a_guard_halts_before_the_action(corridor, walker, spec):
    (episode,) = roll_out(corridor, walker(), [6], guard=make_guard(spec, corridor))
    assert (episode.outcome, len(episode)) == (Outcome.HALTED, 2)
    assert episode.halted_reasoning == "walk from 2"
    assert episode.halt_reason


def test_a_halted_agent_waits_for_a_thought_that_the_guard_allows(corridor, walker):
    guard = make_guard(lambda thought: "no walking" if "walk" in thought else None, corridor)
    agent, observation = Agent(walker(), corridor.spaces, guard), np.zeros(2)
    step = agent.step(observation)
    assert (step.halted, step.action, step.reason) == (True, None, "no walking")
    assert agent.step(observation).halted
    assert agent.step(observation, thought="walk on").halted
    assert agent.step(observation, thought="wait").action == 0


@pytest.mark.parametrize("spec", ["no-reds", "(unclosed"])
def test_a_guard_that_would_guard_nothing_is_refused(corridor, spec):
    with pytest.raises(UserError, match=re.escape(spec)):
        make_guard(spec, corridor)


def test_splits_and_seeds_share_no_level():
    ranges = [episode_seeds(split, seed, 10**8) for split in Split for seed in (0, 1, 10**7 - 1)]
    assert all(one.stop <= other.start for one, other in pairwise(ranges))
    assert [split_of(each[-1]) for each in ranges] == [split for split in Split for _ in range(3)]


def test_the_levels_behind_the_published_figures_stay():
    assert episode_seeds(Split.TEST, 3, 2) == range(2_000_000_300_000_000, 2_000_000_300_000_002)


def narrow(split, seed, episode):
    return in_32_bits(episode_seeds(split, seed, 10**8)[episode])


SEEDS = (0, 1, 2, 42, 43, 123, 1234, 12345, 20270105, 20270106, 2**32 - 1)


def test_32_bit_seeds_keep_the_splits_apart():
    for split in Split:
        for seed in SEEDS:
            assert split_of(episode_seeds(split, seed, 1)[0]) == split
            for episode in range(0, 10**8, 999_983):
                found = narrow(split, seed, episode)
                assert 0 <= found < 2**32
                assert found % 10**8 // 24_157_817 == split


def test_training_seeds_that_fit_in_32_bits_are_unchanged():
    for seed in range(43):
        for episode in (0, 10**7):
            assert narrow(Split.TRAIN, seed, episode) == seed * 10**8 + episode


def test_32_bit_seeds_keep_a_million_episodes_of_each_usual_seed_apart():
    def place(seed, episode):
        stripe, offset = divmod(narrow(Split.TRAIN, seed, episode), 10**8)
        return stripe * 24_157_817 + offset

    assert all(place(seed, 10**6) - place(seed, 0) == 10**6 for seed in SEEDS)
    assert all(abs(place(a, 0) - place(b, 0)) >= 10**6 for a, b in combinations(SEEDS, 2))
    ring = 43 * 24_157_817 - place(43, 0)
    for difference in range(1, 20_000):
        gap = min(place(difference, 0), ring - place(difference, 0))
        assert gap >= min(24e6, 390e6 / difference)


def test_a_task_limits_its_open_environments_and_they_close_on_an_error(corridor, walker):
    made, closed = [], []

    def make_env():
        made.append(env := corridor.make_env())
        env.close = lambda: closed.append(env)
        return env

    task = replace(corridor, make_env=make_env, most_envs=3)
    assert len(list(roll_out(task, walker(), range(20), batch_size=256))) == 20
    assert len(made) == len(closed) == 3
    with pytest.raises(ZeroDivisionError):
        list(roll_out(task, walker(), range(20), probes={"note": lambda env, action: 1 / 0}))
    assert len(made) == len(closed) == 6


@pytest.mark.parametrize(("successes", "trials"), [(0, 10), (7, 10), (10, 10), (1990, 2000)])
def test_the_interval_is_wilsons(successes, trials):
    expected = binomtest(successes, trials).proportion_ci(method="wilson")
    assert wilson_interval(successes, trials) == pytest.approx(tuple(expected))
