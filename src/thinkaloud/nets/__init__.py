"""Network blocks that methods share, and the contract between a method and the trainer."""
