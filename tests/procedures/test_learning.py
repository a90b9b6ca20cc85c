import json
import logging
import runpy
from dataclasses import replace

import numpy as np
import pytest

import thinkaloud
from thinkaloud.core.episode import Episode, Origin
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.core.stacks import parse_stack, same_calls
from thinkaloud.training.trainer import Trainer

WIDE = {"episodes": 60, "task_options": {"width": 24}, "workers": 1}


def train(data, out, updates, **options):
    return thinkaloud.train(data, out, method="php", updates=updates, **options)


def test_eight_labels_teach_a_program_that_works_in_wider_worlds(patrol_run):
    assert thinkaloud.evaluate(patrol_run, **WIDE).trace_error == 0


def test_the_program_is_the_teachers(patrol_run):
    program = thinkaloud.program(patrol_run)
    texts = {procedure.name: procedure.text for procedure in program.procedures}
    assert "while seen.frontIsClear:" in texts["while2"] and "yield MOVE" in texts["while2"]
    assert (program.agreement, program.traces, program.checked_on) == (1, 1, "new episodes")
    assert program.text in str(program)


@pytest.mark.parametrize("inference", ["exact", "svi"])
def test_inferred_stacks_are_the_teachers(tmp_path, inference):
    for name, labelled in (("few", 8), ("all", 32)):
        thinkaloud.collect(
            "karel:border", tmp_path / name, episodes=32, labelled=labelled, workers=1
        )
    # With no lattice allowed, labelling has to sample too.
    settings = {"largest_lattice": 0, "restarts": 1}
    train(tmp_path / "few", tmp_path / "run", 100, inference=inference, settings=settings)
    assert thinkaloud.evaluate(tmp_path / "run", **WIDE).trace_error == 0
    thinkaloud.label(tmp_path / "run", tmp_path / "few", tmp_path / "inferred")
    ours, true = (list(thinkaloud.open_dataset(tmp_path / name)) for name in ("inferred", "all"))
    assert all(
        all(map(same_calls, a.stacks, b.stacks, strict=True))
        for a, b in zip(ours, true, strict=True)
    )
    assert set(ours[0].origins) == {Origin.TEACHER}
    assert set(ours[-1].origins) == {Origin.INFERRED}
    assert ours[-1].notes["confidence"].min() > 0.5


def test_bubble_sort_is_learned_with_no_labels_and_counts_past_what_it_saw(tmp_path):
    options = {"task_options": {"longest": 5}, "workers": 1}
    thinkaloud.collect("bubble-sort", tmp_path / "data", episodes=60, labelled=0, **options)
    train(tmp_path / "data", run := tmp_path / "run", 250)
    assert thinkaloud.evaluate(run, episodes=50, workers=1).trace_error < 0.1
    assert "for _ in range(int(seen.length) - 1):" in thinkaloud.program(run).text

    options["task_options"] = {"shortest": 11, "longest": 12}  # beyond the last of its frames
    assert thinkaloud.evaluate(run, episodes=2, **options).trace_error == 0
    thinkaloud.collect("bubble-sort", tmp_path / "long", episodes=1, labelled=0, **options)
    thinkaloud.label(run, tmp_path / "long", tmp_path / "labelled")
    (episode,) = thinkaloud.open_dataset(tmp_path / "labelled")
    assert parse_stack(episode.stacks[-1])[0].counter == 2 * episode.observations["length"][0] - 3


