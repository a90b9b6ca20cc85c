import io
import json
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import thinkaloud
from thinkaloud import UserError

TOP, WRIST = "observation.images.top", "observation.images.wrist"
LENGTHS = (3, 4, 2)
EPISODES = np.repeat(range(3), LENGTHS)
STEPS = np.concatenate([range(length) for length in LENGTHS])
TIMES = (STEPS / 30).astype(np.float32)
FRAMES = [[0, 1, 2], [3, 4, 5, 6], [7, 8]]


def save(name, table):
    path = Path("robot", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.table(table), path)
    else:
        path.write_text("\n".join(map(json.dumps, table)))


def steps(**others):
    columns = {
        "observation.state": np.arange(18.0).reshape(9, 2).tolist(),
        "action": np.arange(18.0).reshape(9, 2).tolist(),
        "timestamp": TIMES,
        "frame_index": STEPS,
        "episode_index": EPISODES,
        "index": np.arange(9),
        "task_index": EPISODES % 2,
        "next.reward": [[0.5]] * 9,
        "next.done": STEPS == 3,
        "action_is_pad": [[False, False]] * 9,
        "leader.effort": STEPS / 7,
    }
    return pa.table(columns | others)


def format_3(features, **columns):
    chunk = "chunk-{chunk_index:03d}/file-{file_index:03d}"
    info = {"data_path": f"data/{chunk}.parquet", "video_path": f"videos/{{video_key}}/{chunk}.mp4"}
    features = {name: {"dtype": dtype} for name, dtype in features.items()}
    save("meta/info.json", [{"codebase_version": "v3.0", "features": features, **info}])
    save("meta/tasks.parquet", {"task_index": [0, 1], "__index_level_0__": ["push", "pull"]})
    episodes = {
        "episode_index": [0, 1, 2],
        "data/chunk_index": [0] * 3,
        "data/file_index": [0, 1, 1],
    }
    # One camera's file is full sooner. The other's has frames of no episode, and is out of order.
    for camera, files, starts in ((TOP, [0, 0, 1], [0, 3, 0]), (WRIST, [0, 0, 0], [8, 1, 5])):
        episodes[f"videos/{camera}/chunk_index"] = [0] * 3
        episodes[f"videos/{camera}/file_index"] = files
        episodes[f"videos/{camera}/from_timestamp"] = np.divide(starts, 30)
        episodes[f"videos/{camera}/to_timestamp"] = np.add(starts, LENGTHS) / 30
    save("meta/episodes/chunk-000/file-000.parquet", episodes)
    save("data/chunk-000/file-000.parquet", steps(**columns)[:3])
    save("data/chunk-000/file-001.parquet", steps(**columns)[3:])


def episodes(**options):
    thinkaloud.import_data("robot", "data", **options)
    return list(thinkaloud.open_dataset("data"))


@pytest.mark.parametrize("codec", ["libx264", "libsvtav1"])
def test_format_3_finds_each_episode_in_videos_that_hold_many(codec, film, filmed):
    format_3({TOP: "video", WRIST: "video"})
    for camera, file, numbers in (
        (TOP, 0, range(7)),
        (TOP, 1, [7, 8]),
        (WRIST, 0, [20, 3, 4, 5, 6, 7, 8, 20, 0, 1, 2]),
    ):
        film(f"robot/videos/{camera}/chunk-000/file-00{file}.mp4", numbers, 30, codec, (64, 64))
    first, second, _ = episodes()
    assert filmed("data", TOP) == filmed("data", WRIST) == FRAMES
    assert set(first.observations) == {"observation.state", "task", TOP, WRIST}
    assert second.observations["task"].tolist() == ["pull"] * 4
    assert (second.actions[0].tolist(), second.total_reward) == ([6, 7], 2)
    assert thinkaloud.open_dataset("data").spaces.observation[1].kind == "text"


