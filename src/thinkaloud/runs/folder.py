"""The files of a run, and its metrics."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from thinkaloud.core.errors import UserError
from thinkaloud.core.files import atomic_write

MODEL = "model.safetensors"
RESUME = "resume.safetensors"
METRICS = "metrics.jsonl"
LOCK = ".lock"
DESCRIPTION, PROFILE = "agent.json", "guards.json"  # of an exported agent


def claim(run: Path) -> AbstractContextManager[object]:
    """Be the only process that writes to a run."""
    from filelock import FileLock, Timeout  # slow to import, and acting doesn't need it

    run.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(run / LOCK).acquire(timeout=0)
    except Timeout as error:
        raise UserError(f"Another process is training in {run}.") from error


def read_metrics(run: Path) -> list[dict[str, Any]]:
    """Each row has `update`, `frames`, `seconds`, and `train/...` or `validation/...` values."""
    path = run / METRICS
    # What follows the last newline is nothing, or a row that a crash cut short.
    lines = path.read_text("utf-8").split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


class MetricsLog:
    """Writes JSON Lines and TensorBoard events, after `saved_update`. With no run, nothing."""

    def __init__(self, run: Path | None, saved_update: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._silent = run is None
        if run is None:
            return
        # An update is saved before it is validated, so its validation is made again.
        kept = [
            row
            for row in read_metrics(run)
            if row["update"] < saved_update
            or (row["update"] == saved_update and "train/loss" in row)
        ]
        with atomic_write(run / METRICS) as scratch:
            scratch.write_text("".join(json.dumps(row) + "\n" for row in kept), "utf-8")
        self._file = (run / METRICS).open("a", encoding="utf-8", buffering=1)
        self._board = SummaryWriter(str(run / "tensorboard"), purge_step=saved_update + 1)

    def write(self, clock: Mapping[str, Any], group: str, values: Mapping[str, float]) -> None:
        if self._silent:
            return
        named = {f"{group}/{name}": value for name, value in values.items()}
        self._file.write(json.dumps({**clock, **named}) + "\n")
        for name, value in named.items():
            self._board.add_scalar(name, value, clock["update"])

    def close(self) -> None:
        if not self._silent:
            self._file.close()
            self._board.close()
