from dataclasses import replace
from itertools import product
from random import Random

import numpy as np
import pytest

import thinkaloud
from thinkaloud import Origin
from thinkaloud.evaluation.segments import segmental_f1
from thinkaloud.methods.thought_cloning.controllers import Controllers
from thinkaloud.methods.thought_cloning.model import LayeredModel
from thinkaloud.methods.thought_cloning.segmentation import STAGES, chain_of, measure_order, segment
from thinkaloud.runs.run import open_run

SMALL = {"width": 16, "frames": 64, "validation_episodes": 0}
NAMES = np.array(["reach", "wait", "pull"], object)


@pytest.mark.parametrize("seed", range(4))
def test_inference_agrees_with_trying_every_path(seed):
    random = np.random.default_rng(seed)
    chain = chain_of(*measure_order([random.integers(2, size=6).repeat(4)], 2))
    assert chain.moves.sum(1) + chain.last == pytest.approx(1)
    evidence = random.normal(0, 4, (5, 2))
    paths = np.array(list(product(range(2 * STAGES), repeat=5)))
    subtasks = paths // STAGES
    odds = chain.first[paths[:, 0]] * chain.moves[paths[:, :-1], paths[:, 1:]].prod(1)
    odds *= chain.last[paths[:, -1]] * np.exp(evidence[range(5), subtasks].sum(1))
    path, posterior = segment(chain, evidence)
    assert path.tolist() == subtasks[odds.argmax()].tolist()
    assert posterior[:, 1] == pytest.approx(odds @ subtasks / odds.sum())


def test_order_and_durations_are_counted_by_span():
    follows, durations = measure_order([np.array([0, 0, 1, 0]), np.array([0, 0, 0])], 3)
    assert follows.tolist() == [[0, 1, 0, 2], [1, 0, 0, 0], [0, 0, 0, 0], [2, 0, 0, 0]]
    assert durations.tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    ("guess", "f1"),
    [("aaaabbbb", 1), ("aabbbbbb", 1), ("abbbbbbb", 0.5), ("bbbbaaaa", 0), ("aaaabbab", 2 / 3)],
)
def test_a_span_counts_once_if_it_overlaps_by_half(guess, f1):
    assert segmental_f1([("aaaabbbb", guess)]) == pytest.approx(f1)


def demonstration(random, labelled, names=NAMES, lengths=(10, 25)):
    """A noisy hand goes out, rests and comes back, from anywhere."""
    subtasks = np.arange(3).repeat(random.integers(*lengths, 3))
    moves = (1.0 - subtasks)[:, None] + random.normal(0, 0.7, (len(subtasks), 2))
    observations = {
        "hand": random.normal(0, 30, 2) + moves.cumsum(0) - moves,
        "light": random.choice(["red", "green"], len(moves)),
    }
    thoughts = {"thoughts": names[subtasks]} if labelled else {}
    return {"observations": observations, "actions": moves, **thoughts}


def dataset(path, labelled, count=30, **options):
    random = np.random.default_rng(0)
    episodes = [demonstration(random, number < labelled, **options) for number in range(count)]
    thinkaloud.from_arrays(episodes, path)
    return list(thinkaloud.open_dataset(path))


def test_a_few_labelled_episodes_mark_the_rest(tmp_path):
    truths, few = dataset(tmp_path / "all", 30), dataset(tmp_path / "few", 5)
    thinkaloud.train(tmp_path / "few", tmp_path / "run", updates=1, settings=SMALL)
    # A given label holds even where it is unlikely, and so does one that is no subtask.
    given = np.full(len(few[-1]), None)
    given[:6], given[8] = "pull", "sneeze"
    few.append(replace(few[-1], thoughts=given, origins=given.astype(bool).view(np.uint8)))
    thinkaloud.write_dataset(tmp_path / "more", few, few[0].spaces)
    thinkaloud.label(tmp_path / "run", tmp_path / "more", tmp_path / "labelled")
    *guesses, partly = thinkaloud.open_dataset(tmp_path / "labelled")

    pairs = [(one.thoughts, other.thoughts) for one, other in zip(truths, guesses, strict=True)]
    assert segmental_f1(pairs[:5]) == 1 and segmental_f1(pairs[5:]) > 0.93
    assert [set(each.origins) for each in guesses[4:6]] == [{Origin.TEACHER}, {Origin.INFERRED}]
    right = np.concatenate([one == other for one, other in pairs[5:]])
    sure = np.concatenate([each.notes["confidence"] for each in guesses[5:]])
    assert sure[right].mean() > sure[~right].mean() + 0.1
    assert partly.thoughts[[0, 5, 8]].tolist() == ["pull", "pull", "sneeze"]
    assert partly.notes["confidence"][[0, 8]].tolist() == [1, 1] and partly.labelled.all()


