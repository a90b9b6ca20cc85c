"""The whole pipeline on a small level."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

from thinkaloud.api.collect import collect
from thinkaloud.api.evaluate import evaluate
from thinkaloud.api.options import OptionalPath
from thinkaloud.api.train import train
from thinkaloud.api.view import view
from thinkaloud.core.console import log
from thinkaloud.core.files import require_unused
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.transcript import transcript
from thinkaloud.evaluation.online import Score
from thinkaloud.rollout.loop import roll_out
from thinkaloud.tasks import choose_task

LEVEL = "babyai:PutNextLocal"


@dataclass(frozen=True)
class Demo:
    success: float | None
    interval: tuple[float, float] | None
    score: Score
    episode: str
    run: str
    page: str

    def __str__(self) -> str:
        return (
            f"\n{self.score}\n\nAn episode, in the agent's own words:\n{self.episode}\n\n"
            f"The agent: {self.run}\nWatch it think: {self.page}"
        )


def demo(out: OptionalPath = None, *, episodes: int = 8000, updates: int = 250) -> Demo:
    """Collect BabyAI demonstrations, train an agent that thinks aloud, and test it on new levels.

    Args:
        out: A new folder for the data, the run and the page; runs/demo by default.
        episodes: Demonstrations to collect.
        updates: Updates to train for.
    """
    from thinkaloud.runs.run import open_run

    names = (Path("runs", f"demo-{n}" if n > 1 else "demo") for n in count(1))
    folder = Path(out) if out else next(name for name in names if not name.exists())
    require_unused(folder)
    data, run, page = folder / "data", folder / "run", folder / "page.html"

    log.info("1/3 Collecting demonstrations of %s", LEVEL)
    log.info("%s", collect(LEVEL, data, episodes=episodes))
    log.info("2/3 Training")
    log.info("%s", train(data, run, updates=updates))
    log.info("3/3 Evaluating")
    score = evaluate(run, episodes=min(500, episodes))
    task = choose_task(LEVEL)
    assert task is not None and isinstance(score, Score)
    (episode,) = roll_out(task, open_run(run).policy(), episode_seeds(Split.TEST, 0, 1))
    view(run, out=page)
    story = transcript(episode, task.spaces)
    return Demo(score.success, score.interval, score, story, str(run), str(page.resolve()))
