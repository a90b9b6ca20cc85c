import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import thinkaloud
from thinkaloud import UserError
from thinkaloud.data.translation import Translation

TABLE = "episode,action\na,0\na,1\na,0\nb,1\nb,0\n"
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 858310\n"


def timed(*times):
    rows = zip(TABLE.splitlines(), ("time", *times), strict=True)
    return "".join(f"{row},{time}\n" for row, time in rows)


def picture(path, number, size=(32, 48)):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.full(size, 8 * number, np.uint8)).save(path)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("run.mp4", "libx264"),
        ("run.mkv", "libx264"),
        ("run.avi", "libx264"),
        ("run.avi", "mpeg4"),
        ("10:30 run.webm", "libvpx-vp9"),
    ],
)
def test_one_video_goes_through_the_episodes(name, codec, film, filmed, imported):
    numbers = [[1] * 8 + [2] * 8 + [3] * 8, [4, 5]]  # still frames are stored out of order
    film(Path(name).absolute(), numbers[0] + numbers[1], codec=codec)
    rows = (f"{at},{t},0\n" for at, each in enumerate(numbers) for t in range(len(each)))
    dataset = imported("episode,time,action\n" + "".join(rows), cameras={"front": name})
    assert filmed(dataset.path, "front") == numbers


@pytest.mark.parametrize("start", [0, 1.7e9])
def test_a_row_has_the_frame_on_the_screen_at_its_time(start, film, filmed, imported):
    film("run.mp4", range(20))
    table = timed(*(start + time for time in (0, 0.05, 0.2999, 1.06, 1.9)))
    dataset = imported(table, cameras={"front": "run.mp4"})
    assert filmed(dataset.path, "front") == [[0, 0, 3], [10, 19]]


def test_each_episode_has_its_video_or_pictures_in_the_order_of_its_steps(film, filmed, imported):
    film("runs/a.MP4", [1, 2, 3])
    film("runs/a/wrist.mp4", [11, 12, 13])
    for name, number in (
        ("9", 4),
        ("10", 5),
        (".hidden", 0),
        ("wrist/1.25", 14),
        ("wrist/1.5", 15),
    ):
        picture(f"runs/b/{name}.png", number)
    table = "episode,step,action\na,2,0\nb,1,0\na,0,1\nb,0,1\na,1,0\n"
    dataset = imported(table, cameras={"front": "runs", "wrist": "runs"})
    assert filmed(dataset.path, "front") == [[1, 2, 3], [4, 5]]
    assert filmed(dataset.path, "wrist") == [[11, 12, 13], [14, 15]]


def test_pictures_are_named_by_a_column_or_pair_off_with_the_rows(filmed, imported):
    for number in range(3):
        picture(f"log/frames/{number}.jpg", number)
    table = "episode,seen,action\na,frames/2.jpg,0\na,frames\\0.jpg,1\nb,frames/2.jpg,1\n"
    dataset = imported(
        table, "log/steps.csv", cameras={"all": "log/frames"}, rename={"seen": "eye"}
    )
    assert filmed(dataset.path, "eye") == [[2, 0], [2]]
    assert filmed(dataset.path, "all") == [[0, 1], [2]]


@pytest.mark.parametrize(
    ("table", "frames", "message"),
    [
        (TABLE, 4, "run.mp4 has 4 frames for 5 rows"),
        (TABLE, 6, "run.mp4 has 6 frames for 5 rows"),
        (timed(0, 0.1, 0.2, 0.3, 0.4), 4, "run.mp4 has 4 frames for 5 rows, and none at 0.4"),
        (timed(0, 0.01, 0.02, 0.03, 0.04), 6, "another speed"),
        (timed(0, 0.1, 0.2, 0, 0.1), 9, "times must follow one another"),
        (timed(5, 6, 7, 0, 1), 5, "rows must follow one another"),
        ("episode,action\na,0\nb,1\na,0\n", 3, "rows must follow one another"),
    ],
)
def test_a_video_that_cant_be_lined_up_is_refused(table, frames, message, film, refused):
    film("run.mp4", range(frames))
    assert message in refused(table, cameras={"front": "run.mp4"})


def test_a_faulty_recording_is_named(film, refused, monkeypatch):
    def message(path):
        return refused(TABLE, cameras={"front": path})

    assert "no video or folder run.mp4" in message("run.mp4")
    Path("run.mp4").write_text(POINTER)
    assert "run.mp4 is only a Git LFS pointer" in message("run.mp4")
    film("run.mp4", range(5))
    Path("cut.mp4").write_bytes(Path("run.mp4").read_bytes()[:900])
    assert "cut.mp4 can't be read as video" in message("cut.mp4")
    film("depth.mkv", range(5), codec="ffv1", pixels="gray12le")
    assert "depth.mkv is a depth map" in message("depth.mkv")
    film("runs/a.mp4", range(3))
    assert "runs has neither a video such as b.mp4" in message("runs")
    picture("runs/b/0.png", 0)
    assert "b has 1 pictures for 2 rows" in message("runs")
    Path("runs/b/1.png").write_text("not a picture")
    assert "1.png can't be read as a picture" in message("runs")
    Image.fromarray(np.full((32, 48), 900, np.uint16)).save("runs/b/1.png")
    assert "1.png is a depth map" in message("runs")
    picture("runs/b/1.png", 0, (48, 48))
    assert "episode b: front has shape (48, 48, 3)" in message("runs")
    monkeypatch.setitem(sys.modules, "av", None)
    assert 'pip install "thinkaloud[video]"' in message("run.mp4")


def test_an_agent_shrinks_the_cameras_own_frames_as_the_import_did(imported):
    raw = np.random.default_rng(0).integers(256, size=(5, 240, 320, 3), dtype=np.uint8)
    Path("frames").mkdir()
    for number, frame in enumerate(raw):
        Image.fromarray(frame).save(f"frames/{number}.bmp")
    assert imported(TABLE, cameras={"eye": "frames"}).spaces.observation[0].shape == (96, 128, 3)
    dataset = imported(TABLE, cameras={"eye": "frames"}, image_size=24)
    stored, spaces = next(iter(dataset)).observations["eye"], dataset.spaces
    assert np.abs(stored[0] - raw[0].reshape(24, 10, 32, 10, 3).mean((1, 3))).max() <= 1
    for frame in (raw[0], raw[0] / 255, np.moveaxis(raw[0], 2, 0) / 255, stored[0]):
        assert np.array_equal(spaces.encode([{"eye": frame}])["eye"], stored[:1])
    full = replace(spaces, observation=(replace(spaces.observation[0], shape=raw.shape[1:]),))
    assert np.array_equal(Translation(full, spaces).observations({"eye": raw[:3]})["eye"], stored)

    thinkaloud.train(dataset.path, "run", method="bc", updates=1)
    agent = thinkaloud.load("run")
    own = agent.step({"eye": raw[0]}).probabilities
    agent.reset()
    assert np.array_equal(agent.step({"eye": stored[0]}).probabilities, own)
    with pytest.raises(UserError, match=r"has shape \(240, 240, 3\)"):
        agent.step({"eye": raw[0, :, :240]})
