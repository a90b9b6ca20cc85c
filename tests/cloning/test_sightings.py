import numpy as np
import pytest
import torch

import thinkaloud
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.methods.thought_cloning.block import BatchLayout, scan
from thinkaloud.methods.thought_cloning.sightings import FEATURES, Sightings
from thinkaloud.methods.thought_cloning.symbols import Symbols
from thinkaloud.methods.thought_cloning.windows import gather
from thinkaloud.nets.encoders import CategoryEncoder
from thinkaloud.nets.entities import Entities, EntityAttention
from thinkaloud.nets.shared_product import SharedProduct
from thinkaloud.runs.run import open_run

GRID = Field("view", Kind.GRID, (1, 5, 2), sizes=(4, 3))
MOVE = Field("move", Kind.CATEGORY, sizes=(3,))
CELLS = [[kind, colour] for kind in (1, 2, 3) for colour in (0, 1, 2)]


def memory():
    torch.manual_seed(0)
    encoders = [CategoryEncoder(each, None, 8) for each in (GRID, MOVE)]
    module = Sightings(Symbols("view", CELLS, [["move", 0]]), encoders)

    def run(views, moves, state, layout):
        fields = [torch.as_tensor(views), torch.as_tensor(moves)]
        plain = [encode(each) for encode, each in zip(encoders, fields, strict=True)]
        return module(fields, plain, state, layout)

    return module, run


def walk(random, steps):
    """Round a ring of 30 cells that holds each symbol once, with a view of five."""
    ring = np.zeros((30, 2), int)
    ring[random.choice(30, len(CELLS), replace=False)] = CELLS
    moves = random.integers(3, size=steps)
    at = np.array([-2, 0, 1])[moves].cumsum()
    return ring[(at[:, None] + np.arange(5)) % 30][:, None], moves


def layout_of(*lengths):
    cells = [step * len(lengths) + row for row, n in enumerate(lengths) for step in range(n)]
    return BatchLayout(max(lengths), len(lengths), sum(lengths), torch.tensor(cells))


@pytest.mark.parametrize("how", ["last", "sum", "max"])
def test_a_scan_over_a_window_is_a_loop_over_steps(how):
    values, state = torch.rand(9, 3), torch.rand(2, 3)
    before, after, last = scan(how, values, state, layout_of(4, 5))
    for episode, rows in enumerate((range(4), range(4, 9))):
        total = state[episode]
        for row in rows:
            torch.testing.assert_close(before[row], total)
            value = values[row]
            total = {"last": value, "sum": total + value, "max": total.maximum(value)}[how]
            torch.testing.assert_close(after[row], total)
    torch.testing.assert_close(last[1], total)


@torch.no_grad()
def test_windows_equal_steps_and_only_what_was_seen_can_be_read():
    (module, run), random = memory(), np.random.default_rng(0)
    episodes, size = [walk(random, 12), walk(random, 9)], sum(module.state_sizes)
    state, windows = torch.zeros(2, size), []
    for steps, lengths in ((slice(5), (5, 5)), (slice(5, None), (7, 4))):
        both = [np.concatenate([each[part][steps] for each in episodes]) for part in (0, 1)]
        slots, state, _ = run(*both, state, layout_of(*lengths))
        windows.append(slots.features.split(lengths))
    for (views, moves), *parts in zip(episodes, *windows, strict=True):
        state = torch.zeros(1, size)
        for step, expected in enumerate(torch.cat(parts)):
            slots, state, _ = run(views[step : step + 1], moves[step : step + 1], state, None)
            torch.testing.assert_close(slots.features[0], expected, atol=1e-4, rtol=1e-4)
            shown = views[: step + 1].reshape(-1, 2).tolist()
            seen = [each in shown for each in CELLS] + [0 in moves[:step], True]
            assert (slots.bias[0, 0] == 0).tolist() == seen


def test_shared_products_have_the_gradients_of_plain_ones():
    features, queries = (torch.randn(3, n, 6, requires_grad=True) for n in (5, 2))
    gradients = []
    for product in (None, SharedProduct(features)):
        slots, read = Entities(features, 6, None, None, product), queries
        for _ in range(2):
            read = slots.times(slots.times(read, transposed=True).softmax(2))
        gradients.append(torch.autograd.grad(read.square().sum(), (features, queries)))
    torch.testing.assert_close(*gradients)


