"""Whole pipelines: the demo, and the papers' experiments."""
