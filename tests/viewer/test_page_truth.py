"""In a real browser, the page says what a user's log holds and what `eval` says of it."""

import base64
import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import thinkaloud
from thinkaloud import Episode, Origin, Outcome, Step
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.core.tool_calls import ToolCall
from thinkaloud.viewer import episode_view, predictions

expect = pytest.importorskip("playwright.sync_api").expect

LIGHTS = Spaces(
    (Field("light", Kind.CATEGORY, sizes=(2,), labels=(("red", "green"),)),),
    Field("action", Kind.CATEGORY, sizes=(2,), labels=(("stop", "go"),)),
)


@pytest.fixture
def scripted(monkeypatch, tmp_path):
    """Makes a run on a dataset, whose step on the page is `answer(episode, t)`."""

    def scripted(dataset, answer):
        def replay(policy, spaces, episodes, seed):
            return ((each, [answer(each, t) for t in range(len(each))]) for each in episodes)

        settings = {"width": 16, "frames": 64, "validation_episodes": 0}
        thinkaloud.train(dataset, tmp_path / "run", method="bc", updates=1, settings=settings)
        monkeypatch.setattr(predictions, "replay", replay)
        return tmp_path / "run"

    return scripted


def test_the_files_own_values_are_shown(show, plant):
    page = show(plant)
    expect(page.locator("#facts")).to_have_text("Episode run-7number 0shift: night")
    expect(page.locator("#clock")).to_have_text("step 100 / 150")
    expect(page.locator("#readings dd.own")).to_have_text(["4821.375", "0.123456"])
    expect(page.locator("#decision")).to_contain_text("reward 1234.56")
    expect(page.locator("#reasoning p")).to_have_text(["open the café", "main > left"])
    expect(page.locator("[aria-label=Calls] .span")).to_have_text(["main", "left", "other"])
    page.locator("#segments li", has_text="wait").click()
    expect(page.locator("#segments [aria-current]")).to_have_text("130wait")
    expect(page.locator("#notes dd")).to_have_text(["10:00:03.25", "checked by Zoë"])
    expect(page.locator("#action-values dd.own")).to_have_text("-0.729")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#notes .badge")).to_have_text("missing: flow")
    page.keyboard.press("End")  # there is no final observation, so the last row is the last step
    expect(page.locator("#reasoning .thought")).to_have_text("to İstanbul")
    expect(page.locator("#action .ending")).to_have_text("○ Ended")
    expect(page.locator(".metrics dt")).to_have_text(
        ["Episodes", "Steps", "Labelled steps", "Outcome unknown"]
    )


def test_an_episode_that_was_reset_met_no_step_limit(show, tmp_path, cook, kitchen_spaces):
    episode = cook("tea", ["boil"], truncated=True, seed=12345, notes={"id": np.array([2**60 + 1])})
    page = show(thinkaloud.write_dataset(tmp_path / "data", [episode], kitchen_spaces).path)
    expect(page.locator("#notes dd")).to_have_text(str(2**60 + 1))
    expect(page.locator("#facts")).to_contain_text("seed 12345")
    page.keyboard.press("End")
    expect(page.locator("#action")).to_have_text("○ Cut short")


def test_unknown_outcomes_are_counted_as_unknown(show, tmp_path, cook, kitchen_spaces):
    episodes = [cook("tea", ["boil"], outcome=Outcome.SUCCESS)] * 4 + [cook("tea", ["boil"])] * 6
    page = show(thinkaloud.write_dataset(tmp_path / "data", episodes, kitchen_spaces).path)
    expect(page.locator(".metrics > div")).to_have_text(
        ["Episodes10", "Steps10", "Labelled steps100.0%", "Succeeded4", "Outcome unknown6"]
    )


def test_a_wrong_gripper_or_stack_is_a_disagreement_however_near_the_arm_is(
    show, tmp_path, scripted
):
    rows = [f"a,{t},{250.5 * t},{t % 2}.5,main > left" for t in range(4)]
    (tmp_path / "log.csv").write_text("\n".join(["episode,x,action.arm,action.grip,stack", *rows]))
    data = thinkaloud.import_data(tmp_path / "log.csv", tmp_path / "data").path
    errors, calls = [(5, 0.01), (5, -1), (300, 0.1), (0, 0)], ["left", "left", "left", "other"]
    run = scripted(data, lambda it, t: Step(it.actions[t] + errors[t], None, f"main > {calls[t]}"))
    page = show(run, data=data)
    for on_action, on_stack in [
        ("= near enough", "= same calls"),
        ("≠ grip off by 1", "= same calls"),
        ("≠ arm off by 300, and 1 more", "= same calls"),
        ("= same action", "≠ other calls"),
    ]:
        expect(page.locator("#action-verdict")).to_have_text(on_action)
        expect(page.locator("#verdict")).to_have_text(on_stack)
        page.keyboard.press("ArrowRight")


