"""How a robot answers its driver's commands. The simulator and the Kalman filter both use it."""

import math

import numpy as np

from ..kernels.geometry import Vector, clamp, put, turn, wrap_angle
from ..kernels.jit import Record, compiled, inlined
from ..scene.layout import record
from .robot import Robot

GRAVITY_MPS2 = 9.81
AXES = ("f8", 4)  # x, y, z, yaw

MODEL = record(
    speed_limits=AXES,
    command_limits=AXES,
    gains=AXES,
    lags_s=AXES,
    drags_per_s=("f8", 2),
    skid="f8",
    flies="?",
    tilts="?",
)
# Pose and rates are in the world's frame. `lean` is the forward and left acceleration from tilt.
MOTION = record(pose=AXES, rates=AXES, lean=("f8", 2))


def nominal_model(robot: Robot) -> np.ndarray:
    """An array of one `MODEL`."""
    return np.array([tuple(getattr(robot, name) for name in MODEL.names or ())], MODEL)


@inlined
def copy_motion(target: Record, source: Record) -> None:
    put(target.pose, source.pose)
    put(target.rates, source.rates)
    put(target.lean, source.lean)


@inlined
def _lagged(response: float, model: Record, command: np.ndarray, axis: int, dt_s: float) -> float:
    limit = model.command_limits[axis]
    settled = model.gains[axis] * clamp(command[axis], -limit, limit)
    return response + (settled - response) * min(dt_s / (model.lags_s[axis] + dt_s / 2), 1.0)


@compiled
def advance(motion: Record, model: Record, command: np.ndarray, dt_s: float) -> None:
    """Move on by `dt_s` under a driver's command, in place."""
    pose, rates, lean = motion.pose, motion.rates, motion.lean
    for axis in range(2, 4):
        rates[axis] = _lagged(rates[axis], model, command, axis, dt_s)
    forward, left = turn(rates[0], rates[1], -pose[3])
    if model.tilts:
        for axis in range(2):
            lean[axis] = _lagged(lean[axis], model, command, axis, dt_s)
        forward += (lean[0] - model.drags_per_s[0] * forward) * dt_s
        left += (lean[1] - model.drags_per_s[1] * left) * dt_s
    elif model.flies:
        lean[0] = (_lagged(forward, model, command, 0, dt_s) - forward) / dt_s
        lean[1] = (_lagged(left, model, command, 1, dt_s) - left) / dt_s
        forward, left = forward + lean[0] * dt_s, left + lean[1] * dt_s
    else:  # wheels turn the velocity with the body, and do not slide
        speed = math.copysign(math.hypot(forward, left), forward)
        forward, left = _lagged(speed, model, command, 0, dt_s), 0.0
    rates[0], rates[1] = turn(forward, left, pose[3])
    for axis in range(4):
        pose[axis] += rates[axis] * dt_s
    pose[3] = wrap_angle(pose[3])


@compiled
def advance_skidding(
    motion: Record, model: Record, command: np.ndarray, dt_s: float, phase: float
) -> None:
    """`advance`, fitted to a skid steer under ODE, whose friction depends on the heading.

    The yaw rate jumps as the robot turns past each world axis, and fades until the next. It grows
    as weight leaves the inner wheels, up to that of wheels that do not slip. The tail swings out.
    """
    pose, gain = motion.pose, model.gains[3]
    wanted, speed = gain * command[3], math.hypot(motion.rates[0], motion.rates[1])
    past_axis = (math.copysign(2 / math.pi, wanted) * pose[3] + phase) % 1
    grip = min((1.4 - 0.72 * past_axis) * (1 + 0.13 * speed * abs(wanted)), 1.9)
    model.gains[3] = gain * (1 + model.skid * (grip - 1))
    advance(motion, model, command, dt_s)
    model.gains[3] = gain
    slide = turn(0.0, -0.04 * model.skid * motion.rates[3] * dt_s, pose[3])
    put(pose, (pose[0] + slide[0], pose[1] + slide[1]))


@inlined
def attitude(motion: Record) -> Vector:
    """Roll, pitch and yaw: a quadrotor points its thrust where it accelerates."""
    forward, left = motion.lean[0], motion.lean[1]
    roll = -math.atan2(left, math.hypot(forward, GRAVITY_MPS2))
    return roll, math.atan2(forward, GRAVITY_MPS2), motion.pose[3]
