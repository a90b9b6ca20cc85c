"""ALFWorld (Shridhar et al., 2021): errands in text, from templates and in people's words."""

import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

from thinkaloud.api.load import load
from thinkaloud.api.train import train
from thinkaloud.core.episode import Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.experiments import published
from thinkaloud.experiments.common import Experiment, Findings, Percentages, Scores, table
from thinkaloud.rollout.agent import Agent
from thinkaloud.rollout.loop import roll_out
from thinkaloud.tasks import make_task
from thinkaloud.tasks.alfworld.levels import TEST_GAMES
from thinkaloud.tasks.alfworld.orders import possible_order
from thinkaloud.tasks.alfworld.planning import Belief

EPISODES, UPDATES = 4 * 3554, 1600  # each game has a template, and three people's goals or more
# For a run of minutes. The teacher's mistakes stand in for batches of the agent's own thoughts,
# and the unseen rooms have no new words to copy.
_SHORT_RUN = {
    "width": 64,
    "frames": 128,
    "last_forcing": 1,
    "renaming": 0,
    "validation_episodes": 0,
}
# A goal is put into words once in an episode, so that is the last thing to be learned.
SETTINGS: dict[str, dict[str, Any]] = {"tc": _SHORT_RUN | {"first_steps": 0.75}, "bc": _SHORT_RUN}
GOALS = ("templates", "people")
ORDERS = {
    "look": "look in the fridge",
    "take": "take the mug",
    "put": "put the mug on the shelf",
    "go": "A person's sentence about where to go",
}
_LATEST_LOOK = 3  # steps into a game; the shortest take four


def alfworld(experiment: Experiment) -> Findings:
    folder = {"folder": str(experiment.data)} if experiment.data else {}
    with closing(_task(folder).make_env()) as env:  # fail before anything is collected
        env.reset(seed=episode_seeds(Split.TEST, 0, 1)[0])
    data = experiment.dataset(
        "expert", "alfworld", experiment.scaled(EPISODES), task_options=folder
    )
    results = experiment.sweep(partial(_train_and_play, experiment, data, folder), ["tc", "bc"], 1)

    def shares(method: str, measure: str) -> Percentages:
        return Percentages(run[measure] for run in results[method])

    rows = [
        [
            f"{method}, from our teacher"
            + ", choosing among the admissible commands" * bool(listed),
            f"{fmean(run['processor_seconds'] for run in results[method]) / 60:.1f}",
            *(shares(method, goals + listed) for goals in GOALS),
        ]
        for method, listed in (("tc", ""), ("bc", ""), ("tc", ", listed"))
    ]
    header = ["Agent", "Training, processor minutes", "Goals from templates, %", "By people, %"]
    obeyed = [[example, shares("tc", verb)] for verb, example in ORDERS.items()]
    theirs = ", ".join(f"{name} {share}%" for name, share in published.ALFWORLD.items())
    paragraphs = [
        table(header, rows),
        "Our teacher is not ALFWorld's expert. It is told the true goal and which kinds of thing "
        "go where, and searches in a fixed order. The agents get only the simulator's text.",
        f"Published, on unseen games with goals from templates: {theirs}.",
        table(["A thought typed once, such as", "Obeyed, %"], obeyed),
    ]
    return Findings(paragraphs, {}, results)


def _train_and_play(
    experiment: Experiment, data: Path, folder: dict[str, str], method: str, run: Path, seed: int
) -> Scores:
    def fit() -> Scores:
        updates, started = experiment.scaled(UPDATES), time.process_time()
        settings = SETTINGS[method]
        train(data, run, method=method, updates=updates, seed=seed, settings=settings, resume=True)
        return {"processor_seconds": time.process_time() - started}

    def play(goals: str) -> Scores:
        task = _task(folder, goals=goals)
        episodes = roll_out(task, agent.policy, seeds)
        return {goals: fmean(each.outcome is Outcome.SUCCESS for each in episodes)}

    def choose(goals: str) -> Scores:
        with closing(_task(folder, goals=goals).make_env()) as env:
            return {f"{goals}, listed": fmean(_wins_with_list(agent, env, each) for each in seeds)}

    def steer(verb: str) -> Scores:
        with closing(_task(folder).make_env()) as env:
            return {verb: obedience(agent, env, seeds, verb)}

    scores = experiment.cached(f"{run.name} training", fit)
    agent, games = load(run), TEST_GAMES["unseen"]
    seeds = episode_seeds(Split.TEST, 0, min(experiment.scaled(games), games))
    measures = [(play, GOALS)] + [(steer, tuple(ORDERS)), (choose, GOALS)] * (method == "tc")
    for measure, cases in measures:
        for case in cases:
            name = f"{run.name} {measure.__name__} {case}"
            scores |= experiment.cached(name, partial(measure, case))
    return scores


def _task(folder: dict[str, str], **options: str) -> Task:
    return make_task(TaskSpec("alfworld", folder | options))


def _wins_with_list(agent: Agent, env: Any, seed: int) -> bool:
    agent.reset(seed)
    observation, won, truncated = env.reset(seed=seed)[0], False, False
    while not (won or truncated):
        step = agent.step(observation, candidates=env.engine.commands)
        observation, _, won, truncated, _ = env.step(step.action)
    return won


def obedience(agent: Agent, env: Any, seeds: Sequence[int], verb: str) -> float:
    """Of the games in which such a thought could be given. One that is refused isn't obeyed."""
    trials = [each for seed in seeds if (each := _obeys(agent, env, seed, verb)) is not None]
    return fmean(trials or [0])


def _obeys(agent: Agent, env: Any, seed: int, verb: str) -> bool | None:
    game, random = env.levels[seed].game, Random(seed)
    belief, order, commands = Belief(game.containers), None, list[str]()
    wait = random.randint(0, _LATEST_LOOK) if verb in ("look", "go") else 0
    agent.reset(seed)
    observation, won, truncated = env.reset(seed=seed)[0], False, False
    belief.read(None, observation)
    while not (won or truncated):
        if order is None and (wait := wait - 1) < 0:
            order = possible_order(verb, game, belief, random)
        try:
            command = agent.step(observation, order.text if order and not commands else None).action
        except UserError:
            return False
        observation, _, won, truncated, _ = env.step(command)
        belief.read(command, observation)
        if order is not None:
            commands.append(command)
            if (obeyed := order.obeyed(commands, belief)) is not None:
                return obeyed
    return None if order is None else False
