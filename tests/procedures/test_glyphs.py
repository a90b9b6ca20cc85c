"""The encoder of small centred pictures, which distorts only those that it can't harm."""

import numpy as np
import torch

from thinkaloud.core.spaces import Field, Kind
from thinkaloud.nets.glyphs import GlyphEncoder

FIELD = Field("picture", Kind.IMAGE, (20, 20), "uint8")


def pictures(corners):
    random, images = np.random.default_rng(0), np.zeros((len(corners), 20, 20), np.uint8)
    for image, corner in zip(images, corners, strict=True):
        image[corner : corner + 6, 7:13] = random.integers(100, 256, (6, 6))
    return images


def test_a_map_or_a_fixed_set_of_icons_is_not_glyphs():
    assert GlyphEncoder.measure(centred := pictures([7] * 60))
    assert not GlyphEncoder.measure(pictures([2, 7, 12] * 20))
    assert not GlyphEncoder.measure(centred[:5].repeat(20, 0))


def test_only_glyphs_in_training_are_distorted():
    batch = torch.from_numpy(pictures([7] * 4))
    for glyphs, training in ((True, True), (True, False), (False, True)):
        encoder = GlyphEncoder(FIELD, glyphs, 8).train(training)
        assert encoder(batch).equal(encoder(batch)) != (glyphs and training)
    encoder = GlyphEncoder(FIELD, True, 8).eval()
    assert encoder(batch)[:1].allclose(encoder(batch[:1]), atol=1e-6)
