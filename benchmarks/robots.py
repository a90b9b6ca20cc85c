"""Import, training and `step` on small and large recordings of a robot, with and without cameras.

    python benchmarks/robots.py

Each recording is a LeRobot folder of format 3: 14 joints at 30 Hz in episodes of 10 seconds, and
videos of 640x480 in H.264 with five episodes each. One episode in five has subtasks. Commands are
processes of their own, and their times are processor time, with starting Python.
"""

import json
import time
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from importing import write_apart, write_video
from timing import Cost, command

RECORDINGS = (5, 0), (500, 0), (5, 3), (15, 3)  # episodes, cameras
STEPS, RATE, JOINTS, PER_VIDEO, UPDATES = 300, 30, 14, 5, 10
SUBTASKS = "reach", "grasp", "carry", "release"


def write_recording(folder: Path, episodes: int, cameras: int, video: Path) -> None:
    """The joints go from pose to pose, one for each subtask."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    def save(name: str, columns: dict) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), folder / name)

    def vectors(values: np.ndarray) -> pa.Array:
        return pa.FixedSizeListArray.from_arrays(values.astype(np.float32).ravel(), JOINTS)

    random, count = np.random.default_rng(0), len(SUBTASKS)
    numbers, steps = np.divmod(np.arange(episodes * STEPS), STEPS)
    progress = count * (steps / STEPS) ** random.uniform(0.7, 1.4, episodes)[numbers]
    subtasks, share = progress.astype(int), progress[:, None] % 1
    poses = random.normal(
        random.normal(size=(count + 1, JOINTS)), 0.3, (episodes, count + 1, JOINTS)
    )
    joints = (1 - share) * poses[numbers, subtasks] + share * poses[numbers, subtasks + 1]
    columns = {
        "observation.state": vectors(random.normal(joints, 0.01)),
        "action": vectors(joints),
        "timestamp": (steps / RATE).astype(np.float32),
        "frame_index": steps,
        "episode_index": numbers,
        "task_index": 0 * steps,
        "subtask_index": np.where(numbers % 5, -1, subtasks),
    }
    save("data/file-000.parquet", columns)
    save("meta/tasks.parquet", {"task_index": [0], "task": ["put the cup on the shelf"]})
    save("meta/subtasks.parquet", {"subtask_index": range(count), "subtask": SUBTASKS})

    names, listed = camera_names(cameras), {"episode_index": range(episodes)}
    files, places = np.divmod(np.arange(episodes), PER_VIDEO)
    for name in names:
        for file in set(files):
            (folder / f"{name}-{file}.mp4").hardlink_to(video)
        listed[f"videos/{name}/file_index"] = files
        listed[f"videos/{name}/from_timestamp"] = places * STEPS / RATE
        listed[f"videos/{name}/to_timestamp"] = (places + 1) * STEPS / RATE
    save("meta/episodes/file-000.parquet", listed)
    info = {
        "codebase_version": "v3.0",
        "data_path": "data/file-000.parquet",
        "video_path": "{video_key}-{file_index}.mp4",
        "features": {name: {"dtype": "video"} for name in names},
    }
    (folder / "meta/info.json").write_text(json.dumps(info))


def camera_names(count: int) -> list[str]:
    return [f"observation.images.{name}" for name in ("top", "left", "right")[:count]]


def step_milliseconds(run: Path, data: Path, cameras: int) -> tuple[float, float]:
    """The mean and the 99th percentile over an episode, given frames as a camera gives them."""
    import numpy as np

    import thinkaloud

    agent, episode = thinkaloud.load(run), next(iter(thinkaloud.open_dataset(data)))
    frame = np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8)
    times, frames = [], dict.fromkeys(camera_names(cameras), frame)
    for step in range(len(episode)):
        observation = {name: each[step] for name, each in episode.observations.items()} | frames
        started = time.process_time()
        agent.step(observation)
        times.append(1000 * (time.process_time() - started))
    return fmean(times[1:]), np.quantile(times[1:], 0.99)


def shown(cost: Cost) -> str:
    return str(cost._replace(seconds=cost.core_seconds))


def main(scratch: Path) -> None:
    write_apart(write_video, scratch, PER_VIDEO * STEPS)
    rows = {}
    for episodes, cameras in RECORDINGS:
        (folder := scratch / f"{episodes}-{cameras}").mkdir()
        robot, data, run = (folder / name for name in ("robot", "data", "run"))
        write = partial(write_recording, cameras=cameras, video=scratch / "run.mp4")
        write_apart(write, robot, episodes)
        costs = (
            command("import", robot, "--out", data),
            command("train", data, "--out", run, "--updates", UPDATES, "--set", "validations=0"),
            command("label", run, data, "--out", folder / "labelled"),
        )
        rows[episodes, cameras] = run, data, " | ".join(map(shown, costs))
    # Last, since loading an agent here would count towards the commands' memory.
    trained = f"`train`, {UPDATES} updates"
    print(f"| Steps | Cameras | `import` | {trained} | `label` | `step`, ms: mean, 99% |")
    print("|---" * 6 + "|")
    for (episodes, cameras), (run, data, costs) in rows.items():
        mean, slow = step_milliseconds(run, data, cameras)
        print(f"| {episodes * STEPS:,} | {cameras} | {costs} | {mean:.1f}, {slow:.1f} |")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
