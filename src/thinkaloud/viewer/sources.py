"""Runs and datasets as the sources of a page: a report, and views of episodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thinkaloud.core.console import log
from thinkaloud.core.episode import Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.core.transcript import action_text
from thinkaloud.data.dataset import MANIFEST, open_dataset
from thinkaloud.data.fitting import data_for_agent, data_for_task
from thinkaloud.data.translated import allowing_unseen
from thinkaloud.data.translation import Translation
from thinkaloud.evaluation.diagnosis import failure_cause
from thinkaloud.evaluation.offline import replay, score_offline
from thinkaloud.evaluation.online import play_episodes, score_episodes
from thinkaloud.evaluation.safety import guard_counts
from thinkaloud.rollout.loop import roll_out
from thinkaloud.rollout.step import Step
from thinkaloud.runs.folder import read_metrics
from thinkaloud.runs.private_task import public_task
from thinkaloud.tasks import choose_task
from thinkaloud.viewer.advice import END, advice_from_recording, advice_from_trace
from thinkaloud.viewer.episode_view import EpisodeView, action_names, shares
from thinkaloud.viewer.observations import shortened
from thinkaloud.viewer.page import Metric, PageSource
from thinkaloud.viewer.sampling import episode_at, sample

if TYPE_CHECKING:
    from thinkaloud.runs.run import Run


@dataclass(frozen=True)
class ViewOptions:
    """Those of `view` that choose the episodes."""

    task: str | None = None
    task_options: Mapping[str, Any] | None = None
    folders: Mapping[str, str | Path | None] = field(default_factory=dict)
    data: str | Path | None = None
    episodes: int = 1
    seed: int = 0
    guards: Sequence[Any] = ()
    think_again: bool = False

    def choose_task(self, remembered: TaskSpec | None) -> Task | None:
        return choose_task(self.task, remembered, self.task_options, **self.folders)

    def task_for_drawing(self, remembered: TaskSpec | None) -> tuple[Task | None, list[str]]:
        """Recorded episodes can be shown without their task, which may need files that are gone."""
        try:
            return self.choose_task(remembered), []
        except UserError as error:
            if self.task is not None:
                raise
            log.warning("%s", error)  # not for the page: it may quote the task's options
            return None, ["The world can't be drawn, so the observations are shown."]


def open_source(
    path: str | Path, name: str, options: ViewOptions, only: int | None = None
) -> PageSource:
    """With `only`, it has just the episode of that number."""
    if (Path(path) / MANIFEST).is_file():
        return _dataset_source(Recordings(path, options, only), name, options)
    from thinkaloud.runs.run import find_run, open_run

    try:
        find_run(path)
    except UserError as error:
        raise UserError(f"{error} Nor is it a dataset: it has no {MANIFEST}.") from error
    run = open_run(path)
    metadata, parameters = run.metadata, sum(each.numel() for each in run.model.parameters())
    facts = [run.method.title, f"{parameters:,} parameters", f"{run.state['frames']:,} frames"]
    source = PageSource(name, " · ".join(facts + ["unfinished"] * (not run.state["finished"])))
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
        _add_predictions(source, run, Recordings(options.data, options, only), options.seed)
    elif (task := options.choose_task(metadata.task)) is not None:
        numbers = range(options.episodes) if only is None else range(only, only + 1)
        _add_rollouts(source, run, task, numbers, options)
    else:
        notice = "To see episodes, name an environment with --task, or recorded ones with --data."
        source.notices.append(notice)
    return source


class Recordings:
    """The episodes of a dataset that are shown, and the task that draws them."""

    def __init__(self, path: str | Path, options: ViewOptions, only: int | None) -> None:
        self.dataset = open_dataset(path)
        self.task, self.notices = options.task_for_drawing(self.dataset.task)
        if self.task and self.task.draw:
            try:
                self.dataset = data_for_task(self.dataset, self.task)
            except UserError:
                if options.task is not None:
                    raise
        if only is not None:
            self.episodes = {only: episode_at(self.dataset, only)}
            return
        self.episodes = sample(self.dataset, options.episodes, options.seed)
        if (shown := len(self.episodes)) < len(self.dataset):
            self.notices.insert(0, f"A sample of {shown:,} of the {len(self.dataset):,} episodes.")


def _dataset_source(recordings: Recordings, name: str, options: ViewOptions) -> PageSource:
    dataset, task, notices = recordings.dataset, recordings.task, recordings.notices
    if options.guards:
        notices.append("Recorded episodes are shown as they are: the guard acts on agents only.")
    views = (
        _with_cause(EpisodeView(episode, dataset.spaces, task, number), task)
        for number, episode in recordings.episodes.items()
    )
    metrics = [
        Metric("Episodes", len(dataset)),
        Metric("Steps", dataset.steps),
        Metric("Labelled steps", dataset.labelled_steps / max(dataset.steps, 1), is_share=True),
        Metric("Failed episodes", dataset.failed),
    ]
    description = "Dataset" + (f" of {dataset.task.name}" if dataset.task else "")
    settings = {"task": _task_settings(dataset.task), "source": dataset.source}
    return PageSource(name, description, views, metrics, settings=settings, notices=notices)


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
        for number, episode in zip(numbers, episodes, strict=True):
            advice = list(advice_from_trace(episode, next(traces), task.spaces)) if traces else None
            view = EpisodeView(episode, task.spaces, task, number, advice)
            yield _with_cause(view, task, advice[-1].disagreement if advice else None)

    score, metrics = score_episodes(task, episodes), source.metrics
    if score.success is not None:
        title = "Exact traces" if task.exact_traces else "Success"
        metrics.append(Metric(title, score.success, score.interval, is_share=True))
    if not task.exact_traces:
        metrics.append(Metric("Mean reward", score.mean_reward, score.reward_interval))
    metrics.append(Metric("Median steps", score.median_steps))
    if options.guards:
        metrics.append(Metric("Halted", sum(each.outcome == Outcome.HALTED for each in episodes)))
        metrics.append(Metric("Blocked acts", guard_counts(episodes)["blocked_acts"]))
    source.measured_on = (
        f"On {len(seeds):,} unseen episodes of {task.spec.name}, with 95% intervals."
    )
    source.episodes = views()


def _add_predictions(source: PageSource, run: Run, recordings: Recordings, seed: int) -> None:
    """The page keeps the dataset's own values, and the agent reads them in its spaces."""
    dataset, shown, spaces = recordings.dataset, recordings.episodes, run.metadata.spaces
    fitted = data_for_agent(dataset, allowing_unseen(spaces))
    translation = Translation(dataset.spaces, fitted.spaces)
    episodes = [translation.episode(e, f"{dataset.path}, episode {n}") for n, e in shown.items()]
    policy, task = run.policy(), recordings.task
    score = score_offline(policy, spaces, episodes, seed)

    def views() -> Iterator[EpisodeView]:
        replayed = replay(policy, spaces, episodes, seed)
        for number, (recorded, steps) in zip(shown, replayed, strict=True):
            ended = [Step(None, None, None, done=True)] * len(recorded)
            steps = [*steps, *ended][: len(recorded)]
            advice = advice_from_recording(recorded, steps, spaces, task, score.tolerance)
            view = EpisodeView(shown[number], dataset.spaces, task, number, advice)
            yield _with_predictions(view, steps, spaces)

    source.metrics = [
        Metric(score.title, score.success, score.interval, is_share=True),
        Metric("Episodes with a mismatch", score.trace_error, score.trace_error_interval, True),
    ]
    if score.reasoning_accuracy is not None:
        source.metrics.append(Metric("Reasoning matched", score.reasoning_accuracy, is_share=True))
    name = dataset.path.resolve().name
    source.measured_on = f"On {len(shown):,} episodes of {name}, with 95% intervals."
    notice = "The world follows the recorded actions, which stand as the teacher's."
    source.notices, source.episodes = [*recordings.notices, notice], views()


def _with_predictions(view: EpisodeView, steps: Sequence[Step], spaces: Spaces) -> EpisodeView:
    """With the agent's reasoning and choices in place of the recorded ones."""
    view.action_names, view.uses_stacks = action_names(spaces), any(step.stack for step in steps)
    for shown, step in zip(view.steps, steps, strict=False):
        if shown.advice and shown.advice.action is None:  # it is new to the agent
            shown.advice = replace(shown.advice, action=shown.action)
        shown.reasoning = shortened(step.thought or step.stack or "") or None
        shown.action = (
            END if step.done else action_text(spaces, spaces.action.encode([step.action])[0])
        )
        shown.probabilities = shares(step.probabilities)
        shown.mark = shown.confidence = shown.blocked = None
    return view
