"""The rates at which a robot moved: its odometry's twist, unless the poses contradict that."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.linalg import norm
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import median_filter

from sim2real_envs.errors import UsageError

from ..supervision.autopilot import turned

LEAST_RATE_RANGE = 0.05  # m/s or rad/s
_AXES = {"velocity": [0, 1], "climb rate": [2], "yaw rate": [3]}
_SMOOTHING_S = 0.2
_COMPARING_S = 1.0
_SCALE_WITHIN, _SCATTER_WITHIN, _SIDEWAYS_WITHIN = 0.02, 0.05, 0.2  # shares of the motion
_JUMP_TIMES_USUAL, _LEAST_JUMP_PER_S = 3, 1.0
_LEAST_GAP_S = 0.5
_LATE_BEYOND_S = 0.01


class Odometry(NamedTuple):
    """Rates are x, y, z and yaw, in the body frame."""

    times: np.ndarray
    rates: np.ndarray
    from_poses: np.ndarray
    """For each axis, whether its rates are the poses' means over `_SMOOTHING_S`."""
    is_sound: np.ndarray
    """For each report, false where such a mean would span a jump or a gap."""

    def as_measured(self, rates: np.ndarray, travel: np.ndarray) -> np.ndarray:
        """A model's rates, smoothed as these were. `travel` is their integral."""
        return np.where(self.from_poses, _mean_rates(travel, self.times, _SMOOTHING_S), rates)


def measure_rates(
    times: np.ndarray,
    poses: np.ndarray,
    twists: np.ndarray,
    can_slide: bool,
    note: Callable[[str], None],
) -> Odometry:
    """The body's rates over a drive, from its odometry."""
    yaws = np.unwrap(poses[:, 3])
    steps = np.diff(np.c_[poses[:, :3], yaws], axis=0)
    is_break = _breaks(steps, np.diff(times))
    steps = each_turned(steps, -(yaws[1:] + yaws[:-1]) / 2) * ~is_break[:, None]
    travel = np.r_[np.zeros((1, 4)), steps.cumsum(axis=0)]
    is_compared = _is_unbroken(is_break, times, _COMPARING_S)
    if is_compared.sum() < 2:
        return Odometry(times, twists, np.zeros(4, bool), np.ones(len(times), bool))

    def compared(travel: np.ndarray) -> np.ndarray:
        return _mean_rates(travel, times, _COMPARING_S)[is_compared]

    def integrated(rates: np.ndarray) -> np.ndarray:
        return compared(cumulative_trapezoid(rates, times, axis=0, initial=0))

    moved, told, from_poses = compared(travel), integrated(twists), np.zeros(4, bool)
    if not yaws.any() and spans(told)[3] > LEAST_RATE_RANGE:  # these poses have no heading
        moved[:] = 0
    elif not can_slide and _goes_sideways(moved):
        if _goes_sideways(told) or spans(told)[0] <= LEAST_RATE_RANGE:
            raise UsageError(
                "by its odometry the robot goes sideways, which it cannot: check that the "
                "odometry's child frame has x forward"
            )
        moved[:, :2] = 0
        note("the odometry's poses go sideways, so its velocity was not checked against them")
    in_body = each_turned(twists, -yaws)
    is_moving = spans(moved) > LEAST_RATE_RANGE
    if is_moving[:2].any() and _error(integrated(in_body), moved) < 0.5 * _error(told, moved):
        twists, told = in_body, integrated(in_body)
        note("the odometry's velocity is in the world's frame, and was turned into the body's")
    for name, axes in _AXES.items():
        both = told[:, axes], moved[:, axes]
        if is_moving[axes].any() and (not _agrees(*both) or _is_late(*both, times[is_compared])):
            from_poses[axes] = True
            if twists[:, axes].any():  # a driver may leave one out, as the Bebop's does the yaw's
                note(f"the odometry's {name} contradicts its poses, so the poses were fitted")
    is_sound = _is_unbroken(is_break, times, _SMOOTHING_S) | ~from_poses.any()
    smoothed = _mean_rates(travel, times, _SMOOTHING_S)
    return Odometry(times, np.where(from_poses, smoothed, twists), from_poses, is_sound)


