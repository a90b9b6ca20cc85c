import json

import gymnasium as gym
import pytest

import thinkaloud
from thinkaloud.core.spaces import Kind
from thinkaloud.core.tool_calls import parse_tool_call
from thinkaloud.data.dataset import open_dataset
from thinkaloud.tasks.gym_spaces import spaces_from_gymnasium

CALL = '{"name": "refund", "arguments": {"amount": 2.5, "order": "Ä48113"}}'


def table(path, actions):
    rows = ({"episode": n // 5, "seen": f"a {n}", "action": a} for n, a in enumerate(actions))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize(
    ("actions", "kind"),
    [
        (["turn left", "turn right", "go forward"] * 20, Kind.CATEGORY),
        ([f"key_{n}" for n in range(100)] * 3, Kind.CATEGORY),
        ([f"go to shelf {n}" for n in range(30)] * 9, Kind.TEXT),
        ([f"click[item{n}]" for n in range(30)] * 9, Kind.TEXT),
        ([f"A{n}" for n in range(15)], Kind.TEXT),
        (["Hello.", CALL] * 5, Kind.TEXT),
    ],
)
def test_commands_are_text_and_labels_are_categories(tmp_path, actions, kind):
    thinkaloud.import_data(table(tmp_path / "steps.jsonl", actions), out=tmp_path / "data")
    dataset = open_dataset(tmp_path / "data")
    field = dataset.spaces.action
    assert field.kind is kind
    assert [field.decode(row) for episode in dataset for row in episode.actions] == actions


def test_every_spelling_of_a_call_is_stored_as_one(tmp_path):
    arguments = {"order": "Ä48113", "amount": 2.5}
    plain = {"arguments": arguments, "name": "refund"}
    openai = {"id": "1", "function": {"name": "refund", "arguments": json.dumps(arguments)}}
    actions = [plain, json.dumps(plain), openai, "Done.", '{"name": "no call"}']
    thinkaloud.import_data(table(tmp_path / "steps.jsonl", actions), out=tmp_path / "table")
    thinkaloud.from_arrays({"observations": ["a b"] * 5, "actions": actions}, tmp_path / "arrays")
    for name in ("table", "arrays"):
        (episode,) = open_dataset(tmp_path / name)
        assert episode.actions.tolist() == [CALL] * 3 + actions[3:]
    assert parse_tool_call(CALL) == ("refund", arguments)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_text_actions_survive_export(tmp_path, suffix):
    actions = [CALL, "=1+1", "12", "two\nlines", "NA", 'say "hi", twice']
    episode = {"observations": ["a b"] * 7, "actions": actions}
    thinkaloud.from_arrays(episode, tmp_path / "data", kinds={"action": "text"})
    thinkaloud.export(tmp_path / "data", out=tmp_path / f"steps.{suffix}")
    thinkaloud.import_data(tmp_path / f"steps.{suffix}", out=tmp_path / "again")
    (episode,) = open_dataset(tmp_path / "again")
    assert episode.actions.tolist() == actions


def test_a_text_space_is_a_text_action():
    spaces = spaces_from_gymnasium(gym.spaces.Text(99), gym.spaces.Text(99))
    assert spaces.action.encode([json.loads(CALL), "look"]).tolist() == [CALL, "look"]


def test_procedures_refuse_text_actions(tmp_path):
    thinkaloud.from_arrays({"observations": [1, 2], "actions": [CALL, "Done."]}, tmp_path / "data")
    with pytest.raises(thinkaloud.UserError, match="these are text"):
        thinkaloud.train(tmp_path / "data", tmp_path / "run", method="php")
