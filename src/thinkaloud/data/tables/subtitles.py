"""The cues of SRT and WebVTT files."""

import html
import math
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from thinkaloud.core.errors import UserError
from thinkaloud.data.tables.cells import LONGEST_TEXT, clock_seconds, one_spelling
from thinkaloud.data.tables.readers import open_text

SUBTITLES = (".srt", ".vtt")
_TIMING = re.compile(r"([\d:.,]+)\s*-->\s*([\d:.,]+)(\s.*)?")
_MARKUP = re.compile(r"</?(?:[biuc]|v|font|lang|ruby|rt)(?:[\s.][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}")


class Cue(NamedTuple):
    line: int
    start: float
    end: float
    text: str


def read_cues(path: Path, encoding: str) -> Iterator[Cue]:
    with open_text(path, encoding) as file:
        lines = [(number, line.strip()) for number, line in enumerate(file, 1)]
    for has_text, group in groupby(lines, lambda line: bool(line[1])):
        block = list(group)
        timings = [at for at, (_, line) in enumerate(block) if "-->" in line]
        if not has_text or (not timings and re.match("WEBVTT|NOTE|STYLE|REGION", block[0][1])):
            continue
        if not timings:
            raise _no_timing(path, *block[0])
        for at, following in zip(timings, [*timings[1:], len(block)], strict=True):
            words = [line for _, line in block[at + 1 : following]]
            if following < len(block) and words and words[-1].isdecimal():
                words.pop()  # the next cue's number, with no empty line before it
            if (cue := _cue(path, *block[at], " ".join(words))).text:
                yield cue


def _cue(path: Path, number: int, timing: str, text: str) -> Cue:
    match = _TIMING.fullmatch(timing)
    if match is None or math.isnan(clock_seconds(match[1]) + clock_seconds(match[2])):
        raise _no_timing(path, number, timing)
    if len(text) > LONGEST_TEXT:
        raise UserError(f"{path}, line {number}: a cue has at most {LONGEST_TEXT:,} characters.")
    text = one_spelling(html.unescape(_MARKUP.sub("", text))).strip()
    return Cue(number, clock_seconds(match[1]), clock_seconds(match[2]), text)


def _no_timing(path: Path, number: int, line: str) -> UserError:
    return UserError(
        f"{path}, line {number}: {line[:60]!r} doesn't start a cue, which needs times such as "
        "00:00:01,000 --> 00:00:02,500."
    )
