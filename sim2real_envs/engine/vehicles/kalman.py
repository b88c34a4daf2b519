"""An asynchronous Kalman filter: a pose at every control tick, from slow and late odometry.

Each tick predicts from the command sent. A report restarts from the report before it, replays the
commands up to its own time, corrects there, and replays the rest. The state stays in the odometry
frame, so turning far from the origin is not taken for motion, and the yaw innovation is wrapped.
"""

import numpy as np

from ..kernels.geometry import put, wrap_angle
from ..kernels.jit import Record, compiled, inlined
from ..scene.layout import record
from .dynamics import MOTION, advance, copy_motion

TICK_HZ = 30
TICK_S = 1 / TICK_HZ
HISTORY_TICKS = 64

_POSE_NOISE, _RATE_NOISE = 0.01**2, 0.02**2  # variances of a report
_POSE_DRIFT, _RATE_DRIFT = 0.01**2, 0.3**2  # variances that the model gains each second

FILTER = record(
    now=MOTION,
    corrected=MOTION,  # at the last report's time
    covariances=("f8", (4, 3)),  # there, for each axis: pose², pose × rate, rate²
    commands=("f8", (HISTORY_TICKS, 4)),  # by tick, round and round
    poses=("f8", (HISTORY_TICKS, 4)),
    tick="i8",
    corrected_tick="i8",
)


@compiled
def start_filter(estimator: Record, motion: Record) -> None:
    copy_motion(estimator.now, motion)
    copy_motion(estimator.corrected, motion)
    for axis in range(4):
        put(estimator.covariances[axis], (_POSE_NOISE, 0.0, _RATE_NOISE))
    put(estimator.poses[0], motion.pose)
    estimator.tick = estimator.corrected_tick = 0


@compiled
def predict(estimator: Record, model: Record, command: np.ndarray) -> None:
    """Go forward one tick, during which `command` holds."""
    if estimator.tick - estimator.corrected_tick >= HISTORY_TICKS - 1:
        _replay_to(estimator, model, estimator.corrected_tick + 1)  # before it is overwritten
    put(estimator.commands[estimator.tick % HISTORY_TICKS], command)
    advance(estimator.now, model, command, TICK_S)
    estimator.tick += 1
    put(estimator.poses[estimator.tick % HISTORY_TICKS], estimator.now.pose)


@compiled
def correct(estimator: Record, model: Record, report: Record, age_ticks: int) -> None:
    """Take in the pose and linear rates of a `MOTION`. One older than the last is ignored."""
    tick = estimator.tick - age_ticks
    if tick < estimator.corrected_tick:
        return
    _replay_to(estimator, model, tick)
    state = estimator.corrected
    for axis in range(4):
        error = report.pose[axis] - state.pose[axis]
        _update(estimator, axis, wrap_angle(error) if axis == 3 else error, 0, _POSE_NOISE)
        if axis < 3:  # the Bebop reports no yaw rate
            _update(estimator, axis, report.rates[axis] - state.rates[axis], 1, _RATE_NOISE)
    copy_motion(estimator.now, state)
    put(estimator.poses[tick % HISTORY_TICKS], state.pose)
    for later in range(tick, estimator.tick):
        advance(estimator.now, model, estimator.commands[later % HISTORY_TICKS], TICK_S)
        put(estimator.poses[(later + 1) % HISTORY_TICKS], estimator.now.pose)


@inlined
def pose_ago(estimator: Record, age_ticks: int) -> tuple[float, ...]:
    tick = max(estimator.tick - min(age_ticks, HISTORY_TICKS - 1), 0)
    pose = estimator.poses[tick % HISTORY_TICKS]
    return pose[0], pose[1], pose[2], pose[3]


@compiled
def _replay_to(estimator: Record, model: Record, tick: int) -> None:
    for earlier in range(estimator.corrected_tick, tick):
        advance(estimator.corrected, model, estimator.commands[earlier % HISTORY_TICKS], TICK_S)
        for axis in range(4):
            spread = estimator.covariances[axis]
            spread[0] += TICK_S * (2 * spread[1] + TICK_S * spread[2] + _POSE_DRIFT)
            spread[1] += TICK_S * spread[2]
            spread[2] += TICK_S * _RATE_DRIFT
    estimator.corrected_tick = tick


@inlined
def _update(estimator: Record, axis: int, error: float, measured: int, variance: float) -> None:
    """The scalar update for one axis's pose (`measured` 0) or rate (1)."""
    spread = estimator.covariances[axis]
    with_pose, with_rate = spread[measured], spread[measured + 1]
    total = spread[2 * measured] + variance
    estimator.corrected.pose[axis] += with_pose / total * error
    estimator.corrected.rates[axis] += with_rate / total * error
    spread[0] -= with_pose * with_pose / total
    spread[1] -= with_pose * with_rate / total
    spread[2] -= with_rate * with_rate / total
