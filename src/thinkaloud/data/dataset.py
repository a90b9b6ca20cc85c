"""A dataset: a folder of Parquet shards and a manifest."""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.files import atomic_write, require_unused
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import TaskSpec
from thinkaloud.data.shards import Shard, read_distinct_texts, read_shard, write_shard

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SHARD_BYTES = 16 << 20
SHARD_EPISODES = 10_000


@dataclass(frozen=True)
class Dataset:
    """Iterating over it reads one shard at a time."""

    path: Path
    spaces: Spaces
    task: TaskSpec | None
    source: Mapping[str, Any]  # where the data came from
    shards: tuple[Shard, ...]

    def __len__(self) -> int:
        return sum(shard.episodes for shard in self.shards)

    def __iter__(self) -> Iterator[Episode]:
        for shard in self.shards:
            yield from self.read(shard)

    @property
    def steps(self) -> int:
        return sum(shard.steps for shard in self.shards)

    @property
    def labelled_steps(self) -> int:
        return sum(shard.labelled_steps for shard in self.shards)

    @property
    def failed(self) -> int:
        return sum(shard.failed for shard in self.shards)

    def read(self, shard: Shard) -> list[Episode]:
        return read_shard(self.path / shard.file)

    def distinct_texts(self, column: str) -> set[str]:
        """Every value of a text column, such as `thoughts` or `observations.mission`."""
        paths = (self.path / shard.file for shard in self.shards)
        return {text for path in paths for text in read_distinct_texts(path, column)}


def open_dataset(path: str | Path) -> Dataset:
    """Open a dataset's folder, checking that all its shards are there and whole."""
    path = Path(path)
    if not (path / MANIFEST).is_file():
        raise UserError(f"{path} isn't a dataset. Make one with `collect` or `import`.")
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{path} has format {manifest['format_version']}, and this thinkaloud reads up to "
                f"{FORMAT_VERSION}. Upgrade thinkaloud."
            )
        dataset = Dataset(
            path,
            Spaces.from_json(manifest["spaces"]),
            manifest["task"] and TaskSpec(**manifest["task"]),
            manifest["source"],
            tuple(Shard(**shard) for shard in manifest["shards"]),
        )
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path / MANIFEST} is damaged: {error!r}") from error
    for shard in dataset.shards:
        file = path / shard.file
        if file.parent != path or not file.is_file() or file.stat().st_size != shard.size:
            raise UserError(f"{file} is missing or damaged: it should have {shard.size} bytes.")
    return dataset


def write_dataset(
    out: str | Path,
    episodes: Iterable[Episode],
    spaces: Spaces,
    task: TaskSpec | None = None,
    source: Mapping[str, Any] | None = None,
) -> Dataset:
    """Stream episodes into a new dataset, which appears only when it is whole."""
    with staging(Path(out)) as folder:
        write_manifest(folder, spaces, task, source or {}, write_shards(folder, "part", episodes))
    return open_dataset(out)


@contextmanager
def staging(out: Path, job: str | None = None) -> Iterator[Path]:
    """Yield a locked folder beside `out`, which becomes `out` on success.

    With a `job`, an interrupted folder is kept, and the same job later finds its files there.
    """
    require_unused(out)
    target = out.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    folder = target.with_name(f".{target.name}.unfinished")
    lock = FileLock(target.with_name(f".{target.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise UserError(f"Another process is writing {out}.") from error
    job_file = folder / ".job"
    try:
        if not (job_file.exists() and job_file.read_text("utf-8") == job):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            job_file.write_text(job or "", "utf-8")
        yield folder
        for scratch in folder.glob(".*"):
            scratch.unlink()
        folder.replace(target)
    finally:
        if job is None or not any(folder.glob("*.parquet")):
            shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)


def write_shards(folder: Path, prefix: str, episodes: Iterable[Episode]) -> list[Shard]:
    return [
        write_shard(folder / f"{prefix}-{number:05}.parquet", group)
        for number, group in enumerate(_shard_sized(episodes))
    ]


def _shard_sized(episodes: Iterable[Episode]) -> Iterator[list[Episode]]:
    group: list[Episode] = []
    size = 0
    for episode in episodes:
        group.append(episode)
        size += episode.actions.nbytes + sum(each.nbytes for each in episode.observations.values())
        if size >= SHARD_BYTES or len(group) >= SHARD_EPISODES:
            yield group
            group, size = [], 0
    if group:
        yield group


def write_manifest(
    folder: Path,
    spaces: Spaces,
    task: TaskSpec | None,
    source: Mapping[str, Any],
    shards: Sequence[Shard],
) -> None:
    if not shards:
        raise UserError("There are no episodes to store.")
    manifest = {
        "format_version": FORMAT_VERSION,
        "spaces": spaces.to_json(),
        "task": task and asdict(task),
        "source": dict(source),
        "shards": [asdict(shard) for shard in shards],
    }
    with atomic_write(folder / MANIFEST) as scratch:
        scratch.write_text(json.dumps(manifest, indent=1), "utf-8")
