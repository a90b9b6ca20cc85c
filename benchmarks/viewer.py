"""The size of a page of 100 BossLevel episodes, and the time to write it and to open it.

    python benchmarks/viewer.py [RUN]

Without a run, the episodes are the teacher's. It needs Playwright, and chromium on the PATH.
"""

import shutil
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import thinkaloud

TASK, EPISODES, OPENINGS = "babyai:BossLevel", 100, 5
# Milliseconds from the start of navigation until the first episode has been painted.
UNTIL_PAINTED = """async () => {
    while (!document.querySelector("#world g")) await new Promise(requestAnimationFrame);
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    return performance.now();
}"""


def seconds_to_open(page: Path, chromium: str) -> list[float]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        seconds = []
        for _ in range(OPENINGS):
            tab = browser.new_page()  # with a cache of its own
            tab.goto(page.as_uri())
            seconds.append(tab.evaluate(UNTIL_PAINTED) / 1000)
            tab.close()
        browser.close()
    return seconds


def main(run: str | None = None) -> None:
    chromium = shutil.which("chromium") or sys.exit("There is no chromium on the PATH.")
    with TemporaryDirectory() as scratch:
        data, page = Path(scratch, "data"), Path(scratch, "page.html")
        if run is None:
            thinkaloud.collect(TASK, data, episodes=EPISODES, workers=1)
        started = time.perf_counter()
        written = thinkaloud.view(run or data, out=page, task=TASK, episodes=EPISODES)
        print(
            f"{written.episodes} episodes of {run or 'the teacher'}: {written.bytes / 1e6:.2f} MB"
        )
        print(f"Written in {time.perf_counter() - started:.1f} s")
        seconds = seconds_to_open(page, chromium)
        print(
            f"Opens in {median(seconds):.2f} s (median of {OPENINGS}; at most {max(seconds):.2f})"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
