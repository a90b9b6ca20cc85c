"""Network blocks that methods share: encoders, heads and the text decoder."""

from thinkaloud.nets import mixture  # noqa: F401  # registers the head of continuous actions
