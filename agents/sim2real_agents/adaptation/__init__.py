"""Learns a street segmenter with no real labels. It needs the `train` extra."""
