"""Network blocks that methods share: encoders, heads and the text decoder."""

from thinkaloud.nets import mixture, text_head  # noqa: F401  # these register their heads
