"""Entry points to the controller and the dynamics, for bridges. Record arrays hold one robot."""

import numpy as np

from ..kernels.geometry import put, turn
from ..kernels.jit import kernel
from .control import set_velocity, set_waypoint, start_controller, steer, tick
from .dynamics import advance
from .kalman import correct


@kernel
def start(controller: np.ndarray, motion: np.ndarray) -> None:
    """Begin to control a robot whose motion is known."""
    start_controller(controller[0], motion[0])


@kernel
def take_report(
    controller: np.ndarray, model: np.ndarray, report: np.ndarray, age_ticks: int
) -> None:
    """Correct the estimate with odometry that was measured `age_ticks` ago."""
    correct(controller[0].estimator, model[0], report[0], age_ticks)


@kernel
def aim(controller: np.ndarray, target: np.ndarray, is_waypoint: bool, age_ticks: int) -> None:
    """Set a velocity, or a waypoint as it was seen `age_ticks` ago."""
    if is_waypoint:
        set_waypoint(controller[0], target, age_ticks)
    else:
        set_velocity(controller[0], target)


@kernel
def run_ticks(controller: np.ndarray, model: np.ndarray, ticks: int) -> None:
    """Let that many ticks pass, and then set the controller's `command`."""
    for _ in range(ticks):
        tick(controller[0], model[0])
    steer(controller[0], model[0])


@kernel
def replay(
    motions: np.ndarray,
    model: np.ndarray,
    commands: np.ndarray,
    follows: np.ndarray,
    measured: np.ndarray,
    dt_s: float,
    states: np.ndarray,
) -> None:
    """Write the body-frame rates and the yaw after each command.

    Where `follows` is true, the level velocity is taken from `measured` instead.
    """
    motion = motions[0]
    pose, rates = motion.pose, motion.rates
    for step in range(len(commands)):
        advance(motion, model[0], commands[step], dt_s)
        if follows[step]:
            put(rates, turn(measured[step + 1, 0], measured[step + 1, 1], pose[3]))
        forward, left = turn(rates[0], rates[1], -pose[3])
        put(states[step], (forward, left, rates[2], rates[3], pose[3]))
