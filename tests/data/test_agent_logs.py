import json
import re
from pathlib import Path

import pytest

import thinkaloud
from thinkaloud.core.episode import Outcome
from thinkaloud.core.tool_calls import parse_tool_call


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def call(id, name, arguments):
    return {"id": id, "index": 0, "function": {"name": name, "arguments": arguments}}


CHAT = [
    say("system", "Be brief."),
    say("user", [{"type": "text", "text": "Refund A1 and B2"}, {"type": "image_url"}]),
    say(
        "assistant",
        "Both are due.",
        tool_calls=[
            call("a", "refund", '{"z": 1, "id": "A1"}'),
            call("b", "refund", '{"id":"B2"}'),
        ],
    ),
    say("tool", "B2 failed", tool_call_id="b"),
    say("tool", "A1 done", tool_call_id="a"),
    say("assistant", None, tool_calls=[call("a", "think", '{"thought": "Own up."}')]),
    say("tool", "", tool_call_id="a"),
    say("assistant", "Only A1 went through."),
    say("user", "Thanks"),
]
CHAT_STEPS = (
    ["Refund A1 and B2\n[image_url]", "A1 done", "B2 failed", "Thanks"],
    ["Both are due.", None, "Own up."],
    [
        '{"name": "refund", "arguments": {"id": "A1", "z": 1}}',
        '{"name": "refund", "arguments": {"id": "B2"}}',
        "Only A1 went through.",
    ],
)


@pytest.fixture
def logged(imported):
    return lambda value: imported(json.dumps(value), "log.json")


def steps(episode):
    columns = episode.observations["observation"], episode.thoughts, episode.actions
    return tuple(None if each is None else each.tolist() for each in columns)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(CHAT, indent=2),
        json.dumps([CHAT, CHAT]),
        json.dumps({"messages": CHAT}, indent=1),
        "\ufeff" + json.dumps([{"traj": CHAT, "info": {"answer": 1}}] * 2, indent=1),
        f"\r\n{json.dumps({'messages': CHAT, 'tools': [{'type': 'function'}]})}\r\n" * 2,
        f"{json.dumps(CHAT)}\n" * 2,
    ],
    ids=["messages", "lists", "record", "records", "lines of records", "lines of messages"],
)
def test_a_chat_in_any_layout(text, imported):
    dataset = imported(text, "log.json")
    assert {repr(steps(episode)) for episode in dataset} == {repr(CHAT_STEPS)}
    assert len(dataset) == text.count("Thanks")
    assert [field.name for field in dataset.spaces.observation] == ["observation"]


def test_a_folder_of_chats_whose_system_prompts_differ():
    Path("logs").mkdir()
    for number in (10, 2):
        chat = [say("developer", f"Desk {number}"), *CHAT[1:]]
        Path(f"logs/{number}.json").write_text(json.dumps(chat))
    thinkaloud.import_data("logs", "data")
    prompts = [set(each.observations["system"]) for each in thinkaloud.open_dataset("data")]
    assert prompts == [{"Desk 2"}, {"Desk 10"}]


def test_what_a_record_says_beside_its_log(logged):
    records = [
        {"messages": CHAT, "reward": reward, "question": "Why?", "answer": "So.", "step": 7}
        for reward in (1, "0.0", 0.5)
    ]
    dataset = logged([*records, {"messages": CHAT[:2]}])
    assert [each.outcome for each in dataset] == [Outcome.SUCCESS, Outcome.FAILURE, Outcome.UNKNOWN]
    assert [each.total_reward for each in dataset] == [1, 0, 0.5]
    assert {field.name for field in dataset.spaces.observation} == {"question", "observation"}
    assert set(next(iter(dataset)).notes["answer"]) == {"So."}


def test_broken_calls_and_unweighted_replies_are_not_imitated(logged):
    chat = [
        say("user", "Hi"),
        say("assistant", None, function_call={"name": "find", "arguments": '{"id": '}),
        say("function", "Bad JSON"),
        say("assistant", "Go away", weight=0),
        say("user", "What?"),
        say("assistant", "<think>Be kind.</think>\nSorry", reasoning_content="That was rude."),
    ]
    (episode,) = logged(chat)
    assert episode.mistaken.tolist() == [True, True, False]
    assert steps(episode)[:2] == (
        ["Hi", "Bad JSON", "What?"],
        [None, None, "That was rude. Be kind."],
    )
    assert episode.actions[-1] == "Sorry"


