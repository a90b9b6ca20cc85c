"""The captions of SRT and WebVTT files."""

import html
import re
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

from thinkaloud.core.errors import UserError
from thinkaloud.data.tables.cells import one_spelling
from thinkaloud.data.tables.readers import open_text

SUBTITLES = (".srt", ".vtt")
_BROKEN_ARROW = re.compile(r"\s*[\d:]+:\d\d[.,]\d+\s*(?!-->)[-\u2013\u2014>]")


def read_captions(path: Path, encoding: str) -> Iterator[tuple[str, float, float, str]]:
    """The place, start, end and text of each caption that says something."""
    import webvtt  # only here, as it would slow the start of every import

    with open_text(path, encoding) as file:
        lines = [line.rstrip("\r\n") for line in file]
    for number, line in enumerate(lines, 1):
        if _BROKEN_ARROW.match(line):  # SRT would take it for more of the last caption's text
            raise UserError(f"{path}, line {number}: {line[:60]!r} needs --> between its times.")
    is_vtt = next(filter(str.strip, lines), "WEBVTT").lstrip().startswith("WEBVTT")
    try:
        lines = list(dropwhile(lambda line: not line.strip(), lines)) or ["WEBVTT"]
        parsed = webvtt.from_buffer(lines, "vtt" if is_vtt else "srt")
    except ValueError as error:
        raise UserError(f"{path} isn't valid SRT or WebVTT: {error}") from error
    for issue in parsed.parse_issues:
        raise UserError(f"{path}, line {issue.line}: {issue.message[:200]}")
    shown, shown_until = list[str](), 0.0
    for caption in parsed.captions:
        start, end = caption.start_in_milliseconds / 1000, caption.end_in_milliseconds / 1000
        text = one_spelling(caption.text if is_vtt else html.unescape(caption.text))
        said = [line.strip() for line in text.splitlines() if line.strip()]
        # Rolling captions keep the last lines on the screen, above the new one.
        rolled = range(len(said) if start <= shown_until + 0.1 else 0)
        stale = max((count for count in rolled if said[:count] == shown[-count:]), default=0)
        shown, shown_until = said, end
        if said:
            yield f"{path}, caption at {caption.start}", start, end, " ".join(said[stale:])
