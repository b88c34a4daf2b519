"""Learners, which need the `train` extra."""
