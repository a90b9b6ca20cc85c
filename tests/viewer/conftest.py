import shutil
from itertools import count

import numpy as np
import pytest

import thinkaloud
from thinkaloud import Episode, Origin, Outcome
from thinkaloud.core.spaces import Field, Kind, Spaces

TINY = {"width": 16, "frames": 64, "validations": 2, "validation_episodes": 2}
# The browser's own interface and spare processes take a third of its time. This list replaces
# Playwright's, so it keeps PaintHolding, which can drop input just after a page loads.
UNUSED_FEATURES = (
    "PaintHolding,RenderDocument,SpareRendererForSitePerProcess,"
    "InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup"
)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("viewer")


@pytest.fixture(scope="session")
def record(folder):
    def record(task, episodes=6):
        path = folder / f"{task.replace(':', '-')}-{episodes}"
        if not path.exists():
            thinkaloud.collect(task, path, episodes=episodes, workers=1, noise=0)
        return path

    return record


@pytest.fixture(scope="session")
def local_data(record):
    return record("babyai:GoToLocal", 30)


@pytest.fixture(scope="session")
def thinker(folder, local_data):
    """Hardly trained, so it fails and disagrees with the teacher."""
    thinkaloud.train(local_data, folder / "thinker", method="tc", updates=4, settings=TINY)
    return folder / "thinker"


@pytest.fixture(scope="session")
def cloner(folder, local_data):
    thinkaloud.train(local_data, folder / "cloner", method="bc", updates=4, settings=TINY)
    return folder / "cloner"


@pytest.fixture(scope="session")
def programmer(folder, record):
    """Its procedures are hardly trained, so some of its traces go wrong."""
    thinkaloud.train(record("karel:maze"), folder / "programmer", method="php", updates=2)
    return folder / "programmer"


@pytest.fixture(scope="session")
def kitchen_spaces():
    fields = (
        Field("order", Kind.TEXT, dtype="object", path=("order",)),
        Field("heat", Kind.NUMBER, dtype="float32", path=("heat",)),
        Field("lid", Kind.CATEGORY, path=("lid",), sizes=(2,), labels=(("off", "on"),)),
    )
    return Spaces(fields, Field("action", Kind.CATEGORY, sizes=(2,), labels=(("wait", "stir"),)))


@pytest.fixture(scope="session")
def cook(kitchen_spaces):
    """Makes an episode of a user's own data, with a step for each thought."""

    def cook(order, thoughts, **fields):
        steps = range(len(thoughts) + 1)
        seen = [{"order": order, "heat": 20.5 + t, "lid": ("off", "on")[t % 2]} for t in steps]
        actions = np.arange(len(thoughts)) % 2
        thoughts = np.array(thoughts, object)
        return Episode(kitchen_spaces.encode(seen), actions, thoughts=thoughts, **fields)

    return cook


@pytest.fixture(scope="session")
def kitchen(folder, kitchen_spaces, cook):
    """Three episodes that between them have every outcome, mark and disagreement."""
    own = ["warm the pan"] * 3 + ["add salt"] * 2 + ["taste"] * 2 + ["serve"] * 5
    advised = ["warm the pan"] * 3 + ["add sugar"] * 2 + ["taste"] * 2 + ["let it cool"] * 5
    origins = [Origin.TEACHER, Origin.NOISE, Origin.DETOUR, Origin.INFERRED]
    episodes = [
        cook(
            "make soup",
            own,
            advised_thoughts=np.array(advised, object),
            notes={"probabilities": np.tile([0.25, 0.75], (12, 1))},
            outcome=Outcome.SUCCESS,
        ),
        cook(
            "make tea",
            ["fill the kettle", "juggle", "fetch coffee", "pour the water"],
            origins=np.array(origins, np.uint8),
            notes={"confidence": np.array([1, 1, 1, 0.62])},
            outcome=Outcome.FAILURE,
        ),
        cook(
            "make toast",
            ["slice the bread"],
            outcome=Outcome.HALTED,
            halt_reason="no fire",
            halted_reasoning="light the blowtorch",
        ),
    ]
    return thinkaloud.write_dataset(folder / "kitchen", episodes, kitchen_spaces).path


@pytest.fixture(scope="session")
def plant(folder):
    """A user's own table, with its own step numbers, clock and notes, and a gap."""
    thoughts = [
        "open the café",
        "open the café",
        "افتح الصمام!",
        "wait",
        "Café again",
        "to İstanbul",
    ]
    rows = [
        f"run-{run},{100 + 10 * t},10:00:0{t}.25,{4821.375 + t},{'' if t == 4 else 0.123456 + t},"
        f"{-0.729 * (t % 2)},{1234.56 * (t == 0)},{thought},main > {'left' if t < 3 else 'other'},"
        f"{'checked by Zoë' * (t == 3)},night"
        for run in (7, 8, 9)
        for t, thought in enumerate(thoughts)
    ]
    names = "episode,step,time,pressure,flow,action,reward,thought,stack,note.remark,note.shift"
    (folder / "plant.csv").write_text("\n".join([names, *rows]), "utf-8")
    return thinkaloud.import_data(folder / "plant.csv", folder / "plant").path


@pytest.fixture(scope="session")
def operators(folder, plant):
    """Two runs on it, with and without thoughts."""
    for method, updates in (("tc", 4), ("bc", 2)):
        thinkaloud.train(
            plant, folder / method, method=method, updates=updates, settings=TINY, seed=12345
        )
    return folder / "tc", folder / "bc"


@pytest.fixture(scope="module")
def browser():
    """For one module only: Playwright keeps an event loop running, which `play` can't share."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("The page's tests need chromium on the PATH (Debian: apt install chromium).")
    sync_api = pytest.importorskip("playwright.sync_api")
    with sync_api.sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-site-isolation-trials"]
        flags.append(f"--disable-features={UNUSED_FEATURES}")
        browser = playwright.chromium.launch(executable_path=executable, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def screen():
    """Override it for a phone."""
    return {"viewport": {"width": 1100, "height": 780}}


@pytest.fixture(scope="module")
def open_tabs():
    """One for each kind of screen, since a new one costs more than most tests."""
    return {}


@pytest.fixture
def tab(browser, screen, open_tabs):
    """A browser tab. Its test fails on any error in a script, and on any request but a file's."""
    if (kind := repr(screen)) not in open_tabs:
        page, faults = open_tabs[kind] = browser.new_page(**screen), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda it: it.url.startswith("file:") or faults.append(it))
    page, faults = open_tabs[kind]
    faults.clear()
    page.set_viewport_size(screen["viewport"])
    page.emulate_media(color_scheme="light")
    yield page
    assert not faults


@pytest.fixture
def show(tab, tmp_path):
    """Writes a page of the sources and opens it."""
    numbers = count()

    def show(*sources, place="", **options):
        out = tmp_path / f"page-{next(numbers)}.html"
        thinkaloud.view(*sources, out=out, **options)
        tab.goto(out.as_uri() + place)
        ready = "#clock:not(:empty), #report:visible, #no-episodes:visible"
        tab.wait_for_selector(ready, state="attached")
        return tab

    return show
