"""Written programs: their rules, their control flow, and the module that a user runs."""

import ast
import csv
import json
import runpy
from random import Random

import numpy as np
import pytest

import thinkaloud
from thinkaloud.acting.machine import Machine
from thinkaloud.core.call_graph import read_call_graph
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.core.task import TaskSpec
from thinkaloud.experiments.written import file_error, write_plain_table
from thinkaloud.methods.procedures import syntax
from thinkaloud.methods.procedures.syntax import (
    RETURN,
    Above,
    Act,
    Constant,
    Element,
    Equal,
    Function,
)
from thinkaloud.methods.procedures.synthesis.fitting import Decisions, fit_function
from thinkaloud.methods.procedures.synthesis.rules import Branch, Rules, bits
from thinkaloud.methods.procedures.synthesis.source import Source
from thinkaloud.methods.procedures.synthesis.structuring import Edge, structure
from thinkaloud.tasks import make_task

A, B, C = map(Element, range(3))
FIELDS = tuple(Field(name, Kind.CATEGORY, path=(name,), sizes=(10,)) for name in "abc")
SPACES = Spaces(FIELDS, Field("action", Kind.CATEGORY, sizes=(10,)), self_ending=True)
MACHINE = Machine(read_call_graph({"main": ["idle"], "idle": []}), SPACES)


def agent_of(*functions):
    module, stored = {}, json.dumps(syntax.to_json(functions))
    exec(Source(MACHINE, syntax.from_json(json.loads(stored))).module(), module)
    return module["Agent"]()


def fit_rule(variables, outcomes):
    sets = {each: bits(outcomes == each) for each in outcomes.tolist()}
    return Rules(variables, len(outcomes)).fit(sets, exact=False)


def test_rules_compare_two_fields_and_ignore_noise():
    random = np.random.default_rng(0)
    a, b, c = random.integers(10, size=(3, 2000))
    outcomes = np.where(random.random(2000) < 0.03, "slip", np.where(a > b, "swap", "keep"))
    assert fit_rule({A: a, B: b, C: c}, outcomes) == Branch(Above(A, B), "swap", "keep")
    words = {x: np.array(["x", "y", "z"], object)[each % 3] for x, each in ((A, a), (B, b))}
    assert fit_rule(words, a % 3 == b % 3) == Branch(Equal(A, B), True, False)


@pytest.mark.parametrize(("unit", "threshold"), [(1, 81_250), (1e-9, 8.125e-05)])
def test_a_threshold_is_round_and_is_no_rows_value(unit, threshold):
    salaries = np.random.default_rng(0).choice(np.arange(30_001, 130_000, 2.0), 4000)
    values = np.append(salaries, [81_233, 81_235]) * unit
    assert fit_rule({A: values}, values >= values[-1]).test == Above(A, offset=threshold)


def test_whole_readings_are_split_between_their_values():
    ages = np.repeat([31.0, 44, 45, 58], 5)
    assert fit_rule({A: ages}, ages > 44).test == Above(A, offset=44.5)


def test_any_flow_is_written_so_that_it_acts_the_same():
    kinds = set()
    for random in map(Random, range(300)):
        steps = [Edge(Act(random.randrange(3)), at) for at in range(random.randint(1, 6))]

        def tree(depth, random=random, steps=steps):
            if depth == 0 or random.random() < 0.4:
                return RETURN if random.random() < 0.12 else random.choice(steps)
            test = Equal(random.choice([A, B, C]), Constant(True))
            return Branch(test, tree(depth - 1), tree(depth - 1))

        flow = {step: tree(2) for step in (None, *steps)}
        body = structure(flow)
        kinds |= {
            each if isinstance(each, syntax.Jump) else type(each) for each in syntax.walk(body)
        }
        agent, node = agent_of(Function(0, body)), None
        for _ in range(40):
            seen, node = [random.randrange(2) for _ in "abc"], flow[node]
            while isinstance(node, Branch):
                node = node.then if seen[node.test.left.field] else node.otherwise
            action = agent.step(dict(zip("abc", seen, strict=True)))
            assert action == (None if node == RETURN else node.statement.symbol)
            if action is None:
                break
    assert kinds >= {syntax.While, syntax.And, syntax.SetState, syntax.BREAK, syntax.CONTINUE}