def test_the_agent_learns_from_the_inferred_subtasks(tmp_path, monkeypatch):
    dataset(tmp_path / "few", 2)
    known, score = [], LayeredModel.score

    def watched(model, frames, layout, *others, **options):
        known.extend(frames.targets[: layout.real])
        return score(model, frames, layout, *others, **options)

    monkeypatch.setattr(LayeredModel, "score", watched)
    thinkaloud.train(tmp_path / "few", tmp_path / "run", updates=6, settings=SMALL)
    assert set(known) == set(NAMES)


def test_thoughts_that_are_brief_or_never_recur_are_not_subtasks(tmp_path):
    dataset(tmp_path / "brief", 5, lengths=(2, 6))
    random = np.random.default_rng(0)
    things = ("cup", "pan", "lid", "jar", None)
    episodes = [demonstration(random, thing, NAMES + f" {thing}") for thing in things]
    thinkaloud.from_arrays(episodes, tmp_path / "varied")
    for name in ("brief", "varied"):
        thinkaloud.train(tmp_path / name, tmp_path / f"{name}-run", updates=1, settings=SMALL)
        spec = open_run(tmp_path / f"{name}-run").model.spec
        assert spec.infers_labels and not spec.subtasks


def called_back(episodes, folder):
    """The first episode's frames, those with every span called back, and its observations."""
    data = thinkaloud.from_arrays(episodes, folder / "data")
    thinkaloud.train(data.path, folder / "run", updates=1, settings=SMALL)
    episode, model = next(iter(data)), open_run(folder / "run").model
    real = model.frames_of(episode)
    frames = Controllers(data.spaces, data).called_back(real, episode, model.head, 1, Random(0))
    (observations,) = episode.observations.values()
    return real, frames, observations[:-1]


def test_a_subtask_that_is_called_back_leads_to_where_it_ends(tmp_path):
    """Going up leads to the height 1, going down to 0, and no controller explains shaking."""
    random, episodes = np.random.default_rng(0), []
    thoughts = np.array(["go up", "go down", "shake", "go up"], object).repeat(10)
    for _ in range(6):
        heights, moves = [random.uniform(-1, 0)], []
        for thought in thoughts:
            pull = 0.3 * ((thought == "go up") - heights[-1])
            moves.append([random.choice([-0.3, 0.3]) if thought == "shake" else pull])
            heights.append(heights[-1] + moves[-1][0])
        episodes.append({"observations": np.c_[heights], "actions": moves, "thoughts": thoughts})
    real, frames, heights = called_back(episodes, tmp_path)

    told = frames.heard != real.heard
    assert frames.heard[[19, 29, 39]].tolist() == ["go up", "go down", "go up"]
    assert frames.history[1:].tolist() == frames.heard[:-1].tolist()
    assert frames.targets.tolist() == thoughts.tolist()
    assert np.array_equal(frames.action_targets[~told], real.action_targets[~told])
    wanted = 0.3 * ((frames.heard == "go up") - heights[:, 0])
    assert frames.action_targets[told].ravel() == pytest.approx(wanted[told], abs=0.01)


def test_a_position_that_is_called_back_is_no_jump(tmp_path):
    """The hand goes along a floor, up a wall and home, and each action is its next position."""
    random, episodes = np.random.default_rng(0), []
    thoughts = np.array(["go along", "go up", "go home"], object).repeat(30)
    for _ in range(6):
        moves = random.normal(np.array([(1, 0), (0, 1), (-1, -1)]).repeat(30, 0), 0.01)
        places = np.vstack([[random.normal(), 0], moves]).cumsum(0)
        episodes.append({"observations": places, "actions": places[1:], "thoughts": thoughts})
    _, frames, places = called_back(episodes, tmp_path)

    told = (frames.heard == "go along") & (places[:, 1] > 20)
    chunks = frames.action_targets[told]
    assert told.any() and chunks.shape[1] > 1 and (chunks == chunks[:, :1]).all()
    assert chunks[:, 0, 1] - places[told, 1] == pytest.approx(-1, abs=0.3)
