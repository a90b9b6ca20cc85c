"""Datasets on disk, and the ways in and out of them."""
