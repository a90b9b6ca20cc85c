"""Every common space, through every method and command."""

import csv
import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import thinkaloud
from thinkaloud import Origin, open_dataset
from thinkaloud.cli import main
from thinkaloud.tasks import choose_task

MODULE = """
import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

ACTIONS = {
    "discrete": (Discrete(3, start=-1), [-1, 1]),
    "multi": (MultiDiscrete([2, 3]), [np.array([0, 2]), np.array([1, 0])]),
    "continuous": (Box(-2, 2, (2,)), [np.array([-1.0, 0.5]), np.array([1.0, 0.5])]),
}

class Everything(gym.Env):
    observation_space = Dict(
        side=Discrete(2),
        arm=Dict(angles=Box(-1e6, 1e6, (3,)), grip=MultiBinary(2)),
        pair=Tuple([Discrete(3, start=5), Box(0, 1, ())]),
        action=Box(0, 1, (5,)),
        order=Text(12),
        map=Box(0, 4, (3, 3), np.int64),
        camera=Box(0, 255, (8, 8, 3), np.uint8),
    )

    def __init__(self, actions):
        self.action_space = ACTIONS[actions][0]

    def reset(self, seed=None, options=None):
        self.observation_space.seed(seed)
        self.left = 1 + seed % 4
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.left -= 1
        return self.observation_space.sample(), 1.0, not self.left, False, {}

def expert(actions):
    return lambda seen: {
        "action": ACTIONS[actions][1][seen["side"]],
        "thought": ["向左走", "иди направо"][seen["side"]],
        "stack": "main > " + ["left", "right"][seen["side"]],
    }

discrete, multi, continuous = map(expert, ACTIONS)
"""
SMALL = {
    "tc": "--set width=16 frames=64 validation_episodes=2 validations=1",
    "bc": "--set width=16 frames=64 validation_episodes=2 validations=1",
    "php": "--set validation_episodes=2 validations=1",
}


@pytest.fixture
def command(capsys):
    def run(line):
        main([*shlex.split(line), "--json"])
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("actions", ["discrete", "multi", "continuous"])
@pytest.mark.parametrize("method", SMALL)
def test_an_environment_with_every_kind_of_observation(command, contents, method, actions):
    Path("everything.py").write_text(MODULE, "utf-8")
    task = "everything:Everything"
    command(
        f"collect {task} --task-options actions={actions} --teacher everything:{actions} "
        "--episodes 12 --labelled 8 --out collected"
    )
    command("export collected --out steps.csv")
    command("import steps.csv --out data")
    assert contents(open_dataset("data")) == contents(open_dataset("collected"))
    assert command("inspect data")["episodes"] == 12

    command(f"train data --method {method} --task {task} --updates 2 --out run {SMALL[method]}")
    assert command(f"eval run --task {task} --episodes 3")["episodes"] == 3
    assert command("eval run --data data")["episodes"] == 12
    command(f"view run --task {task} --episodes 1 --out run.html")
    command("view data --out data.html")
    if method != "bc":
        assert command("label run data --out labelled")["labelled_steps"] == 30
        assert set(list(open_dataset("labelled"))[-1].origins) == {Origin.INFERRED}

    env = choose_task(task, options={"actions": actions}).make_env()
    step = thinkaloud.load("run").step(env.reset(seed=99)[0])
    assert env.action_space.contains(step.action)


def write_log(name, episodes, columns, colours=("red", "green", "amber")):
    """Stop at red. The reasoning is on two episodes in three."""
    random = np.random.default_rng(episodes)
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        log = csv.DictWriter(file, columns, extrasaction="ignore")
        log.writeheader()
        for episode in np.repeat(range(episodes), 4):
            light, known = random.choice(colours), episode % 3 > 0
            action = {"red": "stop", "green": "go", "amber": "creep"}[light]
            row = {"episode": episode, "light": light, "action": action, "extra": 7}
            row |= {"speed": 1e9 + random.integers(9), "sign": f"road {random.integers(9)}"}
            row |= {
                "thought": f"it is {light}" * int(known),
                "stack": f"drive > {action}" * int(known),
            }
            log.writerow(row)


@pytest.mark.parametrize("method", SMALL)
def test_a_table_with_no_environment(command, method):
    columns = ["episode", "light", "speed", "sign", "action", "thought", "stack"]
    write_log("first.csv", 60, columns)
    write_log("second.csv", 9, ["extra", *reversed(columns)], colours=("red", "green"))
    command("import first.csv --out first")
    command("import second.csv --out second")
    command(
        f"train first --method {method} --updates 150 --out run {SMALL[method]} learning_rate=0.01"
    )
    assert command("eval run --data second")["success"] == 1

    step = thinkaloud.load("run").step({"light": "red", "speed": "1000000003", "sign": "new words"})
    assert step.action == "stop"
    if method == "bc":
        return
    assert step.thought == "it is red" if method == "tc" else step.stack.startswith("drive")
    command("label run second --out labelled")
    labelled = open_dataset("labelled")
    assert labelled.spaces == open_dataset("second").spaces
    first = next(iter(labelled))
    actions = [labelled.spaces.action.decode(each) for each in first.actions]
    if method == "tc":
        assert [each == "it is red" for each in first.thoughts] == [a == "stop" for a in actions]
    else:
        assert all(action in stack for action, stack in zip(actions, first.stacks, strict=True))
        assert "stop" in json.dumps(command("program run"))


def test_thousands_of_sentences_and_words_and_then_unseen_ones(command):
    def episode(number):
        sentences = [f"слово{at} word{at % 7} 钥匙" for at in range(10 * number, 10 * number + 10)]
        return {"observations": {"page": sentences}, "actions": [0, 1] * 5, "thoughts": sentences}

    thinkaloud.from_arrays(map(episode, range(300)), "data")
    command(f"train data --updates 2 --out run {SMALL['tc']}")
    agent = thinkaloud.load("run")
    assert agent.step({"page": "κάτι νέο"}).action in (0, 1)
    with pytest.raises(thinkaloud.UserError, match="unheard"):
        agent.step({"page": ""}, thought="unheard of")


def test_with_no_budget_and_no_environment_training_validates_and_stops(command):
    write_log("log.csv", 60, ["episode", "light", "action", "thought"])
    command("import log.csv --out data")
    result = command("train data --out run --set width=16 frames=64 learning_rate=0.01")
    assert result["validation"] == {"action_match": 1, "reasoning_match": 1, "episodes": 6}
