"""Runs and datasets as the viewer's sources: a report, and stories of episodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from thinkaloud.api.program import program
from thinkaloud.core.console import log
from thinkaloud.core.episode import Episode, Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.spaces import Kind, Spaces
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.core.transcript import action_text
from thinkaloud.data.dataset import MANIFEST, Dataset, open_dataset
from thinkaloud.data.fitting import data_for_agent, data_for_task, policy_for_task
from thinkaloud.evaluation.diagnosis import failure_cause
from thinkaloud.evaluation.offline import replay, score_offline
from thinkaloud.evaluation.online import play_episodes, score_episodes
from thinkaloud.evaluation.safety import guard_counts
from thinkaloud.rollout.loop import roll_out
from thinkaloud.rollout.step import Step
from thinkaloud.runs.private_task import public_task
from thinkaloud.tasks import choose_task
from thinkaloud.viewer.advice import (
    ANOTHER_ACTION,
    END,
    Advice,
    advice_from_trace,
    at_step,
    compare_thoughts,
)
from thinkaloud.viewer.page import Source
from thinkaloud.viewer.report import Measure, Report, flatten, learning_curves
from thinkaloud.viewer.sampling import episode_at, sample
from thinkaloud.viewer.story import Story, tell

if TYPE_CHECKING:
    from thinkaloud.runs.run import Run

METHODS = {"tc": "Thought Cloning", "php": "Hierarchical procedures", "bc": "Behaviour cloning"}


@dataclass(frozen=True)
class Request:
    """The options of `view`."""

    task: str | None
    task_options: Mapping[str, Any] | None
    folders: Mapping[str, str | Path | None]
    data: str | Path | None
    episodes: int
    seed: int
    guard: Any
    think_again: bool
    only: int | None = None  # the number of the one episode that is wanted

    def choose_task(self, remembered: TaskSpec | None) -> Task | None:
        return choose_task(self.task, remembered, self.task_options, **self.folders)

    def pick(self, dataset: Dataset) -> tuple[dict[int, Episode], list[str]]:
        """Episodes by number, and a notice if they aren't all."""
        if self.only is not None:
            return {self.only: episode_at(dataset, self.only)}, []
        picked = sample(dataset, self.episodes, self.seed)
        notice = f"A sample of {len(picked):,} of the {len(dataset):,} episodes."
        return picked, [notice] * (len(picked) < len(dataset))


def open_source(path: str | Path, name: str, request: Request) -> Source:
    if (Path(path) / MANIFEST).is_file():
        return _recorded(open_dataset(path), name, request)
    from thinkaloud.runs.run import find_run, open_run

    try:
        find_run(path)
    except UserError as error:
        raise UserError(f"{error} Nor is it a dataset: it has no {MANIFEST}.") from error
    run = open_run(path)
    report = _describe_run(run, name)
    if run.card.method == "php" and request.only is None:  # a GIF has no use for it
        report = replace(report, program=str(program(run.folder)))
    if request.data is not None:
        return _on_recordings(run, report, request, open_dataset(request.data))
    if (task := request.choose_task(run.card.task)) is not None:
        return _in_environment(run, report, request, task)
    notice = "To see episodes, name an environment with --task, or recorded ones with --data."
    return Source(replace(report, notices=[notice]), ())


def _recorded(dataset: Dataset, name: str, request: Request) -> Source:
    task, notices = task_for_drawing(dataset.task, request)
    if request.guard:
        notices.append("Recorded episodes are shown as they are: the guard acts on agents only.")
    if task is not None and task.scene is not None:
        try:
            dataset = data_for_task(dataset, task)
        except UserError:
            if request.task is not None:
                raise
    picked, sampled = request.pick(dataset)
    report = Report(
        name,
        "Dataset" + (f" of {dataset.task.name}" if dataset.task else ""),
        [
            Measure("Episodes", len(dataset)),
            Measure("Steps", dataset.steps),
            Measure("Labelled steps", dataset.labelled_steps / max(dataset.steps, 1), None, True),
            Measure("Failed episodes", dataset.failed),
        ],
        settings=flatten({"task": _task_settings(dataset.task), "source": dataset.source}),
        notices=sampled + notices,
    )
    stories = (
        tell(episode, dataset.spaces, task, number, cause=_cause(task, episode))
        for number, episode in picked.items()
    )
    return Source(report, stories)


def task_for_drawing(
    remembered: TaskSpec | None, request: Request | None = None
) -> tuple[Task | None, list[str]]:
    """Recorded episodes can be shown without their task, which may need files that are gone."""
    try:
        return request.choose_task(remembered) if request else choose_task(None, remembered), []
    except UserError as error:
        if request is not None and request.task is not None:
            raise
        log.warning("%s", error)  # not for the page: it may quote the task's options
        return None, ["The world can't be drawn, so the observations are shown."]


def _describe_run(run: Run, name: str) -> Report:
    from thinkaloud.runs.folder import read_metrics

    card, parameters = run.card, sum(each.numel() for each in run.model.parameters())
    facts = [METHODS[card.method], f"{parameters:,} parameters", f"{run.state['frames']:,} frames"]
    identity = {
        "method": card.method,
        "preset": card.preset,
        "task": _task_settings(card.task or run.incomplete_task),
    }
    return Report(
        name,
        " · ".join(facts + ["unfinished"] * (not run.state["finished"])),
        curves=learning_curves(read_metrics(run.folder)),
        settings=flatten({**identity, **card.training, **card.recipe}),
    )


