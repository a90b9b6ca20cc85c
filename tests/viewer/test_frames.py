"""Cameras' frames are drawn as they are, however they are stored."""

import numpy as np
import pytest

from thinkaloud import Episode
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.viewer.episode_view import EpisodeView

COLOUR = np.random.default_rng(0).integers(0, 256, (6, 32, 32, 3), np.uint8)
GREY = COLOUR[..., 0]
OPAQUE = np.full((6, 32, 32, 1), 255, np.uint8)


def view_of(kind, **columns):
    fields = tuple(Field(name, kind, it.shape[1:], str(it.dtype)) for name, it in columns.items())
    episode = Episode(columns, np.zeros(len(next(iter(columns.values()))), int))
    return EpisodeView(episode, Spaces(fields, Field("action", Kind.CATEGORY, sizes=(1,))), None)


def stacked(frames, count, axis):
    return np.stack([frames[at : at + 2] for at in range(count)], axis)


@pytest.mark.parametrize(
    ("kind", "stored", "drawn"),
    [
        (Kind.IMAGE, np.concatenate([COLOUR, OPAQUE], 3), {"eye": COLOUR[0]}),
        (
            Kind.IMAGE,
            np.concatenate([COLOUR, GREY[::-1, ..., None]], 3),
            {"eye": COLOUR[0], "eye, channel 4 of 4": GREY[-1]},
        ),
        (Kind.GRID, COLOUR // 5, {"eye, 5x brighter": COLOUR[0] // 5 * 5}),
        (Kind.NUMBER, COLOUR / 255, {"eye": COLOUR[0]}),
        (Kind.NUMBER, np.moveaxis(COLOUR, 3, 1) / 127.5 - 1, {"eye": COLOUR[0]}),
        (
            Kind.IMAGE,
            stacked(COLOUR, 2, 1),
            {f"eye, frame {n + 1} of 2": COLOUR[n] for n in (0, 1)},
        ),
        *[
            (
                Kind.IMAGE,
                stacked(GREY, 4, axis),
                {f"eye, frame {n + 1} of 4": GREY[n] for n in range(4)},
            )
            for axis in (1, 3)
        ],
    ],
)
def test_frames_are_drawn_whole(kind, stored, drawn):
    view = view_of(kind, eye=stored)
    titles, *panels = view.pictures[0].layers
    assert [sprite.glyph.text for sprite, _, _ in titles] == list(drawn)
    for ((sprite, _, _),), pixels in zip(panels, drawn.values(), strict=True):
        assert np.array_equal(sprite.shapes[0].pixels, pixels)
    assert not view.readings


def test_several_cameras_lie_in_rows_without_overlapping():
    picture = view_of(Kind.IMAGE, top=COLOUR, left=COLOUR[:, :16], right=GREY, back=GREY).pictures[
        0
    ]
    corners = [(x, y) for ((_, x, y),) in picture.layers[1:]]
    assert corners == [(0, 2), (17, 2), (0, 20), (17, 20)]
    assert (picture.width, picture.height) == (33, 36)
