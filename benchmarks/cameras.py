"""Pretrained image encoders beside learning from nothing, on Push-T's validation seeds.

python benchmarks/cameras.py pusht_cchi_v7_replay.zarr FOLDER [MODEL ...]
"""

import sys
import time
from functools import partial
from pathlib import Path

import thinkaloud
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.experiments.common import Experiment, Scores, slug, table
from thinkaloud.experiments.robots import PIXELS, Recording, play

UPDATES, EPISODES = 1200, 60


def measure(recording: Recording, folder: Path, encoder: str) -> Scores:
    if not (data := folder / "data").exists():
        thinkaloud.from_arrays(recording.episodes(PIXELS), data)
    run, started = folder / (slug(encoder) or "nothing"), time.process_time()
    settings = {"validation_episodes": 0, "image_encoder": encoder}
    thinkaloud.train(data, run, method="bc", updates=UPDATES, settings=settings, resume=True)
    minutes = (time.process_time() - started) / 60
    seeds = episode_seeds(Split.VALIDATION, 0, EPISODES)
    return {"minutes": minutes, **play(run, partial(recording.simulator, PIXELS), seeds)}


def main(buffer: str, folder: str, *models: str) -> None:
    experiment, rows = Experiment(Path(folder), 1, 1.0, {}), []
    (experiment.folder / "results").mkdir(parents=True, exist_ok=True)
    for encoder in ("", *(models or ["timm/resnet18.a1_in1k"])):
        job = partial(measure, Recording(Path(buffer)), experiment.folder, encoder)
        found = experiment.cached(name := encoder or "From nothing", job)
        rows.append([name, *(f"{found[each]:.3g}" for each in ("minutes", "score", "success"))])
    print(table(["Encoder", "Core-minutes", "Score", "Success"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
