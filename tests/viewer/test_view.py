"""The `view` command: its files, its samples and its refusals."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageSequence

import thinkaloud
from thinkaloud import Origin, Outcome, UserError
from thinkaloud.cli import main
from thinkaloud.data import dataset as datasets
from thinkaloud.viewer import gif, outputs, sampling
from thinkaloud.viewer.options import ViewOptions
from thinkaloud.viewer.sources import open_source


def test_the_command_writes_a_page_and_replaces_its_own(kitchen, tmp_path, capsys):
    out = tmp_path / "new" / "page.html"
    for episodes in (3, 2):
        main(["view", str(kitchen), "--out", str(out), "--episodes", str(episodes), "--json"])
        result = json.loads(capsys.readouterr().out)
        assert (result["episodes"], result["bytes"]) == (episodes, out.stat().st_size)
    assert (
        "A sample of 2 of the 3 episodes is shown, with 1 of the 1 that failed."
        in out.read_text("utf-8")
    )


@pytest.mark.parametrize(("option", "name"), [("out", "notes.html"), ("gif", "cat.gif")])
def test_other_files_are_never_overwritten(kitchen, tmp_path, option, name):
    (tmp_path / name).write_text("<!doctype html> mine")
    with pytest.raises(UserError, match="the viewer didn't write it"):
        thinkaloud.view(kitchen, **{option: tmp_path / name})
    assert (tmp_path / name).read_text() == "<!doctype html> mine"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"episodes": 0}, "above 0"),
        ({"out": "."}, "is a folder"),
        ({"out": "agent.gif"}, "--gif agent.gif"),
        ({"gif": "agent.png"}, ".gif file"),
        ({"gif": "agent.gif", "gif_episode": 3}, "episodes 0 to 2"),
        ({"task": "babyai:GoToLocal"}, "doesn't fit"),
    ],
)
def test_bad_options_are_refused_and_write_nothing(
    kitchen, tmp_path, monkeypatch, options, message
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        thinkaloud.view(kitchen, **options)
    assert not list(tmp_path.iterdir())


def test_a_source_must_be_a_run_or_a_dataset(tmp_path):
    with pytest.raises(UserError, match="Nor is it a dataset"):
        thinkaloud.view(tmp_path, out=tmp_path / "page.html")
    with pytest.raises(UserError, match="Name a run or a dataset"):
        thinkaloud.view(out=tmp_path / "page.html")


def test_a_page_takes_under_50_kb_for_each_boss_level_and_names_no_path(record, tmp_path):
    data = record("babyai:BossLevel")
    result = thinkaloud.view(data, out=tmp_path / "page.html")
    assert (result.episodes, result.notices) == (6, [])
    assert result.bytes < 6 * 50_000
    assert str(data.parent) not in (tmp_path / "page.html").read_text("utf-8")


def test_a_page_that_fills_up_says_so(kitchen, tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "MOST_BYTES", 10)
    result = thinkaloud.view(kitchen, out=tmp_path / "page.html")
    assert result.episodes == 1
    assert "only the first 1" in result.notices[0]


def test_a_sample_reads_few_shards_and_keeps_rare_episodes(
    tmp_path, monkeypatch, kitchen_spaces, cook
):
    episodes = [replace(cook("tea", [None]), id=str(number)) for number in range(400)]
    episodes[7] = replace(cook("tea", ["boil"]), id="7")
    episodes[391] = replace(episodes[391], outcome=Outcome.FAILURE)
    monkeypatch.setattr(datasets, "SHARD_EPISODES", 10)
    dataset = thinkaloud.write_dataset(tmp_path / "data", episodes, kitchen_spaces)
    picked = sampling.sample(dataset, 50, seed=0)
    assert len(picked) == 50
    assert {7, 391} <= set(picked)
    assert all(episode.id == str(number) for number, episode in picked.items())
    assert len({number // 10 for number in picked}) <= sampling.MOST_SHARDS
    assert list(picked) == list(sampling.sample(dataset, 50, seed=0))
    assert list(picked) != list(sampling.sample(dataset, 50, seed=1))


def test_a_sample_keeps_the_few_labels_that_werent_inferred(tmp_path, kitchen_spaces, cook):
    episodes = [cook("tea", ["boil"], origins=np.uint8([Origin.INFERRED]))] * 100
    episodes[41] = cook("tea", ["boil"], notes={"confidence": np.ones(1)})
    dataset = thinkaloud.write_dataset(tmp_path / "data", episodes, kitchen_spaces)
    (view,) = open_source(dataset.path, "data", ViewOptions(episodes=1)).episodes
    assert (view.number, view.steps[0].notes) == (41, {})


def frames_of(path):
    with Image.open(path) as image:
        frames = ImageSequence.Iterator(image)
        return [(np.array(frame.convert("RGB")), frame.info["duration"]) for frame in frames]


def test_a_gif_has_a_frame_for_each_step_and_lingers_on_new_thoughts(kitchen, tmp_path):
    for dark in (False, True):  # the second replaces the first
        result = thinkaloud.view(kitchen, gif=tmp_path / "soup.gif", dark=dark)
        frames = frames_of(result.gif)
        assert frames[0][0][0, 0].tolist() == ([0x1A, 0x1D, 0x24] if dark else [255, 255, 255])
    assert [path.name for path in tmp_path.iterdir()] == ["soup.gif"]
    lingering = [step for step, (_, duration) in enumerate(frames) if duration > gif.READING_MS]
    assert lingering == [0, 3, 5, 7, 12]
    thoughts = [pixels[100:240, gif.LEFT :] for pixels, _ in frames]
    changes = [t for t in range(1, 13) if not np.array_equal(thoughts[t], thoughts[t - 1])]
    assert changes == [3, 5, 7]


def test_a_gif_of_a_run_is_cut_short_with_a_notice(thinker, tmp_path, monkeypatch):
    for module in (gif, outputs):
        monkeypatch.setattr(module, "MOST_FRAMES", 2)
    result = thinkaloud.view(thinker, gif=tmp_path / "agent.gif")
    assert len(frames_of(result.gif)) == 2
    assert result.notices == ["The GIF shows only the first 2 steps."]


def test_a_gif_doesnt_give_the_agent_a_recordings_success(thinker, local_data, tmp_path):
    def ends_in_green(source, **options):
        written = thinkaloud.view(source, gif=tmp_path / "a.gif", **options)
        last = frames_of(written.gif)[-1][0][:, gif.LEFT :]
        return (last == list(bytes.fromhex(gif.LIGHT["good"][1:]))).all(axis=2).any()

    assert ends_in_green(local_data)
    assert not ends_in_green(thinker, data=local_data)


def test_a_gifs_white_ground_isnt_taken_for_a_near_blend():
    sample = Image.fromarray(np.array([[[255, 255, 255], [248, 252, 250]]], np.uint8))
    palette = gif._palette(sample, {"card": "#ffffff"})
    frame = sample.quantize(palette=palette, dither=Image.Dither.NONE)
    assert frame.convert("RGB").getpixel((0, 0)) == (255, 255, 255)
