"""Success on the BabyAI paper's 19 levels: python benchmarks/levels.py [teacher] [RUN ...]"""

import sys

from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.task import TaskSpec
from thinkaloud.evaluation.online import play_episodes, score_episodes
from thinkaloud.experiments.common import table
from thinkaloud.runs.run import open_run
from thinkaloud.tasks import make_task
from thinkaloud.tasks.babyai.levels import PAPER_LEVELS
from thinkaloud.tasks.workers import run_jobs

TEACHER_EPISODES, AGENT_EPISODES = 1000, 100


def success(player: str, level: str) -> str:
    task = make_task(TaskSpec(f"babyai:{level}"))
    if player == "teacher":
        task, policy, count = task.quickened(), task.clean_teacher(), TEACHER_EPISODES
    else:
        policy, count = open_run(player).policy(), AGENT_EPISODES
    episodes = play_episodes(task, policy, episode_seeds(Split.TEST, 0, count), batch_size=200)
    return f"{100 * score_episodes(task, episodes).success:.1f}"


if __name__ == "__main__":
    players = sys.argv[1:] or ["teacher", "babyai-boss-offline", "babyai-boss", "babyai-boss-bare"]
    cells = run_jobs(success, [(who, level) for level in PAPER_LEVELS for who in players], None)
    rows = [[level, *(next(cells) for _ in players)] for level in PAPER_LEVELS]
    print(table(["Success, %", *players], rows))
