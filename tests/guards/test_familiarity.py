import json
from itertools import count

import gymnasium as gym
import numpy as np
import pytest

from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.core.text import split_words
from thinkaloud.guards.familiarity import MOST_EPISODES, Familiarity

NAMES = ("position", "speed", "angle", "spin")
TABLE = [Field(name, Kind.NUMBER, dtype="float32") for name in NAMES]


def fit(fields, episodes, words=()):
    """Through JSON, as an agent is loaded."""
    spaces = Spaces(tuple(fields), Field("action", Kind.CATEGORY, sizes=(2,)))
    fitted = Familiarity.fit(spaces, (Episode(each, np.zeros(1)) for each in episodes), words)
    stored = json.dumps(fitted.to_json(), allow_nan=False)
    return Familiarity.from_json(spaces, json.loads(stored), words)


def flags(detector, columns):
    """The fields that are named at each step where any is."""
    state, steps = detector.start(), len(next(iter(columns.values())))
    return {t: names for t in range(steps) if (names := detector.unfamiliar(state, columns, t))}


def table(rows):
    return dict(zip(NAMES, np.transpose(rows), strict=True))


@pytest.fixture(scope="module")
def poles():
    env, episodes = gym.make("CartPole-v1"), []
    for seed in range(40):
        rows = [env.reset(seed=seed)[0]]
        for _ in range(99):
            rows.append(env.step(int(rows[-1] @ [0.02, 0.08, 1, 0.3] > 0))[0])
        episodes.append(np.array(rows))
    return episodes


@pytest.fixture(scope="module")
def detector(poles):
    """One of its training rows is wild."""
    training = [each.copy() for each in poles[:20]]
    training[3][50, 2] = 999_999
    return fit(TABLE, map(table, training))


def test_ordinary_episodes_and_a_typed_row_are_familiar(detector, poles):
    assert not any(flags(detector, table(each)) for each in poles[20:])
    assert flags(detector, table([[0.0, 0.0, 0.04, 0.3]])) == {}
    assert flags(detector, table([[0.0, 0.0, 1000, 0.3]])) == {0: ("angle",)}


@pytest.mark.parametrize("code", [999, -9999, -1])
def test_an_error_code_is_named_at_its_step_alone(detector, poles, code):
    rows = poles[30].copy()
    rows[40, 2] = code
    assert flags(detector, table(rows)) == {40: ("angle",)}


def test_faults_within_the_range_are_noticed(detector, poles):
    rows = poles[30]
    dropped, frozen = rows.copy(), rows.copy()
    dropped[np.abs(rows[:, 3]).argmax(), 3], frozen[40:] = 0, rows[39]
    assert flags(detector, table(dropped))
    assert flags(detector, table(frozen))[60] == NAMES
    assert "position" in flags(detector, table(rows / [1000, 1, 1, 1]))[7]
    assert flags(detector, table(rows[:, [2, 1, 0, 3]]))


def test_a_number_that_breaks_a_law_of_products_is_noticed():
    random = np.random.default_rng(0)
    spin = np.cumsum(random.normal(0, 0.1, (30, 60)), axis=1) + random.normal(0, 2, (30, 1))
    angle = random.uniform(0, 7, (30, 1)) + 0.3 * np.cumsum(spin, axis=1)
    wheels = np.stack([np.cos(angle), np.sin(angle), spin, random.normal(size=(30, 60))], axis=2)
    detector = fit(TABLE, map(table, wheels[:20]))
    assert not any(flags(detector, table(rows)) for rows in wheels[20:])
    assert all(flags(detector, table(rows * [0.5, 1, 1, 1])) for rows in wheels[20:])


def test_a_code_counts_only_where_it_would_not_come_by_chance():
    random = np.random.default_rng(0)
    fine, counts = random.normal(size=(2, 20, 50)), random.poisson(3, (20, 50))
    rows = np.stack([fine[0], fine[1].round(2), counts, counts + 30], axis=2)
    rows[..., 1][rows[..., 1] == 0] = 0.01  # rounded readings may have missed it by luck
    detector = fit(TABLE, map(table, rows))
    given = [[0, 0, 3, 33], [0, 0, 0, 30], [0.5, -1, -1, 33], [0.5, 0.5, 3, 0]]
    assert flags(detector, table(given)) == {1: ("position",), 2: ("angle",), 3: ("spin",)}


