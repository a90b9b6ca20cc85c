import re
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import binomtest

from thinkaloud import Agent, Outcome, UserError
from thinkaloud.core.seeds import Split, episode_seeds, split_of
from thinkaloud.evaluation.diagnosis import failure_cause
from thinkaloud.evaluation.intervals import wilson_interval
from thinkaloud.rollout.guard import make_guard
from thinkaloud.rollout.loop import roll_out


@pytest.mark.parametrize("lanes", [1, 3, 64])
def test_every_seed_runs_to_its_end_in_order(corridor, walker, lanes):
    episodes = list(roll_out(corridor, walker(), range(20), lanes=lanes))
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


@pytest.mark.parametrize(("successes", "trials"), [(0, 10), (7, 10), (10, 10), (1990, 2000)])
def test_the_interval_is_wilsons(successes, trials):
    expected = binomtest(successes, trials).proportion_ci(method="wilson")
    assert wilson_interval(successes, trials) == pytest.approx(tuple(expected))
