"""How requests in other words are read: python benchmarks/paraphrases.py [SET]

It prints every mistake, and then the table in docs/control.md. Requests that babyai-boss reads
rightly as going to or picking up a thing are then given to it in the simulator.
"""

import re
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from statistics import median

from steering import SPARE_STEPS, name, shortest_walks
from wordings import KINDS, LANGUAGES, Request, read, requests, taught_plans

import thinkaloud
from thinkaloud.acting.vocabulary import commonest_words
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.task import TaskSpec
from thinkaloud.evaluation.intervals import wilson_interval
from thinkaloud.guards.grammar import Grammar
from thinkaloud.guards.understanding import Understanding
from thinkaloud.runs.finding import entailment_model
from thinkaloud.tasks import make_task

EACH = 20  # requests of each kind, in each language


def reader(language: str) -> Callable[[str], str]:
    """As a run would have it that had seen each of its plans in two episodes."""
    plans = taught_plans(language)
    grammar = Grammar.learn(dict.fromkeys(plans, 2))
    return Understanding(commonest_words(plans), 1, [], plans, grammar, entailment_model).understand


def verdict(understand: Callable[[str], str], request: Request, purposes: list[str]) -> str:
    try:
        reading = understand(request.text)
    except thinkaloud.UserError:
        reading = None
    meant = [request.meaning + each for each in ["", *purposes]] if request.meaning else [None]
    if reading not in meant:
        print(f"{request.kind}: {request.text!r} -> {reading!r}", flush=True)
    return "refused" if reading is None else "right" if reading in meant else "misread"


def carries_out(agent, world, text: str, verb: str, target: str, seeds) -> bool:
    """At the start of the next level that has the target in view."""
    for seed in seeds:
        observation = world.reset(seed=seed)[0]
        if steps := shortest_walks(world).get(target):
            break
    agent.reset(seed)
    for _ in range(steps + SPARE_STEPS):
        observation = world.step(agent.step(observation, text).action)[0]
        if (
            name(world.carrying if verb == "pick up" else world.grid.get(*world.front_pos))
            == target
        ):
            return True
    return False


def main(split: str) -> None:
    agent, world = (
        thinkaloud.load("babyai-boss"),
        make_task(TaskSpec("babyai:BossLevel")).make_env(),
    )
    seeds = iter(episode_seeds(Split.TEST, 0, 10_000))
    rows, acts, seconds = defaultdict(Counter), [], []
    for language in filter(read(split).__contains__, LANGUAGES):
        understand = agent.understand if language == "babyai" else reader(language)
        for request in requests(split, language, EACH):
            start = time.process_time()
            result = verdict(understand, request, LANGUAGES[language].get("purposes", []))
            seconds.append(time.process_time() - start)
            for row in [request.kind, *([language, "all"] if request.kind in KINDS else [])]:
                rows[row][result] += 1
            simple = re.fullmatch(r"(go to|pick up) the (\w+ \w+)", request.meaning or "")
            if language == "babyai" and result == "right" and simple:
                acts.append(carries_out(agent, world, request.text, *simple.groups(), seeds))

    for row, counts in rows.items():
        shares = (f"{counts[x] / counts.total():.1%} {x}" for x in ("right", "misread", "refused"))
        low, high = wilson_interval(counts["right"], counts.total())
        print(f"{row}, {counts.total()} requests: {', '.join(shares)} ({low:.1%} to {high:.1%})")
    print(f"Carried out in the simulator: {sum(acts)} of {len(acts)}")
    print(f"The first took {seconds[0]:.1f} s, and the median {median(seconds):.2f} s")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "test")
