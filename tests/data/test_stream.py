"""The endless shuffled sequence that training reads."""

import numpy as np
import pytest

from thinkaloud import Episode, Outcome, write_dataset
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


def test_held_out_episodes_are_never_trained_on(dataset):
    stream = EpisodeStream(dataset, seed=0, held_out=12)
    held_out = {episode.seed for episode in stream.held_out()}
    assert len(held_out) == 12
    assert set(seeds(stream, range(300))) == set(GOOD) - held_out
