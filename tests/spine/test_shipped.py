"""The agents in the package, which are also the stored checkpoints of format 1."""

import pytest

import thinkaloud
from thinkaloud.api.runs import SHIPPED
from thinkaloud.core.task import TaskSpec
from thinkaloud.tasks import make_task


@pytest.mark.parametrize("folder", sorted(SHIPPED.iterdir()), ids=lambda folder: folder.name)
def test_each_is_small_and_solves_boss_levels(folder):
    assert sum(file.stat().st_size for file in folder.iterdir()) < 10e6
    score = thinkaloud.evaluate(folder.name, episodes=20, seed=1)
    success, wandering = (0.7, 3) if folder.name.endswith("-bc") else (0.9, 1.25)
    assert score.success >= success
    assert score.median_steps <= wandering * score.details["teacher_median_steps"]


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
