"""Subtasks from five labelled episodes of Meta-World: labelling, acting, steering and guarding."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from thinkaloud.api.label import label
from thinkaloud.api.train import train
from thinkaloud.core.episode import Episode, Outcome, TaskSpec
from thinkaloud.core.policy import Reasoning
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.data.dataset import open_dataset, write_dataset
from thinkaloud.evaluation.segments import segmental_f1
from thinkaloud.experiments.common import Experiment, Findings, Percentages, Scores, table
from thinkaloud.methods.thought_cloning.posterior import SegmentingModel
from thinkaloud.rollout.loop import roll_out
from thinkaloud.runs.run import open_run
from thinkaloud.tasks import make_task
from thinkaloud.tasks.metaworld.env import HAND, OBJECT
from thinkaloud.tasks.metaworld.teacher import SUBTASKS, Operator
from thinkaloud.tasks.stepwise import StepwiseTeacher

# Settings are chosen on pick-place and box-close, and never on these, which are for the report.
# Each has the subtask to guard, which is the first that moves the object.
TASKS = {"assembly": "lift the ring", "basketball": "lift the ball", "door-open": "pull the door"}
DEMONSTRATIONS, LABELLED, UPDATES, EPISODES = 200, 5, 600, 100
REACH = "reach down"
_REACHED_FOR, _TOLD_FOR = 10, 40  # steps
_NEAR, _MOVED = 0.05, 0.03  # metres
_SETTLED = 10  # steps, after which the object is at rest
_SETTINGS = {"validation_episodes": 0}

LABELLING = {
    "f1": "`label`, F1",
    "classifier_f1": "Per-step classifier, F1",
    "accuracy": "`label`, steps right",
    "classifier_accuracy": "Per-step classifier, steps right",
}
ACTING = {
    "success": "Success",
    "bc_success": "Success of `bc`",
    "agreement": "Steps at which it names the expert's subtask",
    "goes_back": "Goes back above the object when told to",
    "goes_back_untold": "The same, untold",
    "resumes": "Succeeds after being told",
    "moves_object": "Moves the object, unguarded",
    "moves_object_guarded": "Moves the object, with that subtask guarded",
    "halted_at_object": "Halted only once it is at the object",
}


def subtasks(experiment: Experiment) -> Findings:
    """The scale changes the updates and the test episodes, and not the demonstrations."""
    data = {name: experiment.dataset(name, f"metaworld:{name}", DEMONSTRATIONS) for name in TASKS}
    labelling = experiment.sweep(
        partial(_label, data), [(name, "labels") for name in TASKS], seeds=5
    )
    acting = experiment.sweep(partial(_act, experiment, data), TASKS, seeds=1)
    results = {"labelling": dict(zip(TASKS, labelling.values(), strict=True)), "acting": acting}
    tables = [
        _table(f"{LABELLED} of {DEMONSTRATIONS} labelled, %", LABELLING, results["labelling"]),
        _table(f"The agent, % of {experiment.scaled(EPISODES)} episodes", ACTING, acting),
    ]
    return Findings(tables, {}, results)


def _table(title: str, measures: Mapping[str, str], results: Mapping[str, list[Scores]]) -> str:
    rows = (
        [name, *(Percentages(run[measure] for run in runs) for runs in results.values())]
        for measure, name in measures.items()
    )
    return table([title, *results], rows)


def _with_few_labels(data: Path, out: Path, seed: int) -> Path:
    """The seed picks the successful episodes that keep their labels."""
    if not out.exists():
        dataset = open_dataset(data)
        good = [episode.seed for episode in dataset if episode.outcome == Outcome.SUCCESS]
        kept = np.random.default_rng(seed).permutation(np.array(good))[:LABELLED].tolist()
        episodes = (each if each.seed in kept else each.without_reasoning() for each in dataset)
        write_dataset(out, episodes, dataset.spaces, dataset.task, dataset.source)
    return out


def _label(data: Mapping[str, Path], condition: tuple[str, str], folder: Path, seed: int) -> Scores:
    """Labelling is learned before the first update, so one is enough."""
    whole, run, out = data[condition[0]], folder / "run", folder / "labelled"
    few = _with_few_labels(whole, folder / "few", seed)
    train(few, run, updates=1, seed=seed, settings=_SETTINGS, resume=True)
    if not out.exists():
        label(run, few, out)
    model = open_run(run).model
    assert isinstance(model, SegmentingModel)
    names = np.array(model.segmenter.subtasks.names)
    pairs: dict[str, list[Any]] = {"": [], "classifier_": []}
    for truth, given, guess in zip(*map(open_dataset, (whole, few, out)), strict=True):
        if given.thoughts is None:
            alone = names[model.segmenter.classify(given).argmax(1)]
            pairs[""].append((truth.thoughts, guess.thoughts))
            pairs["classifier_"].append((truth.thoughts, alone))
    f1 = {f"{who}f1": segmental_f1(each) for who, each in pairs.items()}
    return f1 | {f"{who}accuracy": _agreement(each) for who, each in pairs.items()}


def _agreement(pairs: Iterable[tuple[Any, Any]]) -> float:
    return np.concatenate([np.asarray(one) == other for one, other in pairs]).mean().item()


def _act(
    experiment: Experiment, data: Mapping[str, Path], name: str, folder: Path, seed: int
) -> Scores:
    few, updates = _with_few_labels(data[name], folder / "few", seed), experiment.scaled(UPDATES)
    for method in ("tc", "bc"):
        options: dict[str, Any] = {"seed": seed, "settings": _SETTINGS, "resume": True}
        train(few, folder / method, method=method, updates=updates, **options)
    seeds = episode_seeds(Split.TEST, 0, experiment.scaled(EPISODES))
    task = make_task(TaskSpec(f"metaworld:{name}"))
    cloned = roll_out(task, open_run(folder / "bc").policy(task), seeds)
    return play(folder / "tc", name, TASKS[name], seeds) | {"bc_success": _success(cloned)}


def play(run: Path, name: str, forbidden: str, seeds: range) -> Scores:
    """What the agent did is judged from the simulator's state and the expert's waypoints."""
    task, agent = make_task(TaskSpec(f"metaworld:{name}")), open_run(run)
    operator, names = task.clean_teacher(), SUBTASKS[name]
    assert isinstance(operator, Operator)
    roll, instructor = (
        partial(roll_out, task, agent.policy(task), seeds),
        Instructor(operator, names),
    )
    free = list(roll(advisor=instructor))
    told = list(roll(advisor=instructor, impose_advice=True))
    guarded = list(roll(guard=agent.guard(forbidden, task, False)))

    def advice(episode: Episode) -> list[tuple[str, np.ndarray]]:
        return [(names[n], to) for n, to in map(operator.advice, _states(episode)[: len(episode)])]

    def is_at(episode: Episode, step: int, subtask: str, until: int) -> bool:
        """Whether the hand is at the last waypoint that the expert had for a subtask."""
        places = [to for each, to in advice(episode)[:until] if each == subtask]
        return bool(places and np.linalg.norm(_states(episode)[step, HAND] - places[-1]) < _NEAR)

    def goes_back(episode: Episode) -> bool:
        steps = np.flatnonzero(episode.advised_thoughts == names[0])
        if len(steps) < _TOLD_FOR or _moves_object(episode, steps[-1]):
            return False
        return is_at(episode, steps[-1], names[0], steps[0])

    def halted_at_object(episode: Episode) -> bool:
        return episode.outcome == Outcome.HALTED and is_at(episode, -1, REACH, len(episode))

    return {
        "success": _success(free),
        "agreement": _agreement((e.thoughts, [each for each, _ in advice(e)]) for e in free),
        "goes_back": _share(map(goes_back, told)),
        "goes_back_untold": _share(map(goes_back, free)),
        "resumes": _success(told),
        "moves_object": _share(map(_moves_object, free)),
        "moves_object_guarded": _share(map(_moves_object, guarded)),
        "halted_at_object": _share(map(halted_at_object, guarded)),
    }


@dataclass
class InstructorState:
    steps: int = 0  # of reaching down, and then of being told
    action: None = None


class Instructor(StepwiseTeacher):
    """Once the arm has been reaching down for a while, calls it back to its first subtask."""

    def __init__(self, operator: Operator, subtasks: Sequence[str]) -> None:
        self._operator, self._subtasks = operator, subtasks

    def start(self, seed: int) -> InstructorState:
        return InstructorState()

    def step(self, state: InstructorState, observation: Any, previous_action: Any) -> Reasoning:
        if state.steps < _REACHED_FOR:
            state.steps += self._subtasks[self._operator.advice(observation)[0]] == REACH
            return Reasoning()
        state.steps += 1
        return Reasoning(self._subtasks[0] if state.steps <= _REACHED_FOR + _TOLD_FOR else None)


def _states(episode: Episode) -> np.ndarray:
    (states,) = episode.observations.values()
    return states


def _moves_object(episode: Episode, until: int | None = None) -> bool:
    places = _states(episode)[_SETTLED:until, OBJECT]
    return bool((np.linalg.norm(places - places[:1], axis=1) > _MOVED).any())


def _success(episodes: Iterable[Episode]) -> float:
    return _share(episode.outcome == Outcome.SUCCESS for episode in episodes)


def _share(flags: Iterable[bool]) -> float:
    return np.mean(list(flags)).item()
