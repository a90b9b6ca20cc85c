"""Runs and datasets as the sources of a page: a report, and views of episodes."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thinkaloud.core.episode import Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.data.dataset import MANIFEST, Dataset
from thinkaloud.data.translation import Translation
from thinkaloud.evaluation.diagnosis import failure_cause
from thinkaloud.evaluation.measures import Measure
from thinkaloud.evaluation.online import play_episodes, score_episodes
from thinkaloud.evaluation.safety import guard_counts
from thinkaloud.rollout.loop import roll_out
from thinkaloud.runs.folder import read_metrics
from thinkaloud.runs.private_task import public_task
from thinkaloud.viewer.advice import advice_from_trace
from thinkaloud.viewer.episode_view import EpisodeView
from thinkaloud.viewer.options import ViewOptions
from thinkaloud.viewer.page import EpisodeScores, PageSource
from thinkaloud.viewer.predictions import add_predictions
from thinkaloud.viewer.sampling import Recordings

if TYPE_CHECKING:
    from thinkaloud.runs.run import Run

OUTCOMES = {
    Outcome.SUCCESS: "Succeeded",
    Outcome.FAILURE: "Failed",
    Outcome.HALTED: "Halted",
    Outcome.UNKNOWN: "Outcome unknown",
}


def open_source(
    path: str | Path, name: str, options: ViewOptions, only: int | None = None
) -> PageSource:
    """With `only`, it has just the episode of that number."""
    if (Path(path) / MANIFEST).is_file():
        return _dataset_source(Recordings(path, options, only), name, options)
    from thinkaloud.runs.finding import find_run
    from thinkaloud.runs.run import open_run

    run = open_run(find_run(path, also=f"Nor is it a dataset: it has no {MANIFEST}."))
    metadata, parameters = run.metadata, sum(each.numel() for each in run.model.parameters())
    facts = [run.method.title, f"{parameters:,} parameters", f"{run.state['frames']:,} frames"]
    facts += ["unfinished"] * (not run.state["finished"])
    source = PageSource(name, " · ".join(facts), is_run=True)
    learned = _task_settings(metadata.task or run.incomplete_task)
    identity = {"method": metadata.method, "preset": metadata.preset, "task": learned}
    source.settings = {**identity, **metadata.training, **metadata.recipe}
    source.training_log = read_metrics(run.folder)
    if only is None:  # a GIF has no use for it
        program = run.method.program(run.model, ViewOptions().task_for_drawing(metadata.task)[0])
        source.program = str(program) if program else None
    if options.data is not None:
        if options.guards:
            raise UserError("A guard needs an environment to act in, so it can't go with --data.")
        recordings = Recordings(options.data, options, only)
        add_predictions(source, run, recordings, options.seed)
    elif (task := options.choose_task(metadata.task)) is not None:
        numbers = range(options.episodes) if only is None else range(only, only + 1)
        _add_rollouts(source, run, task, numbers, options)
    else:
        notice = "To see episodes, name an environment with --task, or recorded ones with --data."
        source.notices.append(notice)
    return source


def _dataset_source(recordings: Recordings, name: str, options: ViewOptions) -> PageSource:
    dataset, task, notices = recordings.dataset, recordings.task, recordings.notices
    if options.guards:
        notices.append("Recorded episodes are shown as they are: the guard acts on agents only.")
    views = (
        _with_cause(EpisodeView(episode, dataset.spaces, task, number), task)
        for number, episode in recordings.episodes.items()
    )
    description = "Dataset" + (f" of {dataset.task.name}" if dataset.task else "")
    settings = {"task": _task_settings(dataset.task), "source": dataset.source}
    return PageSource(
        name, description, views, _dataset_measures(dataset), settings=settings, notices=notices
    )


def _dataset_measures(dataset: Dataset) -> list[Measure]:
    inferred = "inferred ones included" if "labelled_by" in dataset.source else ""
    outcomes = dataset.count_outcomes()
    return [
        Measure("Episodes", len(dataset), form=","),
        Measure("Steps", dataset.steps, form=","),
        Measure("Labelled steps", dataset.labelled_steps / max(dataset.steps, 1), note=inferred),
        *(Measure(name, outcomes[it], form=",") for it, name in OUTCOMES.items() if outcomes[it]),
    ]


def _task_settings(spec: TaskSpec | None) -> dict[str, Any]:
    return {**public_task(spec).options, "name": spec.name} if spec else {}


def _with_cause(view: EpisodeView, task: Task | None, otherwise: str | None = None) -> EpisodeView:
    if task and view.episode.outcome == Outcome.FAILURE:
        view.cause = failure_cause(task, view.episode) or otherwise
    return view


def _add_rollouts(
    source: PageSource, run: Run, task: Task, numbers: range, options: ViewOptions
) -> None:
    seeds = episode_seeds(Split.TEST, options.seed, numbers.stop)[numbers.start :]
    policy, teacher = run.policy(task), run.teacher(task)
    guard = run.guard(options.guards, task, options.think_again)
    advisor = None if task.exact_traces else teacher
    episodes = play_episodes(
        task, policy, seeds, guard=guard, advisor=advisor, keep_probabilities=True
    )

    def views() -> Iterator[EpisodeView]:
        traces = roll_out(task, teacher, seeds) if teacher and task.exact_traces else None
        inward = Translation(task.spaces, run.metadata.spaces)
        for number, episode in zip(numbers, episodes, strict=True):
            advice = list(advice_from_trace(episode, next(traces), task.spaces)) if traces else None
            view = EpisodeView(episode, task.spaces, task, number, advice, was_played=True)
            view.mark_unfamiliar(run.profile, inward.observations(episode.observations))
            yield _with_cause(view, task, advice[-1].disagreement if advice else None)

    score = score_episodes(task, episodes)
    source.episodes, source.measures = views(), score.measures
    if options.guards:
        halted = sum(each.outcome == Outcome.HALTED for each in episodes)
        source.measures += [
            Measure("Halted", halted, form=","),
            Measure("Blocked acts", guard_counts(episodes)["blocked_acts"], form=","),
        ]
    source.measured_on = f"{len(seeds):,} unseen episodes of {task.spec.name}"
    source.scores = EpisodeScores(task.spec)
    if not score.unknown:
        source.scores.shares["Success"] = [each.outcome == Outcome.SUCCESS for each in episodes]
    if not task.exact_traces:
        source.scores.amounts["Mean reward"] = [each.total_reward for each in episodes]