def test_an_episode_that_is_cut_isnt_said_to_agree(show, tmp_path, scripted, monkeypatch):
    monkeypatch.setattr(episode_view, "MOST_STEPS", 3)
    episodes = [Episode({"light": np.zeros(n, int)}, np.arange(n) // 3) for n in (3, 4)]
    data = thinkaloud.write_dataset(tmp_path / "data", episodes, LIGHTS).path
    page = show(scripted(data, lambda episode, t: Step("stop", None, None)), data=data)
    expect(page.locator("#list [aria-hidden]")).to_have_text(["=", "○"])


def test_cameras_of_every_kind_move_with_their_subtasks(show, tmp_path):
    colours = np.array([[200, 40, 0], [0, 40, 200]], np.uint8)
    frames = np.broadcast_to(colours[:, None, None], (2, 32, 32, 3))
    cameras = {
        "rgba": np.concatenate([frames, np.full((2, 32, 32, 1), 255, np.uint8)], axis=3),
        "night": frames // 4,
        "floats": frames / 255,
        "pair": np.stack([frames[::-1], frames], axis=1),
    }
    episode = {"observations": cameras, "actions": [0.5, 1.5], "thoughts": ["reach", "grasp"]}
    page = show(thinkaloud.from_arrays([episode], tmp_path / "data").path)
    titles = ["rgba", "night, 5x brighter", "floats", "pair, frame 1 of 2", "pair, frame 2 of 2"]
    expect(page.locator("#world text")).to_have_text(titles)
    for subtask, (now, other) in [("reach", colours), ("grasp", colours[::-1])]:
        page.locator("[aria-label=Thoughts] .span", has_text=subtask).click()
        expect(page.locator("#reasoning")).to_have_text(subtask)
        links = (each.get_attribute("href") for each in page.locator("#world image").all())
        images = (Image.open(io.BytesIO(base64.b64decode(it.split(",")[1]))) for it in links)
        drawn = [image.convert("RGB").getpixel((9, 9)) for image in images]
        assert np.allclose(drawn, [now, now // 4 * 5, now, other, now], atol=3)


def test_the_report_has_evals_figures_and_compares_runs(show, plant, operators):
    page = show(*operators, data=plant, episodes=2)
    expect(page.locator("#action-values dd.recorded")).to_have_text("0")
    expect(page.locator("#action-values polyline")).to_have_count(2)
    expect(page.locator("#advice p")).to_have_text(["open the café", "main > left"])
    page.locator("#tab-report").click()
    scores = [thinkaloud.evaluate(run, data=plant) for run in operators]
    for card, score in zip(page.locator(".summaries .card").all(), scores, strict=True):
        names, values = (card.locator(each).all_text_contents() for each in ("dt", "dd b"))
        assert len(names) == len(score.measures)
        assert all(f"{name}: {it}" in str(score) for name, it in zip(names, values, strict=True))
    ahead = 100 * (scores[1].success - scores[0].success)
    expect(page.locator(".paired")).to_contain_text(
        f"bc minus tcVariance explained, in points{ahead:+.1f}"
    )
    expect(page.locator(".settings tr", has_text="seed")).to_have_text("seed1234512345")

    chart = page.locator(".chart", has_text="train loss")
    page.locator("#clock-choice").select_option("update")
    chart.locator("> svg").hover(position={"x": 250, "y": 50})
    expect(chart.locator(".readout span")).to_have_text(["tc", "bc"])
    expect(chart.locator(".readout small")).to_have_text(["update 4", "update 2"])


def test_a_setting_that_only_one_run_has_differs(show, thinker, programmer):
    page = show(thinker, programmer, episodes=2, place="#view=report")
    alone = page.locator(".settings tbody tr", has=page.locator("td", has_text="\N{EN DASH}"))
    assert 0 < alone.count() == alone.and_(page.locator(".differs")).count()
    expect(page.locator(".paired")).to_have_count(0)  # they played different tasks


def test_all_episodes_are_scored_and_the_sample_is_named(show, tmp_path, scripted):
    """13 of 16 is 81.25%, which JavaScript and Python round differently."""
    right = Episode({"light": np.zeros(4, int)}, np.zeros(4, int), outcome=Outcome.SUCCESS)
    wrong = replace(right, actions=np.ones(4, int), outcome=Outcome.FAILURE)
    quarter = replace(right, actions=np.array([0, 1, 1, 0]))
    episodes = [wrong, quarter, quarter, wrong, *[right] * 12]
    data = thinkaloud.write_dataset(tmp_path / "data", episodes, LIGHTS).path
    run = scripted(data, lambda episode, t: Step("stop", None, None))
    page = show(run, data=data, episodes=1)
    expect(page.locator(".metrics b").first).to_have_text("81.2%")
    expect(page.locator("#report")).to_contain_text("On all 16 episodes of data")
    expect(page.locator("#source-notices")).to_contain_text("1 of the 2 that failed")

    page = show(run, data=data, place="#episode=1")
    expect(page.locator("#facts .badge")).to_have_text("Agent: 50.0% of actions matched")
    expect(page.locator("#facts")).to_contain_text("recorded outcome: success")
    expect(page.locator("#player .success, #list .success")).to_have_count(0)
    expect(page.locator('[aria-label="Recorded actions"] .disagreement')).to_have_count(1)
    page.locator("#disagreement").click()
    expect(page.locator("#clock")).to_have_text("step 1 / 3")
    expect(page.locator("#decision h2")).to_contain_text("≠ another action")


def test_inferred_labels_and_unfamiliar_inputs_are_marked(
    show, tmp_path, scripted, cook, kitchen_spaces
):
    origins = np.array([Origin.TEACHER, Origin.INFERRED], np.uint8)
    usual = cook("tea", ["boil", "pour"], origins=origins, notes={"confidence": np.array([1, 0.7])})
    hot = replace(usual, observations={**usual.observations, "heat": np.float32([20.5, 9e4, 0])})
    known = thinkaloud.write_dataset(tmp_path / "known", [usual] * 30, kitchen_spaces).path
    data = thinkaloud.write_dataset(tmp_path / "data", [hot], kitchen_spaces).path
    page = show(scripted(known, lambda episode, t: Step("wait", "pour", None)), data=data)
    expect(page.locator("#verdict")).to_have_text("≠ another thought")
    expect(page.locator("#notes")).to_be_empty()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#verdict")).to_have_text("inferred: 70% sure")
    expect(page.locator("#mark")).to_be_empty()
    expect(page.locator("#notes")).to_have_text("unfamiliar: heat")
    expect(page.locator(".metrics > div", has_text="Reasoning matched").locator("b")).to_have_text(
        "0.0%"
    )


def test_given_refused_and_blocked_steps_are_marked(show, tmp_path, cook, kitchen_spaces):
    said = {"given": "fetch water", "refused": "don't boil", "blocked": "pour"}
    notes = {
        name: np.where(np.arange(3) == at, text, None)
        for at, (name, text) in enumerate(said.items())
    }
    episode = cook("tea", ["fill", "boil", "boil"], notes=notes)
    page = show(thinkaloud.write_dataset(tmp_path / "data", [episode], kitchen_spaces).path)
    for name, text in said.items():
        page.locator(f"[aria-label=Marks] .{name}").click()
        expect(page.locator("#reasoning-panel .badge")).to_have_text(f"{name}: {text}")


def test_a_chat_with_tool_calls_reads_as_a_transcript(show, tmp_path, scripted):
    fields = tuple(
        Field(name, Kind.TEXT, dtype="object", path=(name,)) for name in ("rules", "heard")
    )
    spaces = Spaces(fields, Field("action", Kind.TEXT, dtype="object"))
    heard = ["My order is A48113", '{"items": [' + '"tea", ' * 100 + '"saffron"]}', "Thanks"]
    seen = spaces.encode([{"rules": "Be kind. " * 99, "heard": text} for text in heard])
    recorded, own = (
        [ToolCall("find", {"id": it, "all": True}).text, "Done."] for it in ("A48113", "A1")
    )
    episode = Episode(seen, np.array(recorded, object), outcome=Outcome.SUCCESS)
    data = thinkaloud.write_dataset(tmp_path / "data", [episode], spaces).path
    page = show(scripted(data, lambda episode, t: Step(own[t], None, None)), data=data)
    turns = page.locator("#turns > li")
    expect(page.locator("h1")).to_have_text("My order is A48113")
    expect(turns.locator(".read p")).to_have_text(heard)
    expect(turns.locator(".badge")).to_have_text(["≠ other arguments", "= same action"])
    expect(turns.locator(".differs")).to_have_text(['id"A1"', 'id"A48113"'])
    expect(turns.last).to_contain_text("The recording's end: Success")
    expect(turns.locator(".folded")).to_have_count(1)
    page.locator("#search").fill("saffron")
    expect(turns.nth(1)).to_have_attribute("aria-current", "true")
    expect(turns.locator(".folded")).to_have_count(0)
    scores = page.locator(".metrics > div", has_text="Right tool").locator("b")
    expect(scores).to_have_text(["100.0%", "0.0%"])
