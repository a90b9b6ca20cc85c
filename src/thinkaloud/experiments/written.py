"""Testing a written program as its user would run it, and the tables that a user would have."""

import csv
import re
import runpy
from pathlib import Path

from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.task import Task
from thinkaloud.core.transcript import action_text
from thinkaloud.data.dataset import open_dataset


def write_plain_table(data: Path, table: Path) -> None:
    """Observations, actions as words, and stacks without counters. It names no task or graph."""
    dataset = open_dataset(data)
    names = [field.name for field in dataset.spaces.observation]
    with table.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["episode", *names, "action", "stack"])
        for number, episode in enumerate(dataset):
            actions = [action_text(dataset.spaces, each) for each in episode.actions]
            labels = () if episode.stacks is None else episode.stacks
            stacks = [re.sub(r"@\d+", "", each) for each in labels]
            for step, row in enumerate(zip(*map(episode.observations.get, names), strict=True)):
                done = [each[step] if step < len(each) else "" for each in (actions, stacks)]
                writer.writerow([number, *map(int, row), *done])


def file_error(module: Path, task: Task, episodes: int) -> float:
    """The share of test episodes in which one of its actions, or its stop, isn't the teacher's.

    It keeps no steps, so that it can follow traces of any length.
    """
    agent_class, teacher, wrong = runpy.run_path(str(module))["Agent"], task.clean_teacher(), 0
    assert teacher is not None
    numbers = {name: number for number, name in enumerate(task.spaces.action_names)}
    with task.make_env() as env:
        for seed in episode_seeds(Split.TEST, 0, episodes):
            agent, states, observation = (
                agent_class(),
                [teacher.start(seed)],
                env.reset(seed=seed)[0],
            )
            while True:
                teacher.think(states, [observation], [None])
                right = teacher.act(states)[0].action
                try:
                    action = agent.step(observation)
                except RuntimeError:  # it went round without acting
                    action = "stuck"
                if (differs := numbers.get(action, action) != right) or right is None:
                    wrong += differs
                    break
                observation = env.step(right)[0]
    return wrong / episodes
