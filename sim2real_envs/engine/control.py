"""The controller beneath the env API. It turns a waypoint or a velocity into driver commands.

A proportional loop on position feeds a proportional-integral loop on velocity, which together are
a PID. It runs at every tick of the Kalman filter, however slowly the policy thinks.
"""

import math

import numpy as np

from .dynamics import AXES
from .geometry import clamp, put, turn
from .jit import Record, compiled, inlined
from .kalman import FILTER, TICK_S, pose_ago, predict, start_filter
from .scene import record

CONTROLS = ("velocity", "waypoint")

_SPEED_PER_METRE = 1.0  # a waypoint kept 0.5 m ahead gives 0.5 m/s
_YAW_RATE_PER_RADIAN = 2.0
_STEERING_RANGE_M = 0.25  # a nearer waypoint has no useful bearing, so turning fades out
_ACCELERATION_PER_MPS = 2.3
_TRIM_PER_METRE, _MAX_TRIM_MPS2 = 0.3, 0.4

CONTROLLER = record(
    estimator=FILTER,
    target=AXES,  # a point in the odometry frame, or rates in the body's
    trim=("f8", 2),  # the integral term, in the odometry frame, where wind is steady
    command=AXES,
    has_waypoint="?",
)


@inlined
def rates_towards(forward: float, left: float, up: float, limits: np.ndarray) -> tuple[float, ...]:
    """The body-frame velocity and yaw rate that lead to a body-frame point."""
    fade = min(math.hypot(forward, left) / _STEERING_RANGE_M, 1.0) ** 2
    yaw_rate = _YAW_RATE_PER_RADIAN * fade * math.atan2(left, abs(forward))
    return (
        clamp(_SPEED_PER_METRE * forward, -limits[0], limits[0]),
        clamp(_SPEED_PER_METRE * left, -limits[1], limits[1]),
        clamp(_SPEED_PER_METRE * up, -limits[2], limits[2]),
        clamp(yaw_rate, -limits[3], limits[3]),
    )


@compiled
def start_controller(controller: Record, motion: Record) -> None:
    start_filter(controller.estimator, motion)
    set_velocity(controller, (0.0, 0.0, 0.0, 0.0))
    put(controller.trim, (0.0, 0.0))
    put(controller.command, controller.target)


@inlined
def set_velocity(controller: Record, rates: np.ndarray) -> None:
    put(controller.target, rates)
    controller.has_waypoint = False


@inlined
def set_waypoint(controller: Record, waypoint: np.ndarray, age_ticks: int) -> None:
    """Fix a waypoint in the world, from where the robot was when its picture was taken."""
    pose = pose_ago(controller.estimator, age_ticks)
    x, y = turn(waypoint[0], waypoint[1], pose[3])
    put(controller.target, (pose[0] + x, pose[1] + y, pose[2] + waypoint[2]))
    controller.has_waypoint = True


@compiled
def steer(controller: Record, model: Record) -> None:
    """Set `controller.command` for the next tick, each axis from -1 to 1."""
    now, target, trim = controller.estimator.now, controller.target, controller.trim
    yaw = now.pose[3]
    wanted = target[0], target[1], target[2], target[3]
    if controller.has_waypoint:
        forward, left = turn(target[0] - now.pose[0], target[1] - now.pose[1], -yaw)
        wanted = rates_towards(forward, left, target[2] - now.pose[2], model.speed_limits)

    velocity, body_trim = turn(now.rates[0], now.rates[1], -yaw), turn(trim[0], trim[1], -yaw)
    errors = wanted[0] - velocity[0], wanted[1] - velocity[1]
    world_errors = turn(errors[0], errors[1], yaw)
    for axis in range(2):
        push = _ACCELERATION_PER_MPS * errors[axis] + model.drags_per_s[axis] * velocity[axis]
        controller.command[axis] = clamp((push + body_trim[axis]) / model.gains[axis], -1.0, 1.0)
        controller.command[2 + axis] = clamp(wanted[2 + axis] / model.gains[2 + axis], -1.0, 1.0)
        total = trim[axis] + _TRIM_PER_METRE * world_errors[axis] * TICK_S
        trim[axis] = clamp(total, -_MAX_TRIM_MPS2, _MAX_TRIM_MPS2)
    predict(controller.estimator, model, controller.command)
