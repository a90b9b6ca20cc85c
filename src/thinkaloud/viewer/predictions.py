"""A run beside recorded episodes: what it would think and do, and how that scores."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np

from thinkaloud.core.console import with_progress
from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Kind, Spaces
from thinkaloud.data.dataset import open_dataset
from thinkaloud.data.fitting import data_for_agent
from thinkaloud.data.matching import match_actions
from thinkaloud.data.translated import allowing_unseen
from thinkaloud.evaluation.measures import Measure
from thinkaloud.evaluation.offline import OfflineScorer
from thinkaloud.evaluation.replay import replay
from thinkaloud.rollout.step import Step
from thinkaloud.viewer.advice import END, Advice, Verdict, verdicts_on_recording
from thinkaloud.viewer.episode_view import EpisodeView, action_names, shares
from thinkaloud.viewer.page import EpisodeScores, PageSource
from thinkaloud.viewer.sampling import Recordings, episode_at
from thinkaloud.viewer.values import MOST_READINGS, exact, exact_action

if TYPE_CHECKING:
    from thinkaloud.runs.run import Run

DIGITS = 6  # of an agent's continuous actions
ENDED = Step(None, None, None, done=True)


def add_predictions(source: PageSource, run: Run, recordings: Recordings, seed: int) -> None:
    """Every episode is scored, as by `eval`. Those that are shown keep the dataset's own values."""
    dataset, shown, spaces = recordings.dataset, recordings.episodes, run.metadata.spaces
    fitted = data_for_agent(open_dataset(dataset.path), allowing_unseen(spaces))
    numbers = range(len(fitted)) if recordings.only is None else [recordings.only]
    wanted = fitted if recordings.only is None else [episode_at(fitted, recordings.only)]
    scorer, replayed = OfflineScorer(spaces), {}
    with closing(with_progress("Scoring", wanted, len(numbers))) as episodes:
        replays = replay(run.policy(), spaces, episodes, seed)
        for number, (episode, steps) in zip(numbers, replays, strict=True):
            scorer.add(episode, steps, number)
            if number in shown:
                replayed[number] = episode, [*steps, *[ENDED] * (len(episode) - len(steps))]
    score, successes = scorer.finish()

    def views() -> Iterator[EpisodeView]:
        for number, (recorded, steps) in replayed.items():
            view = EpisodeView(shown[number], dataset.spaces, recordings.task, number, ())
            verdicts = verdicts_on_recording(
                recorded, steps, spaces, recordings.task, score.tolerance
            )
            for step, verdict in zip(view.steps, verdicts, strict=False):
                step.advice = Advice(step.thought, step.stack, step.action, *verdict)
            _show_agent(view, recorded, steps, spaces)
            view.mark_unfamiliar(run.profile, recorded.observations)
            share = Measure("", successes[number]).texts[0] if number in successes else None
            view.score = f"{share} of {score.title.lower()}" if share else "not scored"
            view.ending = view.ending and f"The recording's end: {view.ending}"
            yield view

    source.episodes, source.measures, source.remarks = views(), score.measures, score.remarks
    source.measured_on = f"all {score.episodes:,} episodes of {dataset.path.resolve().name}"
    source.scores = EpisodeScores(dataset.path, {score.title: list(successes.values())})
    source.notices = recordings.notices


def _show_agent(
    view: EpisodeView, recorded: Episode, steps: Sequence[Step], spaces: Spaces
) -> None:
    """Put the agent's reasoning and choices in place of the recorded ones."""
    count, continuous = min(len(recorded), len(view.steps)), spaces.action.kind is Kind.NUMBER
    acted = spaces.action.encode([step.action for step in steps[:count] if not step.done])
    if continuous:
        # In the order of the file's columns, and short enough to read beside them.
        order = [each.index or 0 for each in match_actions(spaces.action, view.spaces.action)]
        acted = acted[:, order] if len(spaces.action.shape) == 1 else acted
        acted = np.strings.mod(f"%.{DIGITS}g", acted).astype(float)
        if view.action_values:
            columns = acted.reshape(len(acted), np.prod(acted.shape[1:], dtype=int)).T
            view.recorded_values = list(view.action_values.values())
            ours = map(exact, columns[:MOST_READINGS])
            view.action_values = dict(zip(view.action_values, ours, strict=True))
    view.action_names = action_names(spaces)
    for at, (shown, step) in enumerate(zip(view.steps[:count], steps, strict=False)):
        shown.thought, shown.stack = step.thought or None, step.stack
        shown.action = END if step.done else exact_action(spaces, acted[at])
        shown.probabilities = shares(step.probabilities)
    if len(view.steps) > count:  # any reasoning there is the recording's
        final = view.steps[count]
        ends = steps[count].done if count < len(steps) else None
        late = ends is False and not recorded.truncated
        verdict = Verdict(False, "ends too late") if late else None
        if final.reasoning or late:
            final.advice = Advice(final.thought, final.stack, END if late else None, None, verdict)
        final.thought = final.stack = None