def written(script, invocations=200):
    """The function that is fitted to a generator of actions, given each observation."""
    random, runs, outcomes, rows = np.random.default_rng(0), [], [], []
    for _ in range(invocations):
        start, seen = len(outcomes), random.integers(10, size=3)
        for action in script(seen):
            outcomes.append(Act(action))
            rows.append(seen.copy())
            seen[:2] = random.integers(10, size=2)
        outcomes.append(RETURN)
        rows.append(seen)
        runs.append(range(start, len(outcomes)))
    variables = dict(zip((A, B, C), np.transpose(rows), strict=True))
    situations = [at - run.start for run in runs for at in run]
    body = fit_function(Decisions(runs, outcomes, situations, variables)).body
    return Source(MACHINE, (Function(0, body),)).functions["main"].splitlines()[1:]


def test_loops_count_only_where_they_must():
    def waits(seen):
        while seen[0] > 2:
            yield from (1, 2)

    assert written(waits) == ["    while seen.a > 2:", "        yield 1", "        yield 2"]
    assert written(lambda seen: [1, 2] * 50, 5)[0] == "    for _ in range(50):"
    assert written(lambda seen: [0, *[1, 2] * (seen[2] + 1), 3]) == [
        "    yield 0",
        "    for _ in range(int(seen.c) + 1):",
        "        yield 1",
        "        yield 2",
        "    yield 3",
    ]


def test_decisions_that_are_no_small_programs_get_a_short_one(monkeypatch):
    monkeypatch.setattr("thinkaloud.methods.procedures.synthesis.rules._MOST_WORK", 20_000)
    numbers = np.random.default_rng(0).normal(size=(40, 1000))
    outcomes = [Act(each) for each in np.where(numbers[39] > 0, 9, numbers[:9].argmax(0)).tolist()]
    variables = {Element(0, at): column for at, column in enumerate(numbers)}
    body = fit_function(Decisions([range(1000)], outcomes, [0] * 1000, variables)).body
    assert Element(0, 39) in syntax.walk(body) and 10 < syntax.size(body) < 35


def test_a_sums_last_digit_is_one_match():
    lines = written(lambda seen: [sum(seen[:2]) % 10])
    assert lines[:3] == [
        "    match (seen.a + seen.b) % 10:",
        "        case 0:",
        "            yield 0",
    ]


def test_a_program_that_goes_round_without_acting_says_so():
    idle = Function(1, (syntax.If(Equal(A, Constant(True)), (Act(1),)),))
    agent = agent_of(Function(0, (syntax.While(None, (syntax.Call(1),)),)), idle)
    assert agent.step({"a": 1}) == 1
    with pytest.raises(RuntimeError, match="without acting"):
        agent.step({"a": 0})


def test_a_table_with_a_few_stacks_gives_a_file_that_is_exact_in_wide_worlds(tmp_path):
    thinkaloud.collect("karel:border", tmp_path / "raw", episodes=24, labelled=8, workers=1)
    write_plain_table(tmp_path / "raw", tmp_path / "log.csv")
    thinkaloud.import_data(tmp_path / "log.csv", tmp_path / "data", self_ending=True)
    thinkaloud.train(tmp_path / "data", run := tmp_path / "run", method="php", updates=60)
    program = thinkaloud.program(run, module := tmp_path / "agent.py", data=tmp_path / "data")
    assert (program.traces, program.episodes, program.files) == (1, 24, [str(module)])
    assert "for _ in range(4):" in program.text and "import" not in module.read_text()
    assert file_error(module, make_task(TaskSpec("karel:border", {"width": 20})), 20) == 0
    assert file_error(module, make_task(TaskSpec("karel:square")), 2) == 1
    with pytest.raises(UserError, match="already exists"):
        thinkaloud.program(run, module)


