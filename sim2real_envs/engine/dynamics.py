"""How a robot answers its driver's commands. The simulator and the Kalman filter both use it."""

import math

import numpy as np

from .geometry import Vector, clamp, put, turn, wrap_angle
from .jit import Record, compiled, inlined
from .robot import Robot
from .scene import record

GRAVITY_MPS2 = 9.81
AXES = ("f8", 4)  # x, y, z, yaw

MODEL = record(speed_limits=AXES, gains=AXES, lags_s=AXES, drags_per_s=("f8", 2))
# Pose and rates are in the world's frame. `lean` is the forward and left acceleration from tilt.
MOTION = record(pose=AXES, rates=AXES, lean=("f8", 2))


def nominal_model(robot: Robot) -> np.ndarray:
    """An array of one `MODEL`."""
    return np.array([(robot.speed_limits, robot.gains, robot.lags_s, robot.drags_per_s)], MODEL)


@inlined
def copy_motion(target: Record, source: Record) -> None:
    put(target.pose, source.pose)
    put(target.rates, source.rates)
    put(target.lean, source.lean)


@inlined
def _lagged(response: float, model: Record, command: np.ndarray, axis: int, dt_s: float) -> float:
    settled = model.gains[axis] * clamp(command[axis], -1.0, 1.0)
    return response + (settled - response) * min(dt_s / (model.lags_s[axis] + dt_s / 2), 1.0)


@compiled
def advance(motion: Record, model: Record, command: np.ndarray, dt_s: float) -> None:
    pose, rates, lean = motion.pose, motion.rates, motion.lean
    for axis in range(2):
        lean[axis] = _lagged(lean[axis], model, command, axis, dt_s)
        rates[2 + axis] = _lagged(rates[2 + axis], model, command, 2 + axis, dt_s)
    forward, left = turn(rates[0], rates[1], -pose[3])
    forward += (lean[0] - model.drags_per_s[0] * forward) * dt_s
    left += (lean[1] - model.drags_per_s[1] * left) * dt_s
    rates[0], rates[1] = turn(forward, left, pose[3])
    for axis in range(4):
        pose[axis] += rates[axis] * dt_s
    pose[3] = wrap_angle(pose[3])


@inlined
def attitude(motion: Record) -> Vector:
    """Roll, pitch and yaw: a quadrotor points its thrust where it accelerates."""
    forward, left = motion.lean[0], motion.lean[1]
    roll = -math.atan2(left, math.hypot(forward, GRAVITY_MPS2))
    return roll, math.atan2(forward, GRAVITY_MPS2), motion.pose[3]
