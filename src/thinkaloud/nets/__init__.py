"""Network blocks that methods share: encoders, heads and the text decoder."""

# These register their encoders and heads.
from thinkaloud.nets import flow, glyphs, mixture, pretrained_images, text_head  # noqa: F401
