"""Watching and steering an agent in the terminal."""

from contextlib import closing

from thinkaloud.api.options import GuardOption, OptionalPath, Pairs, PathLike
from thinkaloud.core.errors import UserError, require_positive
from thinkaloud.rollout.agent import Agent
from thinkaloud.tasks import choose_task
from thinkaloud.viewer.session import PlaySummary, Session


def play(
    run: PathLike,
    /,
    *,
    task: str | None = None,
    seed: int = 0,
    episode: int = 0,
    mission: str | None = None,
    thought: str | None = None,
    guard: GuardOption = (),
    think_again: bool = False,
    speed: float = 5,
    paused: bool = False,
    task_options: Pairs = None,
    worlds: OptionalPath = None,
    mnist: OptionalPath = None,
) -> PlaySummary:
    """Watch an agent think in the terminal: pause it, step it, and type a mission or a thought.

    Without a terminal, it plays one episode to its end and returns the transcript.

    Args:
        run: A run's folder, or a shipped agent's name.
        task: The environment; by default the run's.
        seed: Picks the unseen levels, as in `eval` and `view`.
        episode: The number of the first episode, as `view` gives it.
        mission: Start with this mission in place of the level's.
        thought: Start with this thought imposed.
        guard: Halt on a rule of the task, "unfamiliar" or a regular expression. Several all apply.
        think_again: Have the agent look for another thought before the guard halts it.
        speed: Steps a second.
        paused: Wait for a key before the first step.
        task_options: Settings of the task.
        worlds: A folder of Karel world files.
        mnist: A folder with MNIST's IDX files.
    """
    from thinkaloud.runs.run import open_run
    from thinkaloud.viewer.terminal import watch

    require_positive(speed=speed)
    if episode < 0:
        raise UserError(f"Episodes are numbered from 0, so there is no {episode}.")
    opened = open_run(run)
    chosen = choose_task(task, opened.metadata.task, task_options, worlds=worlds, mnist=mnist)
    if chosen is None:
        raise UserError("Name an environment to play in with --task.")
    agent = Agent(opened.policy(chosen), chosen.spaces, opened.guard(guard, chosen, think_again))
    session = Session(chosen, agent, seed, episode)
    with closing(session.env):
        if mission is not None:
            session.give_mission(mission)
        if thought is not None:
            session.give_thought(thought)
        watch(session, speed, paused)
    return session.summary()
