"""Network blocks that methods share, and the contract between a method and the trainer."""

from thinkaloud.nets import mixture  # noqa: F401  # registers the head of continuous actions
