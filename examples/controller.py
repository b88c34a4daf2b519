"""A controller with no learning in it.

sim2real eval examples/controller.py:follow --segmenter line
"""

import numpy as np


def follow(mask: np.ndarray) -> list[float]:
    """From class ids to forward, left, up and yaw rate, each from -1 to 1."""
    rows, columns = np.nonzero(mask)
    if len(rows) < 20:
        return [0, 0, 0, 0]
    leftness = 1 - 2 * columns / mask.shape[1]
    ahead = leftness[rows <= np.median(rows)].mean()
    return [0.4, leftness.mean(), 0, 2 * ahead]