def spans(rates: np.ndarray) -> np.ndarray:
    """The range of each column, less its outliers."""
    return np.ptp(np.quantile(rates, [0.02, 0.98], axis=0), axis=0)


def _goes_sideways(rates: np.ndarray) -> bool:
    """Beyond the swing of a point that is ahead of the axle."""
    slip = rates[:, 1] - rates[:, 3:] @ np.linalg.lstsq(rates[:, 3:], rates[:, 1], rcond=None)[0]
    is_skewed = norm(slip) > _SIDEWAYS_WITHIN * norm(rates[:, :2]) + _roughness(slip)
    return bool(is_skewed and spans(rates)[1] > LEAST_RATE_RANGE)


def _error(told: np.ndarray, moved: np.ndarray) -> float:
    return float(norm((told - moved)[:, :2]))


def _agrees(told: np.ndarray, moved: np.ndarray) -> bool:
    # Noise only shrinks the slope of either on the other, so a slope over 1 is a wrong scale.
    is_to_scale = np.sum(told * moved) < (1 + _SCALE_WITHIN) * min(norm(told), norm(moved)) ** 2
    is_close = norm(told - moved) < _SCATTER_WITHIN * norm(moved) + _roughness(moved)
    return bool(is_to_scale and is_close)


def _is_late(told: np.ndarray, moved: np.ndarray, times: np.ndarray) -> bool:
    """As a twist is that the driver smoothed. Its delay would be taken for the robot's own."""
    change, error = np.gradient(told, times, axis=0), moved - told
    overlap = np.sum(change * error)  # the delay by least squares, times the square of `change`
    # Poses that are summed from a true twist lead it by half a report.
    allowed_s = 0.5 * np.median(np.diff(times)) + _LATE_BEYOND_S
    is_main_error = overlap > 0.5 * norm(change) * norm(error)
    return bool(is_main_error and overlap > allowed_s * norm(change) ** 2)


def _roughness(rates: np.ndarray) -> float:
    """The error that noise can explain, or being early or late by one report."""
    return float(norm(np.diff(rates, axis=0)))


def _breaks(steps: np.ndarray, intervals_s: np.ndarray) -> np.ndarray:
    """Which steps are no measure of motion: the pose jumps, or reports are missing."""
    usual_s = np.median(intervals_s)
    speeds = np.abs(steps) / intervals_s.clip(usual_s)[:, None]
    sustained = np.quantile(median_filter(speeds, (5, 1)), 0.98, axis=0)
    frequent = np.quantile(speeds, 0.9, axis=0)  # of poses that change only in some reports
    fastest = _JUMP_TIMES_USUAL * np.maximum(sustained, frequent) + _LEAST_JUMP_PER_S
    return (speeds > fastest).any(axis=1) | (intervals_s > max(_LEAST_GAP_S, 3 * usual_s))


def _window(times: np.ndarray, width_s: float) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last report of a window around each."""
    reach = max(1, round(width_s / 2 / np.quantile(np.diff(times), 0.9)))
    middles = np.arange(len(times))
    return (middles - reach).clip(0), (middles + reach).clip(0, len(times) - 1)


def _mean_rates(travel: np.ndarray, times: np.ndarray, width_s: float) -> np.ndarray:
    first, last = _window(times, width_s)
    return (travel[last] - travel[first]) / (times[last] - times[first])[:, None]


def _is_unbroken(is_break: np.ndarray, times: np.ndarray, width_s: float) -> np.ndarray:
    (first, last), so_far = _window(times, width_s), np.r_[0, is_break.cumsum()]
    return so_far[first] == so_far[last]


def each_turned(rates: np.ndarray, yaws: np.ndarray) -> np.ndarray:
    """Rates with each row's x and y turned anticlockwise by its own yaw."""
    return np.array([turned(*each) for each in zip(rates, yaws, strict=True)])
