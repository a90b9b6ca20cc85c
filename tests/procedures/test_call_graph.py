import pytest

from thinkaloud.acting.machine import Machine
from thinkaloud.core.call_graph import (
    call_graph_to_json,
    full_tree,
    graph_of_stacks,
    read_call_graph,
)
from thinkaloud.core.errors import UserError
from thinkaloud.core.stacks import parse_stack
from thinkaloud.core.task import TaskSpec
from thinkaloud.methods.procedures.lattice import build_lattice
from thinkaloud.tasks import make_task


def test_the_root_comes_first_and_json_loses_nothing():
    graph = read_call_graph({"leaf": {"arguments": [1, "b"], "optional": True}, "root": ["leaf"]})
    assert list(graph) == ["root", "leaf"]
    assert graph["leaf"].arguments == ("1", "b")
    assert read_call_graph(call_graph_to_json(graph)) == graph


def test_labels_give_calls_arguments_and_actors():
    graph = graph_of_stacks(map(parse_stack, ["a(7) > b(x) > c", "a > b(y)"]))
    assert [(p.calls, p.arguments, p.actions) for p in graph.values()] == [
        (("b",), (), ()),
        (("c",), ("x", "y"), None),
        ((), (), None),
    ]


def test_a_recursive_root_gets_a_caller():
    given = read_call_graph({"even": ["odd"], "odd": ["even"]})
    assert (
        list(given)
        == list(graph_of_stacks([parse_stack("even > odd > even")]))
        == ["", "even", "odd"]
    )
    assert read_call_graph(call_graph_to_json(given)) == given


def test_trees_have_the_published_sizes():
    assert [len(full_tree(5, depth)) for depth in (1, 2, 3)] == [1, 6, 31]
    with pytest.raises(UserError, match="256 procedures"):
        full_tree(50, 50)


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ([], "is an object like"),
        ({"a": "b"}, "list of callees"),
        ({"a": ["bb"], "b": []}, "Did you mean b"),
        ({"a": [], "b": ["b"]}, "never comes to call b"),
        ({"a": {"counts": ["length"], "loops": True}}, "can't both"),
        ({"a": [], "b": []}, "one root"),
        ({"a": {"cals": []}}, "Did you mean calls"),
        ({"a": {"counter": 0}}, "from 1 to 1000"),
        ({"a": {"loops": "yes"}}, "true or false"),
        ({"a": {"actions": []}}, "neither call nor act"),
        ({"a": {"arguments": [1]}}, "to the root"),
        ({"a > b": []}, "name can't have"),
        ({f"p{n}": [f"p{n + 1}"] * (n < 20) for n in range(21)}, "16 procedures deep"),
        ({"a": {"counter": 1000}}, "20,000 decisions"),
        ({"a": {"actions": ["swp"]}}, "Did you mean swap"),
    ],
)
def test_a_bad_graph_is_refused(stored, message):
    with pytest.raises(UserError, match=message):
        Machine(read_call_graph(stored), make_task(TaskSpec("bubble-sort")).spaces)


def test_the_stated_size_is_the_lattices():
    task = make_task(TaskSpec("bubble-sort"))
    machine = Machine(read_call_graph(task.call_graph), task.spaces)
    assert machine.stack_count == (build_lattice(machine).depths > 0).sum()