@pytest.mark.parametrize(
    "log",
    [
        "A hall.\nThought 1: Up.\nIt's late.\nAction 1: go up\nObservation 1: A loft.\n"
        "Action 2: sleep\nObservation 2: Zzz",
        "A hall.\r\n**Thought:** Up.\nIt's late.\r\n**Action:** go up\r\n**Observation**: A loft."
        "\r\naction: sleep\r\nobservation: Zzz",
        "A hall.\nAct 1: think: Up.\nIt's late.\nObs 1: OK.\nAct 2: go up\nObs 2: A loft.\n"
        "Act 3: sleep\nObs 3: Zzz",
        "A hall.\n> think: Up.\nIt's late.\n> Path: Start\n> go up\nA loft.\n> sleep\nZzz\n",
        [
            {"observation": "A hall."},
            {"action": "go up", "observation": "A loft.", "thought": "Up.\nIt's late."},
            {"Action": "sleep", "Observation": "Zzz"},
        ],
        [
            {"obs": "A hall.", "thought": "Up.\nIt's late.", "action": "go up"},
            {"obs": "A loft.", "action": "sleep"},
            {"obs": "Zzz"},
        ],
        [
            {"from": "human", "value": "A hall."},
            {"from": "gpt", "value": "Thought: Up.\nIt's late.\nAction: go up"},
            {"from": "human", "value": "Observation: A loft."},
            {"from": "gpt", "value": "Action: sleep"},
            {"from": "human", "value": "Observation: Zzz"},
        ],
    ],
    ids=["numbered", "markdown", "acts", "prompts", "results", "objects", "chat"],
)
def test_react_in_any_style(log, logged):
    (episode,) = logged({"trace": log})
    expected = ["A hall.", "A loft.", "Zzz"], ["Up.\nIt's late.", None], ["go up", "sleep"]
    assert steps(episode) == expected


def test_an_action_with_an_input_is_a_tool_call(logged):
    text = (
        'Question: Who?\nAction: search\nAction Input: {"q": "Ada"}\nObservation: > A quote\n'
        "Action: lookup\nAction Input: born\nObservation: 1815\nThought: Done.\nFinal Answer: Ada"
    )
    (episode,) = logged([text])
    assert list(map(parse_tool_call, episode.actions[:2])) == [
        ("search", {"q": "Ada"}),
        ("lookup", {"input": "born"}),
    ]
    assert (episode.observations["observation"][1], episode.actions[2]) == ("> A quote", "Ada")


@pytest.mark.parametrize(("column", "rename"), [("action", {}), ("key", {"key": "action"})])
def test_a_step_table_that_quotes_a_transcript_stays_a_table(column, rename, imported):
    rows = [{"episode": 1, "screen": "Hi\n> look\nAction: none", column: each} for each in "ab"]
    (episode,) = imported("\n".join(map(json.dumps, rows)), "steps.jsonl", rename=rename)
    assert len(episode) == 2 and "screen" in episode.observations


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(CHAT, indent=1)[:-30], r"line \d+, character \d+, isn't JSON"),
        (f"{json.dumps(CHAT)}\n\n{json.dumps(CHAT)[:-9]}", "line 3, character"),
        (json.dumps([{"messages": CHAT}, {"id": 1}]), "record 2.*no messages.*only id"),
        (json.dumps([*CHAT, say("critic", "Bad")]), "message 10.*none of the roles"),
        (json.dumps([say("assistant", [{"type": "tool_use"}])]), "type 'tool_use'"),
        (json.dumps([say("assistant", "", tool_calls="refund")]), "list of objects"),
    ],
    ids=["cut off", "last line cut off", "no log", "role", "another format", "calls"],
)
def test_a_bad_log_is_refused_with_its_place(text, message, refused):
    assert re.search(message, refused(text, "log.json"))


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("gpt-4o-airline.json", (200, 116, 2454 - 92)),  # messages, less calls of `think`
        ("ALFWorld_processed_knowagent.jsonl", (218, 0, 2352)),
    ],
)
def test_real_logs(outside, name, sizes):
    thinkaloud.import_data(outside / "agent-logs" / name, "data")
    dataset = thinkaloud.open_dataset("data")
    assert (len(dataset), dataset.failed, dataset.steps) == sizes


def test_a_log_whose_first_record_is_empty_is_told_so(tmp_path):
    turns = [{"role": "user", "content": "hello"}, {"role": "assistant", "content": "hi"}]
    records = [{"id": 1, "error": "timed out"}, {"id": 2, "messages": turns}]
    (path := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, records)))
    with pytest.raises(thinkaloud.UserError, match=r"line 1.*no messages and no transcript"):
        thinkaloud.import_data(path, tmp_path / "data")
