"""Measures and films policies and their masks."""
