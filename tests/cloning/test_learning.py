from dataclasses import replace

import numpy as np
import pytest

import thinkaloud
from thinkaloud import Origin, UserError
from thinkaloud.core.task import TaskSpec
from thinkaloud.runs.run import open_run
from thinkaloud.tasks import make_task
from thinkaloud.tasks.babyai.bot import BotTeacher

SMALL = {"width": 48, "glances": 1, "graph_rounds": 0, "validations": 0, "learning_rate": 6e-3}


def collect(folder, **options):
    thinkaloud.collect("babyai:GoToLocalS6N3", folder, episodes=1500, workers=1, **options)
    return folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return collect(tmp_path_factory.mktemp("learning") / "data")


@pytest.mark.parametrize("method", ["tc", "bc"])
def test_an_agent_learns_to_go_straight_to_the_object(method, data, tmp_path):
    thinkaloud.train(data, tmp_path / "run", method=method, updates=150, settings=SMALL)
    score = thinkaloud.evaluate(tmp_path / "run", episodes=100)
    assert score.success >= 0.9 and score.mean_reward >= 0.78  # random moves earn about 0.25
    if method == "tc":
        assert score.details["thoughts"]["ill_formed"] < 0.05
        assert score.details["thoughts"]["changes_action"] > 0.1
    else:
        with pytest.raises(UserError, match="has none"):
            thinkaloud.load(tmp_path / "run", guard="red")


def test_missing_thoughts_are_inferred_and_given_ones_kept(data, tmp_path):
    few = collect(tmp_path / "few", labelled=300)
    settings = {**SMALL, "hindsight_share": 0.9}
    thinkaloud.train(few, tmp_path / "run", updates=220, settings=settings)
    thinkaloud.label(tmp_path / "run", few, tmp_path / "labelled")
    truth, labelled = (
        list(thinkaloud.open_dataset(each)) for each in (data, tmp_path / "labelled")
    )
    pairs = list(zip(truth, labelled, strict=True))
    assert all(np.array_equal(one.thoughts, other.thoughts) for one, other in pairs[:300])
    assert not any(Origin.INFERRED in episode.origins for episode in labelled[:300])

    inferred = np.concatenate([each.origins == Origin.INFERRED for each in labelled])
    right = np.concatenate([one.thoughts == other.thoughts for one, other in pairs])[inferred]
    confidence = np.concatenate([each.notes["confidence"] for each in labelled])[inferred]
    assert right.mean() > 0.8
    assert confidence[right].mean() > confidence[~right].mean()

    gapped = [
        replace(each, thoughts=np.where(np.arange(len(each)) % 2, each.thoughts, None))
        for each in truth[:50]
    ]
    thinkaloud.write_dataset(tmp_path / "gapped", gapped, truth[0].spaces, truth[0].task)
    thinkaloud.label(tmp_path / "run", tmp_path / "gapped", tmp_path / "filled")
    filled = [each.notes["confidence"] for each in thinkaloud.open_dataset(tmp_path / "filled")]
    assert all((each[1::2] == 1).all() for each in filled)
    assert any((each[::2] < 1).any() for each in filled)


def test_an_agent_taught_by_the_bot_is_given_and_judged_in_the_bots_words(tmp_path):
    data, run = tmp_path / "data", tmp_path / "run"
    thinkaloud.collect("babyai:GoToObjS4", data, episodes=10, teacher="bot")
    thinkaloud.train(data, run, updates=1, settings=SMALL)
    score = thinkaloud.evaluate(run, episodes=2, teacher_thoughts=True)
    assert score.details["thoughts"]["ill_formed"] == 0
    assert isinstance(open_run(run).teacher(make_task(TaskSpec("babyai:GoToObj"))), BotTeacher)
    with pytest.raises(UserError, match="from 'bot'"):
        thinkaloud.train(data, tmp_path / "corrected", dagger=True)


def test_thought_cloning_needs_some_thoughts(tmp_path):
    thinkaloud.collect("babyai:GoToObj", tmp_path / "data", episodes=3, labelled=0)
    with pytest.raises(UserError, match="no thoughts"):
        thinkaloud.train(tmp_path / "data", tmp_path / "run")