def _task_settings(spec: TaskSpec | None) -> dict[str, Any]:
    return {**public_task(spec).options, "name": spec.name} if spec else {}


def _in_environment(run: Run, report: Report, request: Request, task: Task) -> Source:
    first, count = (0, request.episodes) if request.only is None else (request.only, 1)
    seeds = episode_seeds(Split.TEST, request.seed, first + count)[first:]
    teacher = run.teacher(task)
    episodes = play_episodes(
        task,
        policy_for_task(run.policy(), run.card.spaces, task),
        seeds,
        guard=run.guard(request.guard, task, request.think_again),
        advisor=None if task.exact_traces else teacher,
        keep_probabilities=True,
    )
    traces = roll_out(task, teacher, seeds) if teacher and task.exact_traces else None

    def stories() -> Iterator[Story]:
        for number, episode in enumerate(episodes, first):
            advice = advice_from_trace(episode, next(traces), task.spaces) if traces else None
            cause = _cause(task, episode) or (advice[-1].disagreement if advice else None)
            yield tell(episode, task.spaces, task, number, advice, cause)

    score = score_episodes(task, episodes)
    measures = [Measure("Median steps", score.median_steps)]
    if not task.exact_traces:
        measures.insert(0, Measure("Mean reward", score.mean_reward, score.reward_interval))
    if score.success is not None:
        title = "Exact traces" if task.exact_traces else "Success"
        measures.insert(0, Measure(title, score.success, score.interval, is_share=True))
    if request.guard:
        measures.append(Measure("Halted", sum(e.outcome == Outcome.HALTED for e in episodes)))
        measures.append(Measure("Blocked acts", guard_counts(episodes)["blocked_acts"]))
    basis = f"On {count:,} unseen episodes of {task.spec.name}, with 95% intervals."
    return Source(replace(report, measures=measures, measured_on=basis), stories())


def _cause(task: Task | None, episode: Episode) -> str | None:
    return failure_cause(task, episode) if task and episode.outcome == Outcome.FAILURE else None


def _on_recordings(run: Run, report: Report, request: Request, stored: Dataset) -> Source:
    if request.guard:
        raise UserError("A guard needs an environment to act in, so it can't go with --data.")
    dataset, policy = data_for_agent(stored, run.card.spaces), run.policy()
    task, notices = task_for_drawing(stored.task, request)
    picked, sampled = request.pick(dataset)
    score = score_offline(policy, dataset.spaces, picked.values(), request.seed)
    measures = [
        Measure(score.title, score.success, score.interval, True),
        Measure("Episodes with a mismatch", score.trace_error, score.trace_error_interval, True),
    ]
    if score.reasoning_accuracy is not None:
        measures.append(Measure("Reasoning matched", score.reasoning_accuracy, None, True))
    basis = f"On {len(picked):,} episodes of {stored.path.resolve().name}, with 95% intervals."
    notices += [*sampled, "The world follows the recorded actions, which stand as the teacher's."]
    replayed = zip(
        picked, replay(policy, dataset.spaces, picked.values(), request.seed), strict=True
    )
    stories = (
        _second_guess(recorded, steps, dataset.spaces, task, number)
        for number, (recorded, steps) in replayed
    )
    return Source(replace(report, measures=measures, measured_on=basis, notices=notices), stories)


def _second_guess(
    recorded: Episode, steps: Sequence[Step], spaces: Spaces, task: Task | None, number: int
) -> Story:
    """A recorded episode, told with the agent's reasoning and choices beside the recorded ones."""
    ended = Step(None, None, None, done=True)
    steps = [*steps, *[ended] * len(recorded)][: len(recorded)]
    chosen = [
        END if step.done else action_text(spaces, spaces.action.encode([step.action])[0])
        for step in steps
    ]
    labels = recorded.stacks if recorded.thoughts is None else recorded.thoughts
    advice = []
    for at, step in enumerate(steps):
        label, shown = at_step(labels, at), action_text(spaces, recorded.actions[at])
        kind = compare_thoughts(task, step.thought, at_step(recorded.thoughts, at))
        if kind is None and shown != chosen[at] and spaces.action.kind is Kind.CATEGORY:
            kind = ANOTHER_ACTION
        advice.append(Advice(label, shown, kind, is_stack=labels is recorded.stacks))
    thoughts, stacks = ([getattr(step, kind) for step in steps] for kind in ("thought", "stack"))
    episode = replace(
        recorded,
        thoughts=np.array(thoughts, object),
        stacks=np.array(stacks, object) if any(stacks) else None,
        origins=None,
        notes={},
    )
    story = tell(episode, spaces, task, number, advice)
    told = zip(story.moments[:-1], steps, chosen, strict=False)
    moments = [moment.choosing(action, step.probabilities) for moment, step, action in told]
    return replace(story, moments=[*moments, story.moments[-1]])
