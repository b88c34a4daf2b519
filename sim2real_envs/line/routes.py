"""The shapes of lines: points on the floor, `SPACING_M` apart."""

import math
from typing import Any

import numpy as np

from ..engine.kernels.geometry import put
from ..engine.kernels.jit import compiled, inlined
from ..engine.kernels.rng import jitter, uniform
from ..engine.scene.paths import distances_along, evenly_spaced
from ..errors import UsageError

SPACING_M = 0.08
MAX_LENGTH_M = 200.0
SHAPES = ("spline", "paper", "spiral")
SPLINE, PAPER, SPIRAL, GIVEN = range(4)
LONGEST_SHAPE_M = 11.0

_KNOT_M = 1.0
_SHARPEST_TURN_RAD = 1.25  # between knots
_WIDEST_HEADING_RAD = 1.75  # keeps a line from curling back across itself


def resample(points: Any) -> np.ndarray:
    """A user's points, joined by straight pieces and spaced evenly."""
    try:
        given = np.array(points, float)
    except (TypeError, ValueError):
        given = np.zeros(0)
    if given.ndim != 2 or given.shape[1] != 2 or not np.isfinite(given).all():
        raise UsageError(
            f"line must be one of {', '.join(SHAPES)}, or (x, y) points in metres, as in "
            f"--set 'line=[[0,0],[2,0],[3,1]]'; got {points!r:.80}"
        )
    along = distances_along(given)
    if not 0.5 <= along[-1] <= MAX_LENGTH_M or np.abs(given).max() > MAX_LENGTH_M:
        raise UsageError(
            f"a line must be 0.5 to {MAX_LENGTH_M:g} m long, and lie within {MAX_LENGTH_M:g} m of "
            f"the origin; this one is {along[-1]:.4g} m long and reaches "
            f"{np.abs(given).max():.4g} m"
        )
    return evenly_spaced(given, SPACING_M)


@inlined
def _extend(points: np.ndarray, index: int, heading: float) -> None:
    x, y = points[index - 1, 0], points[index - 1, 1]
    put(points[index], (x + SPACING_M * math.cos(heading), y + SPACING_M * math.sin(heading)))


@compiled
def lay_spline(stream: np.ndarray, points: np.ndarray) -> int:
    """From the origin along +x, with a heading that is a quadratic B-spline. Returns the count."""
    count = int(uniform(stream, 9.0, LONGEST_SHAPE_M) / SPACING_M)
    before = knot = after = 0.0
    phase = 1.0
    put(points[0], (0.0, 0.0))
    for index in range(1, count):
        if phase >= 1:
            turn = math.copysign(
                uniform(stream, 0.1, 1.0) * _SHARPEST_TURN_RAD, jitter(stream, 1.0)
            )
            turn = turn if abs(after + turn) < _WIDEST_HEADING_RAD else -turn
            before, knot, after, phase = knot, after, after + turn, phase - 1
        _extend(
            points,
            index,
            knot + ((1 - phase) ** 2 * (before - knot) + phase**2 * (after - knot)) / 2,
        )
        phase += SPACING_M / _KNOT_M
    return count


@compiled
def lay_parabola(stream: np.ndarray, points: np.ndarray) -> int:
    """RARA's line: through (-1, a), the origin and (2, b), with a within ±1 and b within ±2."""
    a, b = jitter(stream, 1.0), jitter(stream, 2.0)
    bend, slope = (b + 2 * a) / 6, (b - 4 * a) / 6
    x, count = -1.0, 0
    while x < 2.0:
        put(points[count], (x, (bend * x + slope) * x))
        x, count = x + SPACING_M / math.hypot(1.0, 2 * bend * x + slope), count + 1
    put(points[count], (2.0, b))
    return count + 1


@compiled
def lay_spiral(stream: np.ndarray, points: np.ndarray) -> int:
    """Left or right, with a radius that shrinks from 2 m to 0.4 m over 10 m."""
    count, side, heading = int(10.0 / SPACING_M) + 1, math.copysign(1.0, jitter(stream, 1.0)), 0.0
    put(points[0], (0.0, 0.0))
    for index in range(1, count):
        _extend(points, index, heading)
        heading += side * SPACING_M / math.sqrt(4.0 - 3.84 * index / count)
    return count
