import itertools
import os
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import thinkaloud


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


@pytest.fixture
def imported():
    """Save text as a file, import it, and open the dataset."""
    numbers = itertools.count()

    def run(text, name="steps.csv", **options):
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        out = f"data{next(numbers)}"
        thinkaloud.import_data(name, out, **options)
        return thinkaloud.open_dataset(out)

    return run


@pytest.fixture
def refused(imported):
    """The message with which an import is refused, having checked that it left nothing behind."""

    def run(text, name="steps.csv", **options):
        before = {*Path().iterdir(), Path(name)}
        with pytest.raises(thinkaloud.UserError) as caught:
            imported(text, name, **options)
        assert set(Path().iterdir()) == before
        return str(caught.value)

    return run


@pytest.fixture
def film():
    """Save a video whose frames are grey, each at eight times its number."""
    import av

    def save(path, numbers, rate=10, codec="libx264", size=(32, 48), pixels="yuv420p"):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with av.open(path, "w") as container:
            stream = container.add_stream(codec, rate=rate)
            stream.cctx.height, stream.cctx.width = size
            stream.cctx.pix_fmt = pixels
            for number in numbers:
                frame = np.full((*size, 3), 8 * number, np.uint8)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
            container.mux(stream.encode())

    return save


@pytest.fixture
def filmed():
    """For each episode of a dataset, the numbers of such frames."""

    def numbers(dataset, camera):
        frames = (episode.observations[camera] for episode in thinkaloud.open_dataset(dataset))
        return [(each.mean((1, 2, 3)) / 8).round().tolist() for each in frames]

    return numbers


@pytest.fixture
def outside():
    if "THINKALOUD_TEST_DATA" not in os.environ:
        pytest.skip("THINKALOUD_TEST_DATA isn't set")
    return Path(os.environ["THINKALOUD_TEST_DATA"])


@pytest.fixture
def contents():
    """Episodes as plain values, down to each array's type and bytes, to compare with ==."""

    def plain(value):
        if isinstance(value, dict):
            return {name: plain(member) for name, member in value.items()}
        if not isinstance(value, np.ndarray):
            return value
        is_text = value.dtype == object
        return value.dtype.name, value.shape, value.tolist() if is_text else value.tobytes()

    names = [f.name for f in fields(thinkaloud.Episode) if f.name not in ("spaces", "task")]
    return lambda episodes: [{n: plain(getattr(each, n)) for n in names} for each in episodes]


@pytest.fixture
def varied():
    """Spaces with every kind of field, and episodes that use all that a dataset can hold."""
    from thinkaloud import Episode, Origin, Outcome
    from thinkaloud.core.spaces import Field, Kind, Spaces

    spaces = Spaces(
        (
            Field("arm.angles", Kind.NUMBER, (2,), "float32", ("arm", "angles")),
            Field("time", Kind.NUMBER, (), "float64", ("time",)),
            Field("=sum", Kind.CATEGORY, (), "int64", ("=sum",), (3,), (("", "-x", "007"),)),
            Field("order", Kind.TEXT, (), "object", ("order",)),
            Field("order.before", Kind.TEXT, (), "object", ("order.before",)),
            Field("map", Kind.GRID, (2, 2), "uint8", ("map",), (9,)),
            Field("camera", Kind.IMAGE, (2, 1, 3), "uint8", ("camera",)),
        ),
        Field("action", Kind.CATEGORY, (2,), sizes=(2, 3), labels=(("up", "down"), (-1, 0, 1))),
        self_ending=True,
    )
    awkward = ["=1+1", "'=kept", ' a, "b"\r\nc ', "NA", "开门", "@home"]

    def episode(steps, rows, **others):
        count = np.arange(rows)
        observations = {
            "arm.angles": (count[:, None] * [0.1, -1e-30]).astype(np.float32),
            "time": count / 3,
            "=sum": count % 3,
            "order": np.array([*awkward, ""][:rows], object),
            "order.before": np.full(rows, "12", object),
            "map": (np.arange(rows * 4) % 5).astype(np.uint8).reshape(rows, 2, 2),
            "camera": (np.arange(rows * 6) * 6).astype(np.uint8).reshape(rows, 2, 1, 3),
        }
        actions = np.stack([count % 2, count % 3], axis=1)[:steps]
        return Episode(observations, actions, **{"origins": np.zeros(steps, np.uint8), **others})

    full = episode(
        6,
        7,
        rewards=np.array([0, 0.1, -2, 0, 0, 1e300]),
        thoughts=np.array(awkward, object),
        stacks=np.array(["a > b(1)@2", None, None, None, None, "a"], object),
        origins=np.array([1, 2, 3, 4, 5, 1], np.uint8),
        advised_thoughts=np.array([None, "rather this", *[None] * 4], object),
        advised_actions=np.ones((6, 2), np.int64),
        notes={
            "confidence": np.array([np.nan, 0.5, 1, 1, 1, 1], np.float32),
            "unsafe": np.arange(6) > 3,
            "probabilities": np.full((6, 2), 0.5, np.float32),
            "time": np.arange(7) * 0.1,
        },
        outcome=Outcome.SUCCESS,
        seed=2**64 - 1,
        id="first",
    )
    halted = episode(0, 1, outcome=Outcome.HALTED, halt_reason="why", halted_reasoning="-jump")
    noisy = episode(1, 1, origins=np.array([Origin.NOISE], np.uint8), truncated=True, seed=0)
    return spaces, [full, halted, noisy, episode(2, 3, outcome=Outcome.FAILURE)]