def test_format_2_has_files_for_each_episode(film, filmed):
    name = "chunk-{episode_chunk:03d}/%sepisode_{episode_index:06d}"
    paths = {
        "data_path": f"data/{name % ''}.parquet",
        "video_path": f"videos/{name % '{video_key}/'}.mp4",
    }
    info = {"codebase_version": "v2.1", "chunks_size": 2, "features": {TOP: {"dtype": "video"}}}
    save("meta/info.json", [info | paths])
    save("meta/tasks.jsonl", [{"task_index": n, "task": f"push {n}"} for n in (1, 0)])
    save("meta/episodes.jsonl", [{"episode_index": n} for n in range(3)])
    for n, numbers in enumerate(FRAMES):
        keys = {"episode_chunk": n // 2, "episode_index": n, "video_key": TOP}
        save(paths["data_path"].format(**keys), steps().take(numbers))
        film("robot/" + paths["video_path"].format(**keys), numbers, 30)
    first, *_ = episodes(kinds={"leader.effort": "number"})
    assert filmed("data", TOP) == FRAMES
    assert set(first.observations) == {"observation.state", "leader.effort", "task", TOP}
    assert first.observations["task"][0] == "push 0"


def test_images_are_read_from_the_table(filmed):
    def png(number):
        Image.new("RGB", (16, 16), (8 * number,) * 3).save(file := io.BytesIO(), "PNG")
        return {"bytes": file.getvalue(), "path": f"frame-{number}.png"}

    format_3({TOP: "image"}, **{TOP: list(map(png, range(9)))})
    assert set(episodes()[0].observations) == {"observation.state", "task", TOP}
    assert filmed("data", TOP) == FRAMES


def test_indexed_subtasks_are_thoughts():
    format_3({}, subtask_index=[0, 0, 1, -1, 1, 1, 0, -1, -1])
    save("meta/subtasks.parquet", {"subtask_index": [1, 0], "subtask": ["grasp", "reach"]})
    first, second, third = episodes()
    assert first.thoughts.tolist() == ["reach", "reach", "grasp"]
    assert (second.thoughts.tolist(), third.thoughts) == ([None, "grasp", "grasp", "reach"], None)
    assert "subtask_index" not in first.observations


def test_a_persistent_subtask_holds_from_its_time_until_the_next():
    def said(style, content, step):
        return {
            "style": style,
            "content": content,
            "timestamp": TIMES[3 + step],
            "tool_calls": None,
        }

    notes = [said("subtask", "grasp", 3), said("plan", "all", 2), said("subtask", "reach", 1)]
    events = [[{"style": "vqa", "content": "what?"}]] * 9
    format_3({}, language_persistent=[[]] * 3 + [notes] * 4 + [None] * 2, language_events=events)
    first, second, third = episodes()
    assert second.thoughts.tolist() == [None, "reach", "reach", "grasp"]
    assert first.thoughts is third.thoughts is None


def test_a_faulty_file_is_named_and_a_dropped_camera_stays_unopened(film):
    def refused(message):
        with pytest.raises(UserError, match=message):
            episodes()
        assert not Path("data").exists()

    format_3({TOP: "video"})
    refused(f"There is no file .*file-000.mp4.*--drop {TOP}")
    film(video := Path(f"robot/videos/{TOP}/chunk-000/file-000.mp4"), range(6), 30)
    refused("episode 1: .*file-000.mp4 has 3 frames for 4 rows")
    video.write_text(pointer := "version https://git-lfs.github.com/spec/v1\n")
    refused("file-000.mp4 is only a Git LFS pointer")
    thinkaloud.import_data("robot", "blind", drop=[TOP])
    (table := Path("robot/data/chunk-000/file-001.parquet")).write_text(pointer)
    refused("file-001.parquet is only a Git LFS pointer")
    table.unlink()
    refused("There is no file .*file-001.parquet")
    format_3({}, task_index=[5] * 9)
    refused("has the task_index 5, which meta/tasks doesn't list")
    save("meta/info.json", [{"codebase_version": "v4.0"}])
    refused("format v4.0")
    save("meta/info.json", [{}])
    refused("info.json isn't as LeRobot writes it")


def test_a_real_dataset_whose_clock_starts_a_frame_late(outside):
    root, camera = outside / "lerobot/v2-pick-and-place", "observation.images.ego_view"
    with pytest.raises(UserError, match=r"--drop observation\.images\.egoview"):
        thinkaloud.import_data(root, "data")
    thinkaloud.import_data(root, "data", drop=["observation.images.egoview"])
    dataset = thinkaloud.open_dataset("data")
    *_, last = dataset
    assert list(map(len, dataset)) == [416, 470, 470, 412, 328]
    assert set(last.observations) == {"observation.state", "task", camera}
    assert last.observations["task"][0].startswith("pick the cupcake")
    with av.open(root / f"videos/chunk-000/{camera}/episode_000004.mp4") as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert np.array_equal(dataset.spaces.observation[-1].encode(frames), last.observations[camera])
