"""Time and peak memory of `thinkaloud import`, at two sizes of each kind of table.

    python benchmarks/importing.py [ROWS]

Each import is a process of its own, so its time includes starting Python. The baseline is a
process that only parses the CSV file, with PyArrow on one thread, and holds all of it. The video
has a frame of 640x480 for each row, in H.264.
"""

import shutil
import sys
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import command, python

EPISODE_STEPS = 50
CASES = {
    "CSV": "steps.csv",
    "CSV, interleaved episodes": "interleaved.csv",
    "JSON Lines": "steps.jsonl",
    "Parquet": "steps.parquet",
}
BASELINE = (
    "import sys, pyarrow.csv as csv; csv.read_csv(sys.argv[1], csv.ReadOptions(use_threads=False))"
)


def write_tables(folder: Path, rows: int) -> None:
    """Ten columns: four numbers, a category, and the roles. There are 1,000 distinct thoughts."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv, parquet

    random = np.random.default_rng(0)

    def drawn(values: list[str]) -> pa.Array:
        return pa.array(values).take(random.integers(len(values), size=rows))

    episodes, steps = np.divmod(np.arange(rows), EPISODE_STEPS)
    table = pa.table(
        {
            "episode": episodes,
            "step": steps,
            **{name: random.normal(size=rows).round(4) for name in ("x", "y", "dx", "dy")},
            "light": drawn(["red", "amber", "green"]),
            "action": drawn(["left", "right", "ahead", "wait"]),
            "reward": random.integers(2, size=rows),
            "thought": drawn([f"head for shelf {number}" for number in range(1000)]),
        }
    )
    csv.write_csv(table, folder / CASES["CSV"])
    csv.write_csv(table.sort_by("step"), folder / CASES["CSV, interleaved episodes"])
    parquet.write_table(table, folder / CASES["Parquet"])
    template = ", ".join(
        f'"{field.name}": ' + ('"%s"' if field.type == pa.string() else "%s")
        for field in table.schema
    )
    with (folder / CASES["JSON Lines"]).open("w", encoding="utf-8") as file:
        for batch in table.to_batches(65536):
            cells = (pc.cast(column, pa.string()).to_pylist() for column in batch.columns)
            file.writelines(f"{{{template % row}}}\n" for row in zip(*cells, strict=True))


def write_video(folder: Path, rows: int) -> None:
    """A textured scene that pans."""
    import av
    import numpy as np

    scene = np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8)
    scene = scene.repeat(8, 0).repeat(8, 1)
    with av.open(folder / "run.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "ultrafast"})
        stream.cctx.height, stream.cctx.width = scene.shape[:2]
        for row in range(rows):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(scene, 2 * row, 1))))
        container.mux(stream.encode())
    lines = (f"{row // EPISODE_STEPS},{row % 2}\n" for row in range(rows))
    (folder / "steps.csv").write_text("episode,action\n" + "".join(lines))


def write_apart(write: Callable[[Path, int], None], folder: Path, rows: int) -> None:
    """In another process, since a child's peak memory starts from its parent's."""
    writer = get_context("spawn").Process(target=write, args=(folder, rows))
    writer.start()
    writer.join()


def time_video(rows: int) -> None:
    with TemporaryDirectory() as scratch:
        write_apart(write_video, folder := Path(scratch), rows)
        options = "--out", folder / "dataset", "--cameras", f"front={folder / 'run.mp4'}"
        print(f"A video of {rows:,} frames: {command('import', folder / 'steps.csv', *options)}")


def main(rows: int) -> None:
    results: dict[str, list[str]] = {name: [] for name in (*CASES, "Baseline: parsing the CSV")}
    sizes = (rows // 10, rows)
    for size in sizes:
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_apart(write_tables, folder, size)
            for name, file in CASES.items():
                out = folder / "dataset"
                results[name].append(str(command("import", folder / file, "--out", out)))
                shutil.rmtree(out)
            results["Baseline: parsing the CSV"].append(
                str(python("-c", BASELINE, folder / CASES["CSV"]))
            )
    print(f"| Table | {sizes[0]:,} rows | {sizes[1]:,} rows |\n|---|---|---|")
    for name, cells in results.items():
        print(f"| {name} | {' | '.join(cells)} |")
    for size in sizes:
        time_video(size // 100)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
