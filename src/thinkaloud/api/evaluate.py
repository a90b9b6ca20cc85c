"""Evaluating an agent."""

from contextlib import closing

from thinkaloud.api.options import GuardOption, OptionalPath, Pairs, PathLike
from thinkaloud.core.console import with_progress
from thinkaloud.core.errors import UserError, require_positive
from thinkaloud.core.registered import REGISTERED
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.data.dataset import open_dataset
from thinkaloud.data.fitting import data_for_agent
from thinkaloud.data.translated import allowing_unseen
from thinkaloud.evaluation.offline import OfflineScore, score_offline
from thinkaloud.evaluation.online import Score
from thinkaloud.guards.guard import listed
from thinkaloud.tasks import choose_task

EPISODES = 500
EPISODES_TO_SORT = 50_000  # about one BossLevel in 5,000 is of the hardest kind


def evaluate(
    run: PathLike,
    /,
    *,
    task: str | None = None,
    data: OptionalPath = None,
    episodes: int | None = None,
    seed: int = 0,
    guard: GuardOption = (),
    think_again: bool = False,
    teacher_thoughts: bool = False,
    by: str | None = None,
    per_bin: int = 200,
    task_options: Pairs = None,
    worlds: OptionalPath = None,
    mnist: OptionalPath = None,
    workers: int | None = None,
    backend: str = "local",
    device: str = "cpu",
) -> Score | OfflineScore:
    """Run an agent on unseen seeds, or score it on recorded episodes.

    Args:
        run: A run's folder, or a shipped agent's name.
        task: Where to run it; by default, the task that it learned.
        data: Score it on this dataset instead, with no environment.
        episodes: How many to run: by default 500, or the task's whole test set. With `by`, how many
            to sort into bins: 50,000.
        seed: Picks the levels, never those of training or validation, and the agent's own draws.
        guard: Halt on a rule of the task, "unfamiliar" or a regular expression. Several all apply.
        think_again: Have the agent look for another thought before the guard halts it.
        teacher_thoughts: Act on the teacher's thoughts, which leaves only faults of acting.
        by: difficulty, or one of the task's measures of it: report success in each bin.
        per_bin: The most episodes to run from each bin.
        task_options: Settings of the task.
        worlds: A folder of Karel world files.
        mnist: A folder with MNIST's IDX files.
        workers: Processes to use; all the cores by default. The result doesn't depend on it.
        backend: local or ray.
        device: Where the network runs.
    """
    from thinkaloud.evaluation.evaluator import Evaluator
    from thinkaloud.runs.run import open_run

    require_positive(episodes=episodes, per_bin=per_bin)
    opened = open_run(run, device)
    if data is not None:
        if task or episodes or listed(guard) or teacher_thoughts or by:
            raise UserError(
                "--data scores all the recorded episodes as they are, so it doesn't go with "
                "--task, --episodes, --guard, --teacher-thoughts or --by."
            )
        dataset = data_for_agent(open_dataset(data), allowing_unseen(opened.metadata.spaces))
        with closing(with_progress("Scoring", dataset, len(dataset))) as recorded:
            return score_offline(opened.policy(), opened.metadata.spaces, recorded, seed)

    chosen = choose_task(task, opened.metadata.task, task_options, worlds=worlds, mnist=mnist)
    if chosen is None:
        hint = f" (it learned {opened.metadata.task.name})" if opened.metadata.task else ""
        raise UserError(f"Name an environment with --task{hint}, or give recorded --data.")
    usual = chosen.test_episodes or (EPISODES_TO_SORT if by else EPISODES)
    seeds = episode_seeds(Split.TEST, seed, episodes or usual)
    # Other processes wouldn't share a function's state, or know what this one has registered.
    if any(map(callable, listed(guard))) or any(REGISTERED.values()):
        workers, backend = 1, "local"
    evaluator = Evaluator(
        opened.folder.resolve(),
        chosen.spec,
        workers,
        backend,
        guard,
        think_again,
        teacher_thoughts,
        device,
    )
    return evaluator.score(opened, chosen, seeds, by, per_bin)
