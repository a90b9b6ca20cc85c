"""The experiments on written programs: from a user's table, with no labels, and at any size."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from thinkaloud.api.evaluate import evaluate
from thinkaloud.api.import_data import import_data
from thinkaloud.api.program import program
from thinkaloud.api.train import train
from thinkaloud.core.task import TaskSpec
from thinkaloud.experiments.common import Experiment, Findings, Percentages, Scores, slug, table
from thinkaloud.experiments.procedures import INTERVALS, SEEDS, php_options
from thinkaloud.experiments.written import file_error, write_plain_table
from thinkaloud.tasks import karel, make_task

KAREL = [f"karel:{name}" for name in karel.PROGRAMS]
_WIDE = {"width": 7 * karel.WIDTH}


class Test(NamedTuple):
    title: str
    options: Mapping[str, int]  # of the task
    file: int  # episodes
    networks: int  # of those; a step of theirs takes far longer


class Problem(NamedTuple):
    task: str
    traces: int
    labelled: int
    tests: list[Test]
    from_table: bool = False  # and so without the task's call graph


def from_tables(experiment: Experiment) -> Findings:
    """Each Karel program from a table of 64 traces, 8 with stacks."""
    tests = [Test("seven times as wide", _WIDE, 100, 20)]
    return _run(experiment, [Problem(task, 64, 8, tests, True) for task in KAREL])


def without_labels(experiment: Experiment) -> Findings:
    """The same with no stacks, and bubble sort."""
    tests = [Test("seven times as wide", _WIDE, 100, 20)]
    problems = [Problem(task, 64, 0, tests, True) for task in KAREL]
    sorting = Problem("bubble-sort", 80, 0, [Test("2 to 9", {}, 100, 20)], True)
    return _run(experiment, [*problems, sorting])


def any_size(experiment: Experiment) -> Findings:
    """Inputs far larger than those of training, given each task's call graph."""
    lists = [
        Test("40 to 50", {"shortest": 40, "longest": 50}, 10, 1),
        Test("200", {"shortest": 200, "longest": 200}, 1, 0),
    ]
    sums = [Test("1,000 digits", {"shortest": 1000, "longest": 1000}, 10, 1)]
    towers = [Test("10 discs", {"fewest": 10, "most": 10}, 1, 1)]
    problems = [("bubble-sort", 80, 0, lists), ("addition", 512, 8, sums), ("hanoi", 16, 4, towers)]
    return _run(experiment, [Problem(*each) for each in problems])


def _run(experiment: Experiment, problems: list[Problem]) -> Findings:
    by_task = {each.task: each for each in problems}

    def dataset(problem: Problem, seed: int) -> Path:
        task, traces, labelled, _, from_table = problem
        data = experiment.dataset(slug((task, seed)), task, traces, labelled=labelled, seed=seed)
        if not from_table:
            return data
        if not (imported := data.with_suffix(".imported")).exists():
            write_plain_table(data, data.with_suffix(".csv"))
            import_data(data.with_suffix(".csv"), imported, self_ending=True)
        return imported

    def job(task: str, run: Path, seed: int) -> Scores:
        train(datasets[task, seed], run, seed=seed, resume=True, **php_options(experiment, "auto"))
        (module := run / "agent.py").unlink(missing_ok=True)
        scores: Scores = {"lines": len(program(run, module).text.splitlines())}
        for title, options, episodes, networks in by_task[task].tests:
            count = experiment.scaled(episodes, least=1)
            scores[f"file, {title}"] = file_error(module, make_task(TaskSpec(task, options)), count)
            if networks:
                count = experiment.scaled(networks, least=1)
                score = evaluate(run, task=task, task_options=options, episodes=count, workers=1)
                scores[f"networks, {title}"] = score.trace_error
        return scores

    seeds = range(experiment.seeds or SEEDS)
    datasets = {(each.task, seed): dataset(each, seed) for each in problems for seed in seeds}
    results = experiment.sweep(job, by_task, SEEDS)

    def cell(task: str, name: str) -> str:
        errors = [each[name] for each in results[task] if name in each]
        return Percentages(errors).with_interval() if errors else ""

    rows = [
        [task, title, *(cell(task, f"{each}, {title}") for each in ("networks", "file"))]
        for task, problem in by_task.items()
        for title, *_ in problem.tests
    ]
    text = [
        f"Test traces not reproduced exactly. {INTERVALS}",
        table(["Task", "Tested on", "Networks", "Written file"], rows),
    ]
    return Findings(text, {}, {slug(task): each for task, each in results.items()})
