"""Paths as evenly spaced points, each with its distance along the path."""

import math

import numpy as np

from ..kernels.geometry import clamp
from ..kernels.jit import compiled, inlined

_BEND_GAIN_M = 0.05  # inside a smooth bend, a path's nearest point is a little faster than a robot


def distances_along(points: np.ndarray) -> np.ndarray:
    """How far along the path each of its points lies."""
    return np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]


def evenly_spaced(points: np.ndarray, spacing_m: float) -> np.ndarray:
    """The same path from end to end, through points about `spacing_m` apart."""
    along_m = distances_along(points)
    even = np.linspace(0, along_m[-1], round(along_m[-1] / spacing_m) + 1)
    return np.stack([np.interp(even, along_m, axis) for axis in points.T], axis=1)


@inlined
def point_at(
    points: np.ndarray, along_m: np.ndarray, distance_m: float
) -> tuple[float, float, float]:
    """The x, y and heading at a distance along the path, which stops at its ends."""
    index = int(clamp(distance_m / along_m[-1] * (len(points) - 1), 0.0, len(points) - 2))
    while index > 0 and along_m[index] > distance_m:
        index -= 1
    while index < len(points) - 2 and along_m[index + 1] < distance_m:
        index += 1
    share = clamp(
        (distance_m - along_m[index]) / max(along_m[index + 1] - along_m[index], 1e-9), 0.0, 1.0
    )
    dx, dy = points[index + 1, 0] - points[index, 0], points[index + 1, 1] - points[index, 1]
    return points[index, 0] + share * dx, points[index, 1] + share * dy, math.atan2(dy, dx)


@compiled
def locate(
    points: np.ndarray, along_m: np.ndarray, x: float, y: float, first: int, last: int
) -> tuple[int, float, float]:
    """The nearest of the pieces `first` to `last`, the distance along the path, and off it."""
    best, best_along, best_gap = 0, 0.0, math.inf
    for index in range(max(first, 0), min(last + 1, len(points) - 1)):
        dx, dy = points[index + 1, 0] - points[index, 0], points[index + 1, 1] - points[index, 1]
        px, py = x - points[index, 0], y - points[index, 1]
        share = clamp((px * dx + py * dy) / max(dx * dx + dy * dy, 1e-18), 0.0, 1.0)
        gap = (px - share * dx) ** 2 + (py - share * dy) ** 2
        if gap < best_gap - 1e-12:
            best, best_gap = index, gap
            best_along = along_m[index] + share * (along_m[index + 1] - along_m[index])
    return best, best_along, math.sqrt(best_gap)


@inlined
def paced(due_m: float, dx: float, dy: float) -> float:
    """How much of the progress that is due a step of `dx`, `dy` may take.

    A path's nearest point leaps ahead inside a corner. Later steps make up the rest.
    """
    most_m = math.sqrt(dx * dx + dy * dy) + _BEND_GAIN_M
    return clamp(due_m, -most_m, most_m)
