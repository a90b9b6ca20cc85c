"""The viewer: a page of 100 BossLevel episodes, and seeking and playing in short and long ones.

    python benchmarks/viewer.py [RUN]

Without a run, the episodes are the teacher's. It needs Playwright, and chromium on the PATH.
"""

import shutil
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

import thinkaloud

TASK, EPISODES, OPENINGS, SEEKS = "babyai:BossLevel", 100, 3, 60
UNTIL_PAINTED = """async () => {
    while (!document.querySelector("#world g")) await new Promise(requestAnimationFrame);
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
}"""

# Seeks to scattered steps, and lets each be painted.
SEEK = """async (count) => {
    const scrubber = document.getElementById("scrubber");
    for (let seek = 1; seek <= count; seek++) {
        scrubber.value = Math.floor(((seek * 0.618034) % 1) * scrubber.max);
        scrubber.dispatchEvent(new Event("input"));
        await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    }
}"""
# The steps that a second of play moves on, and how many of them it draws.
PLAY = """async () => {
    const [scrubber, play] = ["scrubber", "play"].map((id) => document.getElementById(id));
    const [start, drawn] = [performance.now(), new Set()];
    play.click();
    let now = start;
    while (now < start + 1000) {
        now = await new Promise(requestAnimationFrame);
        drawn.add(scrubber.value);
    }
    play.click();
    return [scrubber.valueAsNumber, drawn.size].map((count) => (1000 * count) / (now - start));
}"""


def processor_seconds(tab: Page) -> float:
    """That the tab's process has used, for scripts, layout and painting."""
    session = tab.context.new_cdp_session(tab)
    session.send("Performance.enable")
    metrics = session.send("Performance.getMetrics")["metrics"]
    return next(each["value"] for each in metrics if each["name"] == "ProcessTime")


def opening(browser: Browser, scratch: Path, run: str | None) -> None:
    data, page = scratch / "data", scratch / "page.html"
    if run is None:
        thinkaloud.collect(TASK, data, episodes=EPISODES, workers=1)
    started = time.process_time()
    written = thinkaloud.view(run or data, out=page, task=TASK, episodes=EPISODES)
    print(f"{written.episodes} episodes of {run or 'the teacher'}: {written.bytes / 1e6:.2f} MB")
    print(f"Written in {time.process_time() - started:.1f} processor seconds")
    seconds = []
    for _ in range(OPENINGS):
        with closing(browser.new_page()) as tab:  # with a cache of its own
            tab.goto(page.as_uri())
            tab.evaluate(UNTIL_PAINTED)
            seconds.append(processor_seconds(tab))
    print(f"Opens in {median(seconds):.2f} processor seconds (median of {OPENINGS})")


def seeking(browser: Browser, scratch: Path, steps: int) -> None:
    """In a log of eight sensors, whose thought and action may change at every step."""
    random = np.random.default_rng(0)
    episode = {
        "observations": {"sensor": random.normal(size=(steps, 8)).cumsum(axis=0)},
        "actions": random.choice(["left", "right", "wait"], steps),
        "thoughts": [f"round {t // 20}: check valve {t}" for t in range(steps)],
    }
    data, page = thinkaloud.from_arrays([episode], scratch / str(steps)), scratch / "log.html"
    thinkaloud.view(data.path, out=page)
    with closing(browser.new_page()) as tab:
        tab.goto(page.as_uri())
        tab.wait_for_selector("#clock:not(:empty)")
        tab.select_option("#speed", "60")
        moved, drawn = tab.evaluate(PLAY)
        started = processor_seconds(tab)
        tab.evaluate(SEEK, SEEKS)
        seconds = processor_seconds(tab) - started
        print(
            f"{steps:,} steps: a seek takes {1000 * seconds / SEEKS:.1f} processor ms; "
            f"60 / s plays {moved:.0f} steps a second, and draws {drawn:.0f}"
        )


def main(run: str | None = None) -> None:
    chromium = shutil.which("chromium") or sys.exit("There is no chromium on the PATH.")
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        opening(browser, Path(scratch), run)
        for steps in (100, 5000):
            seeking(browser, Path(scratch), steps)
        browser.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
