"""Processor time of ALFWorld's simulator: untouched, as `eval` runs it, and the quick model.

Needs the alfworld extra, and the download in ALFWORLD_DATA.
"""

import time

from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
from textworld.envs.pddl import PddlEnv

from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.task import TaskSpec
from thinkaloud.rollout.loop import roll_out
from thinkaloud.tasks import make_task
from thinkaloud.tasks.alfworld.games import GAME_FILE, read_game

task = make_task(TaskSpec("alfworld", {"games": "seen"}))
episodes = list(roll_out(task.quickened(), task.clean_teacher(), episode_seeds(Split.TEST, 0, 8)))
untouched, cached, quick = AlfredDemangler(PddlEnv()), task.make_env(), task.make_quick_env()


def load_untouched(seed):
    untouched.load(str(quick.levels[seed].game.path / GAME_FILE))
    untouched.reset()


for name, load, step in (
    ("untouched", load_untouched, untouched.step),
    ("cached", lambda seed: cached.reset(seed=seed), cached.step),
    ("quick", lambda seed: quick.reset(seed=seed), quick.step),
):
    read_game.cache_clear()
    loading = stepping = 0.0
    for episode in episodes:
        started = time.process_time()
        load(episode.seed)
        loaded = time.process_time()
        for command in episode.actions:
            step(command)
        loading, stepping = loading + loaded - started, stepping + time.process_time() - loaded
    each_load, each_step = loading / len(episodes), stepping / sum(map(len, episodes))
    print(f"{name}: {1e3 * each_load:.1f} ms to load a game, {1e3 * each_step:.2f} ms for a step")
