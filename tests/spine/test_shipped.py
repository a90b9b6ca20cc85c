"""The agents in the package, and small checkpoints stored by the first release."""

import json
from collections import Counter
from pathlib import Path

import pytest

import thinkaloud
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.task import TaskSpec
from thinkaloud.evaluation.online import play_episodes, score_episodes
from thinkaloud.runs.finding import SHIPPED
from thinkaloud.runs.run import open_run
from thinkaloud.tasks import make_task


@pytest.mark.parametrize("folder", sorted(SHIPPED.iterdir()), ids=lambda folder: folder.name)
def test_each_is_small(folder):
    assert sum(file.stat().st_size for file in folder.iterdir()) < 10e6


@pytest.mark.parametrize("folder", sorted(SHIPPED.glob("babyai-*")), ids=lambda folder: folder.name)
def test_those_of_babyai_solve_boss_levels(folder):
    run, task = open_run(folder.name), make_task(TaskSpec("babyai:BossLevel"))
    seeds = episode_seeds(Split.TEST, 1, 20)
    score, teachers = (
        score_episodes(task, play_episodes(task, policy, seeds, step_limit=500))
        for policy in (run.policy(), run.teacher(task))
    )
    weaker = {"babyai-boss-bc": (0.6, 3), "babyai-boss-bare": (0.7, 2)}
    success, wandering = weaker.get(folder.name, (0.9, 1.25))
    assert score.success >= success
    assert score.median_steps <= wandering * teachers.median_steps


@pytest.mark.parametrize("name", ["tc", "paper", "php"])
def test_a_checkpoint_of_format_1_acts_as_it_did(name):
    folder = Path(__file__).with_name("format-1") / name
    agent, env = thinkaloud.load(folder), make_task(open_run(folder).metadata.task).make_env()
    observation = env.reset(seed=0)[0]
    for reasoning, probabilities in json.loads((folder / "steps.json").read_bytes()):
        step = agent.step(observation)
        assert (step.thought or step.stack) == reasoning
        assert step.probabilities == pytest.approx(probabilities, abs=1e-4)
        observation = env.step(step.action)[0]


def test_a_typed_thought_overrules_the_mission():
    agent, env = thinkaloud.load("babyai-boss"), make_task(TaskSpec("babyai:GoToLocal")).make_env()
    arrivals = []
    for seed in range(20):
        observation = env.reset(seed=seed)[0]
        agent.reset()
        names = [f"{x.color} {x.type}" for x in env.gen_obs_grid()[0].grid if x and x.can_pickup()]
        others = [name for name in names if name not in observation["mission"]]
        if not others:
            continue
        faced = set()
        for _ in range(20):
            observation = env.step(agent.step(observation, f"go to the {others[0]}").action)[0]
            if thing := env.grid.get(*env.front_pos):
                faced.add(f"{thing.color} {thing.type}")
        arrivals.append(others[0] in faced)
    assert len(arrivals) >= 10 and sum(arrivals) >= 0.8 * len(arrivals)


def test_a_mission_with_unseen_words_gets_an_action():
    observation = make_task(TaskSpec("babyai:GoToLocal")).make_env().reset(seed=0)[0]
    step = thinkaloud.load("babyai-boss").step({**observation, "mission": "Fetch the 红色 teapot!"})
    assert step.action in range(7) and step.thought


def test_levels_are_sorted_into_bins_and_each_is_capped():
    task = make_task(TaskSpec("babyai:SynthS5R2"))
    options = {"task": task.spec.name, "by": "difficulty", "episodes": 12, "per_bin": 3}
    details = thinkaloud.evaluate("babyai-boss", **options).details
    for measure, difficulty in task.difficulties.items():
        env, seeds = task.make_env(), episode_seeds(Split.TEST, 0, 12)
        counts = Counter(difficulty(env, seed) for seed in seeds)
        expected = {str(level): min(count, 3) for level, count in counts.items() if level >= 0}
        assert {level: each["episodes"] for level, each in details[measure].items()} == expected


def test_an_unsure_agent_thinks_again_where_the_guard_would_halt_it():
    run = Path(__file__).with_name("format-1") / "tc"
    observation = make_task(open_run(run).metadata.task).make_env().reset(seed=0)[0]
    first = thinkaloud.load(run).step(observation).thought
    assert thinkaloud.load(run, first.__eq__).step(observation).halted
    step = thinkaloud.load(run, first.__eq__, think_again=True).step(observation)
    assert not step.halted and step.thought != first
    assert thinkaloud.load(run, ".", think_again=True).step(observation).halted
