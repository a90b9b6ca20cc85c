"""Agents' logs, with a whole conversation or transcript in each record, as a source of rows."""

import json
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from thinkaloud.core.console import log
from thinkaloud.core.episode import Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.names import natural_order, plain
from thinkaloud.core.spaces import Kind
from thinkaloud.data.checks import placed
from thinkaloud.importing.logs.chats import chat_turns, is_chat
from thinkaloud.importing.logs.react import is_transcript, transcript_turns
from thinkaloud.importing.logs.turns import ACTION, OBSERVATION, SYSTEM, steps_of
from thinkaloud.importing.tables.cells import column_of
from thinkaloud.importing.tables.inference import number_label
from thinkaloud.importing.tables.readers import SUFFIXES, open_text
from thinkaloud.importing.tables.roles import NOTE, ImportOptions, role_of
from thinkaloud.importing.tables.table import RawBatch, SpooledTable

type Record = dict[str, Any]

_GOALS = ("goal", "input", "instruction", "query", "question", "task")  # which the agent sees
_VERDICTS = ("success", "is_success", "result", "won", "correct", "resolved")
_EARLY_RECORDS = 3
_ABOUT_A_STEP = re.compile(r"actions?(\W|_|\d|$)")


def log_files(path: Path, options: ImportOptions) -> list[Path]:
    """The file, or those of the folder, if an early record is a log and not a step of a table."""
    files = sorted(path.glob("[!.]*"), key=lambda f: natural_order(f.name)) or [path]
    files = [file for file in files if file.is_file() and file.suffix.lower() in SUFFIXES["jsonl"]]
    if not files or ACTION in map(role_of, map(str, options.rename.values())):
        return []
    with open_text(files[0], options.encoding) as file:
        if not re.search(r'(?i)"(role|from)"\s*:|act(ion)? ?\d*\**"?:|\\n>', file.read(1 << 20)):
            return []
    with closing(_records(files[0], options.encoding)) as records:
        early = [record for _, record in islice(records, _EARLY_RECORDS)]
    first = next(filter(_log_key, early), {})
    key = _log_key(first)
    columns = (name for name in first if name != key or isinstance(first[name], str))
    is_step = any(_ABOUT_A_STEP.match(plain(name)) for name in columns)
    return [] if key is None or is_step else files


def read_logs(
    name: Path, files: list[Path], options: ImportOptions, scratch: IO[bytes]
) -> SpooledTable:
    kinds: dict[str, Kind | None] = dict.fromkeys((OBSERVATION, ACTION), Kind.TEXT)
    prompts, idle = set[int](), list[str]()

    def batches() -> Iterator[RawBatch]:
        records = (each for file in files for each in _records(file, options.encoding))
        for number, (place, record) in enumerate(records):
            with placed(place):
                rows = _rows(record, kinds)
            if not any(ACTION in row for row in rows):
                idle.append(place)
                continue
            prompts.update(hash(row.get(SYSTEM)) for row in rows)
            rows = [{"episode": number, **row} for row in rows]
            names = dict.fromkeys(name for row in rows for name in row)
            columns = {name: column_of([row.get(name) for row in rows]) for name in names}
            yield columns, np.arange(len(rows))

    table = SpooledTable(str(name), batches(), scratch, unit=None)
    table.kinds = kinds | {SYSTEM: Kind.TEXT}
    if idle:
        log.warning("Left out %d records with no action. The first is %s.", len(idle), idle[0])
    named = SYSTEM in (*options.kinds, *options.drop, *options.rename)
    if SYSTEM in table.columns and len(prompts) == 1 and not named:
        log.info("Left out the system prompt, as it never varies. To keep it: --kinds system=text")
        del table.columns[SYSTEM]
    return table


def _rows(record: Record, kinds: dict[str, Kind | None]) -> list[Record]:
    """Each has the record's other plain values, whose kinds are added to `kinds`."""
    if (key := _log_key(record)) is None:
        raise UserError(f"it has no messages and no transcript, only {', '.join(record)[:200]}.")
    turns = chat_turns if is_chat(record[key]) else transcript_turns
    rows: list[Record] = list(steps_of(turns(record[key])))
    shared: Record = {"episode.outcome": outcome} if (outcome := _outcome(record)) else {}
    for name, value in record.items():
        if name == key or not isinstance(value, str | int | float):
            continue
        if role_of(name) == "reward" and rows:
            rows[-1]["reward"] = value
        elif role_of(name) or name == OBSERVATION:
            shared[NOTE + name] = value
        else:
            shared[name] = value
            kinds[name] = Kind.TEXT if name in _GOALS and isinstance(value, str) else None
    return [shared | row for row in rows]


def _log_key(record: Record) -> str | None:
    """Of the values that are a log, the longest."""
    found = [key for key in record if is_chat(record[key])]
    found = found or [key for key in record if is_transcript(record[key]) and key not in _GOALS]
    return max(found, key=lambda key: len(str(record[key])), default=None)


def _outcome(record: Record) -> str | None:
    said = [str(record.get(key)).strip().lower() for key in _VERDICTS]
    said = [each for each in said if each in ("true", "false")] or [str(record.get("reward"))]
    if (verdict := number_label(said[0])) not in (0, 1):
        return None
    return (Outcome.SUCCESS if verdict else Outcome.FAILURE).value


def _records(path: Path, encoding: str) -> Generator[tuple[str, Record]]:
    """With the place of each. A bare list of messages, or a bare transcript, is a record too."""
    for line, value in _values(path, encoding):
        is_many = isinstance(value, list) and not is_chat(value)
        for number, each in enumerate(value if is_many else [value], 1):
            place = f"{path}, record {number}" if is_many else f"{path}, line {line}"
            yield place, each if isinstance(each, dict) else {"log": each}


def _values(path: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    """One on each line, or, if the first line isn't whole, one in all the file."""
    with open_text(path, encoding) as file:
        count = 0
        for line, text in enumerate(file, 1):
            if text.isspace():
                continue
            try:
                if not count and text.strip()[-1] not in ']}"':
                    text += file.read()
                yield line, json.loads(text)
            except json.JSONDecodeError as error:
                place = f"line {line + error.lineno - 1}, character {error.colno}"
                raise UserError(f"{path}, {place}, isn't JSON: {error.msg}.") from error
            except (ValueError, RecursionError) as error:
                raise UserError(f"{path}, line {line}, can't be read: {error}") from error
            count += 1
