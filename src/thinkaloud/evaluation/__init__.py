"""Scores of episodes, with intervals."""
