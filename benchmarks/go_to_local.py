"""Success on GoToLocal from 50,000 demonstrations and 3 minutes of training."""

import tempfile
from pathlib import Path

import thinkaloud

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        data, run = Path(folder, "data"), Path(folder, "run")
        thinkaloud.collect("babyai:GoToLocal", data, episodes=50_000)
        print(thinkaloud.train(data, run, preset="default", minutes=3))
        print(thinkaloud.evaluate(run, episodes=2000))