def test_names_from_data_stay_data(tmp_path):
    column, other = 'x"]; import os; os.abort() #', "update"
    values, actions = ['"""', "{{7*7}}\\"], ["'); raise SystemExit('", "a\\nb"]
    with (tmp_path / "log.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["episode", column, other, "action", "stack"])
        for number, (first, second) in enumerate([(0, 0), (0, 1), (1, 0), (1, 1)] * 8):
            stack = "self > " + ("1 + import os" if first else "class")
            rows.writerow([number, values[first], second, actions[first == second], stack])
    thinkaloud.import_data(
        tmp_path / "log.csv", tmp_path / "data", self_ending=False, kinds={column: "category"}
    )
    thinkaloud.train(tmp_path / "data", tmp_path / "run", method="php", updates=20)
    thinkaloud.program(tmp_path / "run", module := tmp_path / "agent.py")
    assert not any(isinstance(each, ast.Import) for each in ast.walk(ast.parse(module.read_text())))
    agent = runpy.run_path(module)["Agent"]
    with (tmp_path / "log.csv").open(newline="") as file:
        assert all(agent().step(row) == row["action"] for row in csv.DictReader(file))
    with pytest.raises(ValueError, match="isn't one of"):
        agent().step({column: "new", other: 0})


def test_text_with_a_few_values_is_named_and_a_missing_number_is_held(tmp_path):
    random = np.random.default_rng(0)
    rows = ["episode,mode,level,action"]
    for number in range(120):
        mode, level = random.choice(["Quick wash", "Spin and dry"]), random.integers(2, 9)
        action = "spin" if mode == "Spin and dry" else "fill" if level < 5 else "wash"
        rows.append(f"{number // 6},{mode},{level + 0.5},{action}")
    (tmp_path / "log.csv").write_text("\n".join([*rows, "19,Spin and dry,,spin"]))
    data, run = tmp_path / "data", tmp_path / "run"
    thinkaloud.import_data(tmp_path / "log.csv", data, self_ending=False, kinds={"mode": "text"})
    thinkaloud.train(data, run, method="php", updates=5, settings={"tree_depth": 1})
    (module,) = thinkaloud.program(run, tmp_path / "agent.py").files
    agent = runpy.run_path(module)["Agent"]()
    seen = ("SPIN  and dry ", 3), ("quick wash", "NA"), ("Quick wash", 8), ("Quick wash", None)
    actions = [agent.step({"mode": mode, "level": level}) for mode, level in seen]
    assert actions == ["spin", "fill", "wash", "wash"]


def test_a_callee_that_may_do_nothing_keeps_the_condition_that_only_it_sees(tmp_path):
    def episode(dirt):
        seen = {"dirty": np.arange(dirt + 2) < dirt}
        return {"observations": seen, "actions": ["scrub"] * dirt + ["rinse"]}

    graph = {
        "main": {"calls": ["clean"], "actions": ["rinse"], "sees": []},
        "clean": {"actions": ["scrub"], "optional": True},
    }
    (tmp_path / "graph.json").write_text(json.dumps(graph))
    thinkaloud.from_arrays(map(episode, [0, 1, 2, 3, 4] * 2), tmp_path / "data", self_ending=True)
    options = {"method": "php", "graph": tmp_path / "graph.json", "updates": 30}
    thinkaloud.train(tmp_path / "data", tmp_path / "run", **options)
    assert thinkaloud.program(tmp_path / "run", data=tmp_path / "data").traces == 1


def test_a_condition_on_an_image_and_text_calls_an_exported_network(tmp_path):
    pytest.importorskip("onnxruntime")
    random, signs = np.random.default_rng(0), ["Go on!", "wait here a while"]

    def episode(steps):
        lit, sign = random.integers(2, size=(2, steps))
        lamps = np.uint8(random.integers(50, size=(steps, 6, 6)) + 200 * lit[:, None, None])
        actions = np.where(sign, "wait", np.where(lit, "walk", "grope"))
        texts = [f"{signs[each]} {random.integers(30)}" for each in sign]
        return {"observations": {"lamp": lamps, "sign": texts}, "actions": actions}

    thinkaloud.from_arrays([episode(8) for _ in range(8)], tmp_path / "data")
    settings = {"tree_depth": 1, "restarts": 1}
    thinkaloud.train(
        tmp_path / "data", tmp_path / "run", method="php", updates=40, settings=settings
    )
    module, *networks = thinkaloud.program(tmp_path / "run", tmp_path / "out" / "agent.py").files
    assert networks and b"procedures" not in b"".join(
        x.read_bytes() for x in tmp_path.glob("out/*.onnx")
    )
    agent, new = runpy.run_path(module)["Agent"](), episode(30)
    seen = zip(*new["observations"].values(), strict=True)
    assert [agent.step({"lamp": lamp, "sign": sign}) for lamp, sign in seen] == [*new["actions"]]
