"""Network blocks that methods share: encoders, heads and the text decoder."""

from thinkaloud.nets import flow, mixture, pretrained_images, text_head  # noqa: F401  # to register
