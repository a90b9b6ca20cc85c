"""A dataset: a folder of Parquet shards and a manifest."""

import json
import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from thinkaloud.core.episode import Episode, Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.files import atomic_write, require_known_format, require_unused
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import TaskSpec
from thinkaloud.data.checks import check_episodes
from thinkaloud.data.shards import (
    Shard,
    read_distinct_texts,
    read_outcomes,
    read_shard,
    write_shard,
)

FORMAT_VERSION = 2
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
        return read_shard(self.path, shard, spaces=self.spaces, task=self.task)

    def count_outcomes(self) -> Counter[Outcome]:
        return Counter(each for shard in self.shards for each in read_outcomes(self.path, shard))

    def distinct_texts(self, column: str) -> set[str]:
        """Every value of a text column, such as `thoughts` or `observations.mission`."""
        return {
            text for shard in self.shards for text in read_distinct_texts(self.path, shard, column)
        }


def open_dataset(path: str | Path) -> Dataset:
    """Open a dataset's folder, checking that all its shards are there and whole."""
    path = Path(path)
    if not (path / MANIFEST).is_file():
        raise UserError(f"{path} isn't a dataset. Make one with `collect` or `import`.")
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        require_known_format(path, manifest["format_version"], FORMAT_VERSION)
        journal = _read_journal(journal_path(path, len(manifest["shards"])))
        dataset = Dataset(
            path,
            Spaces.from_json(manifest["spaces"]),
            manifest["task"] and TaskSpec(**manifest["task"]),
            manifest["source"],
            tuple(Shard(**shard) for shard in manifest["shards"] + journal),
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path / MANIFEST} is damaged: {error!r}") from error
    for shard in dataset.shards:
        file = path / shard.file
        if file.parent != path or not file.is_file() or file.stat().st_size != shard.size:
            raise UserError(f"{file} is missing or damaged: it should have {shard.size} bytes.")
    return dataset


def journal_path(folder: Path, listed: int) -> Path:
    """A file with a line for each shard that a Recorder wrote after the `listed` ones.

    Its name holds their number, so a manifest that takes in those episodes also retires it.
    """
    return folder / f"journal-{listed:05}.jsonl"


def _read_journal(path: Path) -> list[dict[str, Any]]:
    *lines, _unfinished = path.read_bytes().split(b"\n") if path.exists() else [b""]
    return list(map(json.loads, lines))


def write_dataset(
    out: str | Path,
    episodes: Iterable[Episode],
    spaces: Spaces,
    task: TaskSpec | None = None,
    source: Mapping[str, Any] | None = None,
) -> Dataset:
    """Stream episodes into a new dataset, which appears only when it is whole."""
    with staging(Path(out)) as folder:
        shards = write_shards(folder, "part", episodes, spaces)
        write_manifest(folder, spaces, task, source or {}, shards)
    return open_dataset(out)


@contextmanager
def writing(out: Path) -> Iterator[None]:
    """Report a full disk, or any other refusal by the file system, as a fault in writing `out`."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{out} can't be written: {error}") from error


@contextmanager
def claim(out: Path) -> Iterator[Path]:
    """Yield the absolute path of `out`, which is unused and which no other writer can claim."""
    require_unused(out)
    target = out.resolve()
    lock = FileLock(target.with_name(f".{target.name}.lock"), timeout=0, thread_local=False)
    with writing(out):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout as error:
            raise UserError(f"Another process is writing {out}.") from error
    try:
        require_unused(out)  # another writer may have finished meanwhile
        yield target
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)


@contextmanager
def staging(out: Path, job: str | None = None) -> Iterator[Path]:
    """Yield a locked folder beside `out`, which becomes `out` on success.

    With a `job`, an interrupted folder is kept, and the same job later finds its files there.
    """
    with claim(out) as target, writing(out):
        folder = target.with_name(f".{target.name}.unfinished")
        job_file = folder / ".job"
        try:
            if not (job_file.exists() and job_file.read_text("utf-8") == job):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                job_file.write_text(job or "", "utf-8")
            yield folder
            for scratch in folder.glob(".*"):
                scratch.unlink()
            if target.exists():
                target.rmdir()  # Windows doesn't rename onto a folder, even an empty one
            folder.replace(target)
        finally:
            if job is None or not any(folder.glob("[!.]*.parquet")):
                shutil.rmtree(folder, ignore_errors=True)


class ShardWriter:
    """Gathers episodes, and writes them once they fill a shard."""

    def __init__(self, folder: Path, prefix: str, spaces: Spaces) -> None:
        self.shards: list[Shard] = []
        self._folder, self._prefix, self._spaces = folder, prefix, spaces
        self._waiting: list[Episode] = []
        self._bytes = 0

    def add(self, episode: Episode) -> None:
        self._waiting.append(episode)
        for array in (episode.actions, *episode.observations.values(), *episode.notes.values()):
            self._bytes += getattr(array, "nbytes", 0)
        for texts in (episode.thoughts, *episode.observations.values()):
            if isinstance(texts, np.ndarray) and texts.dtype == object and texts.ndim == 1:
                self._bytes += sum(map(sys.getsizeof, set(texts.tolist())))
        if self._bytes >= SHARD_BYTES or len(self._waiting) >= SHARD_EPISODES:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            check_episodes(self._waiting, self._spaces, sum(each.episodes for each in self.shards))
            path = self._folder / f"{self._prefix}-{len(self.shards):05}.parquet"
            self.shards.append(write_shard(path, self._waiting))
            self._waiting, self._bytes = [], 0


def write_shards(
    folder: Path, prefix: str, episodes: Iterable[Episode], spaces: Spaces
) -> list[Shard]:
    writer = ShardWriter(folder, prefix, spaces)
    for episode in episodes:
        writer.add(episode)
    writer.flush()
    return writer.shards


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
        scratch.write_text(json.dumps(manifest, indent=1, default=str), "utf-8")
