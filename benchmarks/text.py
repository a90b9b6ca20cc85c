"""Text actions: the speed of training and of a step, by the length of texts and their vocabulary.

    python benchmarks/text.py [UPDATES]

An observation is random words with an order number among them. The action is three of the
vocabulary's words, and that number. Times are the processor's, on one thread.
"""

import json
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from random import Random
from statistics import median

import torch

import thinkaloud
from thinkaloud.acting.vocabulary import END
from thinkaloud.training import trainer

CASES = [(20, 500), (20, 50_000), (3000, 500), (3000, 50_000)]  # words in a text, and in all
STEPS, WRITTEN = 4, 4


def episodes(length: int, vocabulary: int, seed: int = 0):
    """Enough for each word to stand in two, and where texts are short to be written in two."""
    random = Random(seed)
    words = ["".join(chr(97 + int(digit)) for digit in f"{n:05}") for n in range(vocabulary)]
    observed, said = cycle(words), cycle(words)
    for _ in range(max(50, 2 * vocabulary // (STEPS * (3 if length < 100 else length)) + 1)):
        observations, actions = [], []
        for _ in range(STEPS):
            order, text = f"A{random.randrange(10**5)}", [next(observed) for _ in range(length)]
            random.shuffle(text)
            text.insert(random.randrange(length), f"order {order}")
            observations.append(" ".join(text))
            actions.append(f"{next(said)} {next(said)} {next(said)} {order}")
        yield {"observations": observations, "actions": actions}


def measure(folder: Path, length: int, vocabulary: int, updates: int) -> dict[str, float]:
    data = thinkaloud.from_arrays(episodes(length, vocabulary), folder / "data")
    update, times = trainer.Trainer._update, []

    def timed(self):
        started = time.process_time()
        metrics = update(self)
        times.append(time.process_time() - started)
        return metrics

    trainer.Trainer._update = timed
    settings = {"validation_episodes": 0}
    run = thinkaloud.train(
        data.path, folder / "run", method="bc", updates=updates, settings=settings
    )
    trainer.Trainer._update = update

    agent, steps = thinkaloud.load(folder / "run"), []
    head = agent.policy.network.head  # so that it writes a whole action, however little it learned
    head.config["longest"], head.decoder.words.bias.data[END] = WRITTEN, -torch.inf
    for episode in islice(episodes(length, vocabulary, 1), 4):
        agent.reset()
        for observation in episode["observations"]:
            started = time.process_time()
            agent.step(observation)
            steps.append(time.process_time() - started)
    return {
        "frames a second": round(run.frames / updates / median(times)),
        "ms a step": round(1000 * median(steps), 1),
        "parameters": run.parameters,
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    for case in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            found = measure(Path(scratch), *case, int(sys.argv[1]) if sys.argv[1:] else 7)
        print("{:,} words a text, {:,} in all:".format(*case), json.dumps(found), flush=True)
