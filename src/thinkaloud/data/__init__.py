"""Datasets on disk, and reading them as batches."""