def test_recursion_is_learned_from_labels_and_goes_deeper_than_they_do(tmp_path):
    def episode(depth):
        return {
            "observations": {"bottom": np.arange(2 * depth + 2) == depth},
            "actions": ["down"] * depth + ["touch"] + ["up"] * depth,
            "stacks": [
                " > ".join(["dive"] * n) for n in (*range(1, depth + 2), *range(depth, 0, -1))
            ],
        }

    thinkaloud.from_arrays(map(episode, (0, 1, 2, 3)), tmp_path / "data", self_ending=True)
    train(tmp_path / "data", tmp_path / "run", 80)
    thinkaloud.program(tmp_path / "run", tmp_path / "agent.py")
    agent, file = (
        thinkaloud.load(tmp_path / "run"),
        runpy.run_path(tmp_path / "agent.py")["Agent"](),
    )
    deep = episode(100)
    seen = [{"bottom": each} for each in deep["observations"]["bottom"].tolist()]
    assert [agent.step(each).action for each in seen] == [*deep["actions"], None]
    assert list(map(file.step, seen)) == [*deep["actions"], None]


@pytest.mark.parametrize(("onset", "learned"), [(0.3, True), (1.0, False)])
def test_the_papers_estimator_learns_what_only_unlabelled_traces_show(tmp_path, onset, learned):
    answers = {"red": ["a", "b"], "amber": ["b", "b", "a"], "green": ["c", "a", "c"]}
    episodes = [
        {
            "observations": {"light": [light] * (len(actions) + 1)},
            "actions": actions,
            "stacks": None if light == "green" else ["main > answer"] * len(actions),
        }
        for light, actions in [*answers.items()] * 2
    ]
    thinkaloud.from_arrays(episodes, tmp_path / "data", self_ending=True)
    (graph := tmp_path / "graph.json").write_text('{"main": ["answer"], "answer": []}')
    settings = {"learning_rate": 3e-2, "hidden": 32, "onset": onset}
    train(tmp_path / "data", tmp_path / "run", 30, preset="paper", graph=graph, settings=settings)
    firsts = [thinkaloud.load(tmp_path / "run").step({"light": each}).action for each in answers]
    assert firsts[:2] == ["a", "b"] and (firsts[2] == "c") == learned


@pytest.mark.parametrize("inference", ["exact", "svi"])
def test_a_resumed_run_ends_on_the_same_bytes(tmp_path, monkeypatch, inference):
    data = tmp_path / "data"
    thinkaloud.collect("karel:diagonal", data, episodes=32, labelled=8, workers=1)
    options = {"inference": inference, "checkpoint_every": 2}
    train(data, tmp_path / "whole", 10, **options)
    save = Trainer._save

    def save_and_stop(trainer):
        save(trainer)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_save", save_and_stop)
        for _ in range(3):  # during the race between restarts, at its end, and after it
            with pytest.raises(KeyboardInterrupt):
                train(data, tmp_path / "broken", 10, resume=True, **options)
    train(data, tmp_path / "broken", 10, resume=True, **options)
    whole, broken = (
        (tmp_path / run / "model.safetensors").read_bytes() for run in ("whole", "broken")
    )
    assert whole == broken


def test_a_large_lattice_falls_back_to_svi_or_is_refused(tmp_path, caplog):
    thinkaloud.collect("karel:square", tmp_path / "data", episodes=4, labelled=0, workers=1)
    graph = tmp_path / "graph.json"
    graph.write_text(json.dumps({f"p{n}": [f"p{n + 1}"] * (n < 13) for n in range(14)}))
    with pytest.raises(UserError, match="Use --inference svi"):
        train(tmp_path / "data", tmp_path / "exact", 1, graph=graph, inference="exact")
    with caplog.at_level(logging.INFO, "thinkaloud"):
        train(tmp_path / "data", tmp_path / "auto", 1, graph=graph)
    assert "Inference: svi" in caplog.text


