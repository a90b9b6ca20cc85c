"""The endless shuffled sequence that training reads."""

from dataclasses import replace

import numpy as np
import pytest

import thinkaloud
from thinkaloud import Episode, Outcome, UserError, write_dataset
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.data import dataset as dataset_module
from thinkaloud.data import stream as stream_module
from thinkaloud.data.stream import EpisodeStream

SPACES = Spaces(
    (Field("x", Kind.NUMBER, dtype="float64"),), Field("action", Kind.CATEGORY, sizes=(2,))
)
GOOD = [seed for seed in range(120) if seed % 10 != 3]


@pytest.fixture(params=[1 << 30, 70_000], ids=["one pool", "four pools"])
def dataset(request, monkeypatch):
    monkeypatch.setattr(dataset_module, "SHARD_EPISODES", 10)
    monkeypatch.setattr(stream_module, "POOL_BYTES", request.param)
    episodes = (
        Episode(
            {"x": np.zeros(1)},
            np.zeros(1, int),
            outcome=Outcome.SUCCESS if seed in GOOD else Outcome.FAILURE,
            seed=seed,
        )
        for seed in range(120)
    )
    return write_dataset("data", episodes, SPACES)


def seeds(stream, positions):
    return [stream[position].seed for position in positions]


def test_each_epoch_is_a_new_shuffle_of_the_episodes_that_did_not_fail(dataset):
    stream = EpisodeStream(dataset, seed=0)
    first, second = (seeds(stream, range(at, at + len(GOOD))) for at in (0, len(GOOD)))
    assert sorted(first) == sorted(second) == GOOD == [episode.seed for episode in stream]
    assert first != second
    from_one_shard = np.mean(np.diff(np.array(first) // 10) == 0)
    assert from_one_shard < 0.5  # in stored order it is 0.9


def test_a_position_depends_on_the_seed_alone(dataset):
    in_order = seeds(EpisodeStream(dataset, seed=1), range(250))
    jumps = [249, 3, 130, 4]
    assert seeds(EpisodeStream(dataset, seed=1), jumps) == [in_order[at] for at in jumps]
    assert seeds(EpisodeStream(dataset, seed=2), range(250)) != in_order


def held_out(dataset, most=200, seed=0, split_seed=0):
    return {episode.seed for episode in EpisodeStream(dataset, seed, most, split_seed).held_out()}


def test_a_random_tenth_of_the_usable_episodes_is_never_trained_on(dataset):
    chosen = held_out(dataset)
    assert len(chosen) == len(GOOD) // 10 and len(held_out(dataset, most=3)) == 3
    assert len({seed // 10 for seed in chosen}) > 4
    assert set(seeds(EpisodeStream(dataset, 0, 200), range(300))) == set(GOOD) - chosen
    assert held_out(dataset, seed=1) == chosen != held_out(dataset, split_seed=1)


def logged(number, action=0, sign=0, note="", **texts):
    columns = {name: np.array([text] * (number % 3 + 1), object) for name, text in texts.items()}
    steps = np.ones(number % 3 + 1, int)
    seen = {"sign": steps * sign, "note": np.array([note] * len(steps), object)}
    return Episode(seen, steps * action, seed=number, **columns)


LOGGED = Spaces(
    (Field("sign", Kind.CATEGORY, sizes=(200,)), Field("note", Kind.TEXT, dtype="object")),
    Field("action", Kind.CATEGORY, sizes=(200,)),
)


@pytest.mark.parametrize("column", ["action", "sign", "thoughts", "stacks"])
def test_every_class_stays_in_training(column):
    classes = [*range(36), 35, *[36, 37] * 3]
    values = classes if column in ("action", "sign") else [f"p{each}" for each in classes]
    dataset = write_dataset(
        "data", (logged(n, **{column: v}) for n, v in enumerate(values)), LOGGED
    )
    for split_seed in range(3):
        assert sorted(classes[n] for n in held_out(dataset, split_seed=split_seed)) == [36, 37]


def test_a_few_labelled_episodes_all_stay_in_training():
    episodes = (logged(n, thoughts="lift") for n in range(50))
    few = (each if each.seed < 20 else each.without_reasoning() for each in episodes)
    chosen = held_out(write_dataset("data", few, LOGGED))
    assert len(chosen) == 5 and min(chosen) >= 20


def test_free_text_is_held_out_too_and_the_stream_describes_only_the_rest(monkeypatch):
    monkeypatch.setattr(dataset_module, "SHARD_EPISODES", 5)
    episodes = [logged(n, note=f"note {n}", thoughts=f"thought {n}") for n in range(150)]
    episodes[7] = replace(episodes[7], outcome=Outcome.FAILURE)
    stream = EpisodeStream(write_dataset("data", episodes, LOGGED), 0, 200)
    rest = set(range(150)) - {7} - {episode.seed for episode in stream.held_out()}
    assert len(rest) == len(stream) == 149 - 14
    assert stream.distinct_texts("thoughts") == {f"thought {n}" for n in rest}
    assert stream.distinct_texts("observations.note") == {f"note {n}" for n in rest}
    assert stream.steps == stream.labelled_steps == sum(n % 3 + 1 for n in rest)


def test_data_that_all_failed_is_refused_unless_asked_for():
    failures = [replace(logged(n), outcome=Outcome.FAILURE) for n in range(3)]
    dataset = write_dataset("data", failures, LOGGED)
    with pytest.raises(UserError, match=r"Every episode .* failed.*learn_from_failures=true"):
        thinkaloud.train(dataset.path, "run", method="bc")
    settings = {"learn_from_failures": True, "width": 16}
    assert thinkaloud.train(dataset.path, "run", method="bc", updates=1, settings=settings).frames