def test_it_learns_how_far_each_action_moves_the_view():
    (module, run), random = memory(), np.random.default_rng(0)
    optimiser = torch.optim.Adam(module.parameters(), 0.02)
    start, layout = torch.zeros(8, sum(module.state_sizes)), layout_of(*[12] * 8)
    for _ in range(120):
        batch = map(np.concatenate, zip(*(walk(random, 12) for _ in range(8)), strict=True))
        optimiser.zero_grad()
        (nll := run(*batch, start, layout).nll / layout.real).backward()
        optimiser.step()
    assert nll < 0.25  # guessing among the five cells costs 1.6 for each of about 1.2 symbols


def test_it_trains_in_mixed_precision():
    (module, run), attention = memory(), EntityAttention(8, FEATURES, 2)
    start = torch.zeros(1, sum(module.state_sizes))
    with torch.autocast("cpu", torch.bfloat16):
        slots, state, _ = run(*walk(np.random.default_rng(0), 6), start, layout_of(6))
        read = attention(torch.randn(6, 8), slots)
    read.float().sum().backward()
    assert state.dtype == torch.float32 and module.write.weight.grad.any()


def tickets(count, steps, seed):
    """Each ticket is handed in with a colour, which is asked for when the ticket next comes."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        ticket, colour, last = *random.integers((12, 3), size=(steps, 2)).T, {}
        asked = []
        for number, given in zip(ticket, colour, strict=True):
            asked.append(last.get(number, 3))
            last[number] = given
        yield {"observations": {"ticket": ticket, "colour": colour}, "actions": np.array(asked)}


def stored(episodes, path):
    kinds = dict.fromkeys(("ticket", "colour", "action"), "category")
    return thinkaloud.from_arrays(episodes, path, kinds=kinds).path


def test_by_default_a_table_agent_recalls_what_its_lstms_cannot(tmp_path):
    data, unseen = stored(tickets(200, 40, 0), tmp_path / "a"), tickets(10, 200, 1)
    test, right = stored(unseen, tmp_path / "b"), []
    for name, changes in (("with", {}), ("without", {"sightings": False})):
        settings = {"width": 16, "validation_episodes": 0, "learning_rate": 0.01, **changes}
        thinkaloud.train(data, tmp_path / name, method="bc", updates=100, settings=settings)
        right.append(thinkaloud.evaluate(tmp_path / name, data=test).success)
    assert right[0] > 0.95 and right[1] < 0.6


@pytest.mark.parametrize(("steps", "decided"), [(20, False), (40, True)])
def test_there_are_none_in_short_episodes_or_where_the_present_decides(
    steps, decided, tmp_path, tiny
):
    episodes = list(tickets(50, steps, 0))
    for each in episodes if decided else ():
        each["actions"] = each["observations"]["ticket"] % 3
    data = stored(episodes, tmp_path / "data")
    thinkaloud.train(data, tmp_path / "run", method="bc", updates=1, settings=tiny)
    assert open_run(tmp_path / "run").model.sightings is None


def test_a_bare_agent_remembers_the_same_in_training_and_acting(maze_data, tiny, tmp_path):
    thinkaloud.train(maze_data, tmp_path, updates=3, settings=tiny | {"uses_memory": False})
    model, agent = open_run(tmp_path).model, thinkaloud.load(tmp_path)
    episode = next(each for each in thinkaloud.open_dataset(maze_data) if 20 < len(each) < 60)
    frames, layout = gather([(model.frames_of(episode), 0, len(episode))])
    scored = model.score(frames, layout, torch.zeros(1, model.state_size), forced=True)
    assert scored.sighting_nll > 0
    for step, expected in enumerate(scored.action.head[0].exp().detach().numpy()):
        seen = episode.spaces.decode(episode.observations, step)
        taken = {"taken": episode.actions[step - 1]} if step else {}
        found = agent.step(seen, thought=episode.thoughts[step], **taken)
        assert found.probabilities == pytest.approx(expected, abs=1e-4)


def test_an_exported_agent_has_its_sightings(maze_data, tiny, tmp_path, exports_alike):
    run, settings = tmp_path / "run", tiny | {"uses_memory": False}
    thinkaloud.train(maze_data, run, method="bc", updates=1, settings=settings)
    episode = next(each for each in thinkaloud.open_dataset(maze_data) if len(each) > 12)
    seen = [episode.spaces.decode(episode.observations, step) for step in range(12)]
    assert "field.(previous action)" in exports_alike(run, seen)["inputs"]
