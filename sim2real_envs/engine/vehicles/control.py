"""The controller beneath the env API. It turns a waypoint or a velocity into driver commands.

A proportional loop on position feeds a proportional-integral loop on velocity, which together are
a PID. It runs at every tick of the Kalman filter, however slowly the policy thinks.
"""

import math

import numpy as np

from ..kernels.geometry import clamp, length, put, turn
from ..kernels.jit import Record, compiled, inlined
from ..scene.layout import record
from .dynamics import AXES
from .kalman import FILTER, TICK_S, pose_ago, predict, start_filter

CONTROLS = ("velocity", "waypoint")

_SPEED_PER_METRE = 1.0  # a waypoint kept 0.5 m ahead gives 0.5 m/s
_YAW_RATE_PER_RADIAN = 2.0
_STEERING_RANGE_M = 0.25  # a nearer waypoint has no useful bearing, so turning fades out
_ACCELERATION_PER_MPS = 2.3
_TRIM_PER_METRE, _MAX_TRIM_MPS2 = 0.3, 0.4

_VELOCITY, _WAYPOINT, _DIRECT = range(3)

CONTROLLER = record(
    estimator=FILTER,
    target=AXES,  # rates in the body frame, a point in the odometry frame, or a driver's command
    target_kind="i8",
    speed_cap_mps="f8",  # slows the robot along the same path
    trim=("f8", 2),  # the integral term, in the odometry frame, where wind is steady
    velocity_error=("f8", 2),
    command=AXES,
)


@inlined
def rates_towards(forward: float, left: float, up: float, model: Record) -> tuple[float, ...]:
    """The body-frame velocity and yaw rate that lead to a body-frame point."""
    distance_m, limits = math.hypot(forward, left), model.speed_limits
    turning = min(distance_m / _STEERING_RANGE_M, 1.0) ** 2 * math.atan2(left, abs(forward))
    yaw_rate = _YAW_RATE_PER_RADIAN * turning
    if not model.flies:  # pure pursuit, a little tighter so that the line stays in view
        yaw_rate = 2.5 * turning * min(_SPEED_PER_METRE, limits[0] / max(distance_m, 1e-6))
        left = up = 0.0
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
    controller.speed_cap_mps = math.inf
    put(controller.trim, (0.0, 0.0))
    put(controller.command, controller.target)


@inlined
def set_velocity(controller: Record, rates: np.ndarray) -> None:
    put(controller.target, rates)
    controller.target_kind = _VELOCITY


@inlined
def set_waypoint(controller: Record, waypoint: np.ndarray, age_ticks: int) -> None:
    """Fix a waypoint in the world, from where the robot was when its picture was taken."""
    pose = pose_ago(controller.estimator, age_ticks)
    x, y = turn(waypoint[0], waypoint[1], pose[3])
    put(controller.target, (pose[0] + x, pose[1] + y, pose[2] + waypoint[2]))
    controller.target_kind = _WAYPOINT


@inlined
def set_command(controller: Record, model: Record, command: np.ndarray) -> None:
    """Pass a driver's command through. As on the Bebop, no tilt at all means to brake and hover."""
    put(controller.target, command)
    controller.target_kind = _DIRECT
    if model.tilts and command[0] == 0 and command[1] == 0:
        set_velocity(
            controller, (0.0, 0.0, command[2] * model.gains[2], command[3] * model.gains[3])
        )


@compiled
def steer(controller: Record, model: Record) -> None:
    """Set `controller.command`, in the driver's units. No time passes."""
    now, target, command = controller.estimator.now, controller.target, controller.command
    yaw = now.pose[3]
    put(command, target)
    put(controller.velocity_error, (0.0, 0.0))
    if controller.target_kind == _DIRECT:
        return
    if controller.target_kind == _WAYPOINT:
        forward, left = turn(target[0] - now.pose[0], target[1] - now.pose[1], -yaw)
        put(command, rates_towards(forward, left, target[2] - now.pose[2], model))
    slowing = min(1.0, controller.speed_cap_mps / max(length(command), 1e-9))
    for axis in range(4):
        command[axis] *= slowing
    if model.tilts:
        velocity, trim = (
            turn(now.rates[0], now.rates[1], -yaw),
            turn(controller.trim[0], controller.trim[1], -yaw),
        )
        errors = command[0] - velocity[0], command[1] - velocity[1]
        put(controller.velocity_error, turn(errors[0], errors[1], yaw))
        for axis in range(2):
            command[axis] = (
                _ACCELERATION_PER_MPS * errors[axis]
                + model.drags_per_s[axis] * velocity[axis]
                + trim[axis]
            )
    for axis in range(4):
        limit = model.command_limits[axis]
        command[axis] = clamp(command[axis] / model.gains[axis], -limit, limit)


@compiled
def tick(controller: Record, model: Record) -> None:
    """Let one tick pass under the present command."""
    for axis in range(2):
        total = controller.trim[axis] + _TRIM_PER_METRE * controller.velocity_error[axis] * TICK_S
        controller.trim[axis] = clamp(total, -_MAX_TRIM_MPS2, _MAX_TRIM_MPS2)
    predict(controller.estimator, model, controller.command)