SIGNALS = {
    "number": (Field("seen", Kind.NUMBER, (), "float32"), lambda on: np.float32(on * 40 + 900)),
    "category": (
        Field("seen", Kind.CATEGORY, sizes=(2,), labels=(("red", "green"),)),
        lambda on: on,
    ),
    "text": (
        Field("seen", Kind.TEXT, dtype="object"),
        lambda on: np.array(["wait here", "go on"], object)[on],
    ),
    "grid": (
        Field("seen", Kind.GRID, (2, 2, 1), sizes=(2,)),
        lambda on: np.tile(on[:, None, None, None], (2, 2, 1)),
    ),
    "image": (
        Field("seen", Kind.IMAGE, (6, 6), "uint8"),
        lambda on: np.uint8(np.tile(on[:, None, None], (6, 6)) * 255),
    ),
}
ACTIONS = {
    "discrete": (Field("action", Kind.CATEGORY, sizes=(3,)), [0, 1, 2]),
    "many": (Field("action", Kind.CATEGORY, sizes=(100,)), [7, 50, 99]),
    "multi": (Field("action", Kind.CATEGORY, (2,), sizes=(2, 3)), [[0, 0], [1, 2], [0, 1]]),
    "continuous": (Field("action", Kind.NUMBER, (1,), "float32"), [[0.0], [5.0], [-3.0]]),
}


def crossing(path, signal, action, self_ending=False, stacks=("main > wait", "main > cross")):
    """Wait until the signal is on; then take two steps, whatever it shows."""
    random = np.random.default_rng(0)
    (seen, show), (field, actions) = SIGNALS[signal], ACTIONS[action]
    episodes = []
    for number in range(24):
        waits = int(random.integers(4))
        on = np.array([0] * waits + [1, *random.integers(2, size=1 + number % 2)])
        texts = np.array([stacks[0]] * waits + [stacks[1]] * 2, object)
        texts[random.random(len(texts)) < (0.3 if number < 8 else 1)] = None
        taken = np.array(actions, field.dtype)[[0] * waits + [1, 2]]
        episodes.append(Episode({"seen": show(on)}, taken, stacks=texts if any(texts) else None))
    thinkaloud.write_dataset(path, episodes, Spaces((seen,), field, self_ending))
    return path


@pytest.mark.parametrize(
    ("signal", "action", "inference", "self_ending"),
    [
        ("number", "continuous", "exact", False),
        ("category", "multi", "svi", True),
        ("text", "discrete", "exact", True),
        ("grid", "many", "exact", False),
        ("image", "continuous", "svi", False),
    ],
)
def test_a_table_with_a_few_bare_stacks_is_enough(tmp_path, signal, action, inference, self_ending):
    data = crossing(tmp_path / "data", signal, action, self_ending)
    train(data, tmp_path / "run", 80, inference=inference, settings={"restarts": 2})
    score = thinkaloud.evaluate(tmp_path / "run", data=data)
    assert score.success > 0.9 and score.reasoning_accuracy > 0.9
    program = thinkaloud.program(tmp_path / "run")
    assert "def cross(" in program.text and program.agreement > 0.9
    assert thinkaloud.label(tmp_path / "run", data, tmp_path / "out").labelled_steps == score.steps


def test_stacks_may_start_with_different_procedures(tmp_path):
    data = crossing(tmp_path / "data", "category", "discrete", stacks=("wait", "cross"))
    train(data, tmp_path / "run", 60)
    agent = thinkaloud.load(tmp_path / "run")
    steps = [agent.step(seen) for seen in ("red", "green", "red")]
    assert [step.action for step in steps] == [0, 1, 2]
    assert [parse_stack(step.stack)[0].procedure for step in steps] == ["wait", "cross", "cross"]
    assert "seen.seen" in thinkaloud.program(tmp_path / "run").text


def test_with_nothing_known_a_tree_learns_the_actions(tmp_path):
    labelled = thinkaloud.open_dataset(crossing(tmp_path / "labelled", "category", "discrete"))
    bare = (replace(episode, stacks=None) for episode in labelled)
    thinkaloud.write_dataset(tmp_path / "data", bare, labelled.spaces)
    train(tmp_path / "data", tmp_path / "run", 60, settings={"restarts": 1})
    assert thinkaloud.evaluate(tmp_path / "run", data=tmp_path / "data").trace_error == 0
    assert thinkaloud.program(tmp_path / "run").traces == 1