def test_an_event_in_one_episode_is_left_to_its_range(poles):
    episodes = [np.c_[rows[:, :3], np.zeros(len(rows))] for rows in poles[:11]]
    episodes[0][50:, 3] = episodes[10][20:, 3] = 1
    assert flags(fit(TABLE, map(table, episodes[:10])), table(episodes[10])) == {}


def test_no_reading_is_stored(detector, poles):
    stored = np.concatenate([np.ravel(each) for each in detector.to_json()["numbers"]])
    assert not np.isin(stored.astype(np.float32), poles[:20]).any()


@pytest.mark.parametrize(("episodes", "steps"), [(1, 1), (2, 3), (1, 5000), (200, 1)])
def test_any_amount_of_data_will_do(episodes, steps):
    rows = np.random.default_rng(0).normal(size=(episodes, steps, 4)) * [1, 1, 0, 0] + [0, 0, 0, 7]
    detector = fit(TABLE, map(table, rows))
    assert flags(detector, table(rows[0, :300])) == {}
    assert flags(detector, table([rows[0, 0] + [0, 999, 0, 999]])) == {0: ("speed", "spin")}


def test_endless_episodes_are_sampled():
    numbers = count()
    fit(TABLE, (table([[number, 0, 0, 0]]) for number in numbers))
    assert next(numbers) == MOST_EPISODES


@pytest.mark.parametrize(("kind", "dtype"), [(Kind.IMAGE, "uint8"), (Kind.NUMBER, "float32")])
def test_black_and_blank_frames(kind, dtype):
    frames = np.random.default_rng(0).integers(0, 200, (11, 4, 48, 48, 3)).astype(dtype)
    detector = fit([Field("eye", kind, (48, 48, 3), dtype)], ({"eye": x} for x in frames[:10]))
    frames[10, 1], frames[10, 3] = 0, 100
    assert flags(detector, {"eye": frames[10]}) == {1: ("eye",), 3: ("eye",)}


def test_new_symbols_count_only_where_they_are_rare():
    fields = [Field(name, Kind.CATEGORY, sizes=(99,)) for name in ("gear", "customer")]
    detector = fit(fields, ({"gear": np.arange(2), "customer": np.full(2, n)} for n in range(20)))
    assert flags(detector, {"gear": np.array([1, 2]), "customer": np.full(2, 50)}) == {1: ("gear",)}


@pytest.mark.parametrize(("episodes", "flagged"), [(12, []), (60, [0])])
def test_few_episodes_that_differ_may_have_missed_a_symbol_or_word(episodes, flagged):
    fields = [Field("room", Kind.CATEGORY, sizes=(9,)), Field("order", Kind.TEXT, dtype="object")]
    orders = np.array(["go left", "go right", "go up", "go down"], object)
    seen = [{"room": np.array([n % 3]), "order": orders[[n % 3]]} for n in range(episodes)]
    detector = fit(fields, seen, split_words("go left right up"))
    assert list(flags(detector, seen[0] | {"room": np.array([3])})) == flagged
    assert list(flags(detector, seen[0] | {"order": orders[3:]})) == flagged


def test_new_words_count_only_where_they_are_rare():
    def texts(*each):
        return {"order": np.array(each, object)}

    fields = [Field("order", Kind.TEXT, dtype="object")]
    words = split_words("take the red blue key to")
    fixed = [texts("take the red key", "take the blue key")] * 10
    named = [texts(f"take the red key to {'x' * n}") for n in range(1, 11)]
    given = texts("Take the RED key", "take the red key to Ann", "nimm den roten Schlüssel")
    assert list(flags(fit(fields, fixed, words), given)) == [1, 2]
    assert list(flags(fit(fields, named, words), given)) == [2]
    assert flags(fit(fields, fixed), given) == {}
    assert "xx" not in json.dumps(fit(fields, named, words).to_json())


def test_a_long_tail_is_left_to_its_range():
    rows = np.random.default_rng(0).lognormal(size=(11, 100, 4))
    rows[10, [20, 60], 1] = 4 * rows[:10, :, 1].max(1).mean(), 9999
    assert flags(fit(TABLE, map(table, rows[:10])), table(rows[10])) == {60: ("speed",)}
