"""Evaluating an agent."""

from thinkaloud.api.options import GuardOption, OptionalPath, Pairs, PathLike
from thinkaloud.api.tasks import choose_task, require_same_spaces
from thinkaloud.core.errors import UserError, require_positive
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.data.dataset import open_dataset
from thinkaloud.evaluation.offline import OfflineScore, score_offline
from thinkaloud.evaluation.online import Score, play_episodes, score_episodes


def evaluate(
    run: PathLike,
    /,
    *,
    task: str | None = None,
    data: OptionalPath = None,
    episodes: int = 500,
    seed: int = 0,
    guard: GuardOption = None,
    task_options: Pairs = None,
    worlds: OptionalPath = None,
    mnist: OptionalPath = None,
) -> Score | OfflineScore:
    """Run an agent on unseen seeds, or score it on recorded episodes."""
    from thinkaloud.api.runs import open_run

    require_positive(episodes=episodes)
    opened = open_run(run)
    if data is not None:
        dataset = open_dataset(data)
        require_same_spaces(opened.card.spaces, dataset.spaces, data)
        return score_offline(opened.policy(), dataset.spaces, dataset)
    chosen = choose_task(task, opened.card.task, task_options, worlds=worlds, mnist=mnist)
    if chosen is None:
        raise UserError("Name an environment with --task, or recorded episodes with --data.")
    require_same_spaces(opened.card.spaces, chosen.spaces, chosen.spec.name)
    seeds = episode_seeds(Split.TEST, seed, episodes)
    played = play_episodes(chosen, opened.policy(), seeds, guard=opened.guard(guard, chosen, False))
    return score_episodes(chosen, played)
