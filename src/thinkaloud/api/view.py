"""Writing a page that replays episodes, or a GIF of one."""

from pathlib import Path

import tyro

from thinkaloud.api.options import GuardOption, OptionalPath, Pairs, PathLike
from thinkaloud.core.errors import UserError, require_positive
from thinkaloud.guards.guard import listed
from thinkaloud.viewer.options import ViewOptions
from thinkaloud.viewer.outputs import ViewSummary, write_outputs


def view(
    *sources: tyro.conf.Positional[PathLike],
    out: OptionalPath = None,
    gif: OptionalPath = None,
    task: str | None = None,
    data: OptionalPath = None,
    episodes: int = 100,
    seed: int = 0,
    guard: GuardOption = (),
    think_again: bool = False,
    gif_episode: int = 0,
    dark: bool = False,
    task_options: Pairs = None,
    worlds: OptionalPath = None,
    mnist: OptionalPath = None,
) -> ViewSummary:
    """Write one page, which needs no server or network, to replay episodes and report on runs.

    Args:
        sources: Runs, shipped agents or datasets. Several are compared on the one page.
        out: The page; page.html, unless only a GIF is asked for. It may replace an earlier page.
        gif: Write one episode of the first source to this GIF file.
        task: The environment to run agents in and to draw; by default the one remembered.
        data: Show what the agents think of this dataset's episodes, in place of running them.
        episodes: How many to run, or to show of a dataset. With `data`, all are scored.
        seed: Picks the unseen levels, as in `eval`, or the sample.
        guard: Halt on a rule of the task, "unfamiliar" or a regular expression. Several all apply.
        think_again: Have the agents look for another thought before the guard halts them.
        gif_episode: The number of the GIF's episode, as the page gives it.
        dark: Draw the GIF on a dark ground. The page follows the reader's own setting.
        task_options: Settings of the task.
        worlds: A folder of Karel world files.
        mnist: A folder with MNIST's IDX files.
    """
    require_positive(episodes=episodes)
    if not sources:
        raise UserError("Name a run or a dataset to view.")
    if gif_episode < 0:
        raise UserError(f"Episodes are numbered from 0, so there is no {gif_episode}.")
    folders, guards = {"worlds": worlds, "mnist": mnist}, listed(guard)
    options = ViewOptions(task, task_options, folders, data, episodes, seed, guards, think_again)
    page = Path(out or "page.html") if out or not gif else None
    return write_outputs(sources, options, page, Path(gif) if gif else None, gif_episode, dark)
