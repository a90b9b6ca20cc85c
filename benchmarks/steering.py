"""How often "go to the red key" is obeyed: python benchmarks/steering.py [RUN ...]

The agent works on its own BossLevel mission for up to 40 steps. Then it is told, at every step, to
go to a key, ball or box that it can see, isn't facing, and could walk to without touching anything.
It obeys if it comes to face such an object within 10 steps more than the shortest walk takes.
"""

import sys
from collections import deque
from random import Random

import thinkaloud
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.task import TaskSpec
from thinkaloud.evaluation.intervals import wilson_interval
from thinkaloud.tasks import make_task

TRIALS, SPARE_STEPS = 500, 10
HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))


def name(thing) -> str | None:
    return f"{thing.color} {thing.type}" if thing and thing.can_pickup() else None


def shortest_walks(world) -> dict[str | None, int]:
    """The steps that it takes to face the nearest visible object of each name."""
    start = (*world.agent_pos, world.agent_dir)
    steps, queue, walks = {start: 0}, deque([start]), {}
    while queue:
        x, y, heading = pose = queue.popleft()
        ahead = x + HEADINGS[heading][0], y + HEADINGS[heading][1]
        thing = world.grid.get(*ahead)
        if name(thing) and name(thing) not in walks and world.agent_sees(*ahead):
            walks[name(thing)] = steps[pose]
        moves = [(x, y, (heading + turn) % 4) for turn in (1, 3)]
        for move in moves + [(*ahead, heading)] * (thing is None or thing.can_overlap()):
            if move not in steps:
                steps[move] = steps[pose] + 1
                queue.append(move)
    return walks


def obeys(agent, world, seed: int) -> bool | None:
    """None if there was no chance to ask."""
    random, observation = Random(seed), world.reset(seed=seed)[0]
    agent.reset(seed)
    for _ in range(random.randrange(41)):
        observation, _, *over, _ = world.step(agent.step(observation).action)
        if any(over):
            return None
    walks = [(target, steps) for target, steps in shortest_walks(world).items() if steps]
    if not walks:
        return None
    target, steps = random.choice(walks)
    for _ in range(steps + SPARE_STEPS):
        observation = world.step(agent.step(observation, f"go to the {target}").action)[0]
        if name(world.grid.get(*world.front_pos)) == target:
            return True
    return False


def main(run: str) -> None:
    agent, world = thinkaloud.load(run), make_task(TaskSpec("babyai:BossLevel")).make_env()
    seeds, results = iter(episode_seeds(Split.TEST, 0, 10 * TRIALS)), []
    while len(results) < TRIALS:
        if (result := obeys(agent, world, next(seeds))) is not None:
            results.append(result)
    low, high = wilson_interval(sum(results), TRIALS)
    print(f"{run} obeys {sum(results) / TRIALS:.1%} of {TRIALS} times ({low:.1%} to {high:.1%})")


if __name__ == "__main__":
    for each in sys.argv[1:] or ["babyai-boss-offline", "babyai-boss"]:
        main(each)
