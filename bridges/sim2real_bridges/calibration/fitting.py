"""Fits the simulator's own dynamics to a log of commands and odometry."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.optimize import least_squares

from sim2real_envs import Robot
from sim2real_envs.engine.vehicles import onboard
from sim2real_envs.engine.vehicles.dynamics import MOTION, nominal_model
from sim2real_envs.engine.vehicles.robot import AXIS_NAMES, MAX_LATENCY_S
from sim2real_envs.errors import UsageError

from .odometry import LEAST_RATE_RANGE, Odometry, spans

STEP_S = 1 / 240
_LEAST_EXPLAINED = 0.5  # of an axis's variance


class Log(NamedTuple):
    """Seconds on one clock. Commands are x, y, z and yaw, in the body frame."""

    command_times: np.ndarray
    commands: np.ndarray
    odometry: Odometry


class Fit(NamedTuple):
    """The dynamics that explain a log best, and how well they do."""

    robot: Robot
    """With fitted gains, lags and drags."""
    delay_s: float
    """From a command until the robot starts to answer it."""
    axes: list[int]
    times: np.ndarray
    measured: np.ndarray
    modelled: np.ndarray


def fit_dynamics(log: Log, robot: Robot) -> Fit:
    """Axes that the log does not exercise keep `robot`'s values."""
    is_sound = log.odometry.is_sound
    measured = log.odometry.rates[is_sound]
    ranges = spans(measured)
    axes = [
        a for a in robot.axes if ranges[a] > LEAST_RATE_RANGE and np.ptp(log.commands[:, a]) > 0
    ]
    if not axes:
        raise UsageError(
            "the bag has too little motion to fit: record the robot starting, stopping and "
            "turning for some 20 s"
        )
    dragged = [axis for axis in axes if axis < 2 and robot.tilts]

    def unpack(values: np.ndarray) -> Robot:
        gains, lags_s, drags = (
            np.array(robot.gains),
            np.array(robot.lags_s),
            np.array(robot.drags_per_s),
        )
        gains[axes], lags_s[axes], drags[dragged] = np.split(values[1:], [len(axes), 2 * len(axes)])
        return replace(
            robot,
            gains=tuple(gains.tolist()),
            lags_s=tuple(lags_s.tolist()),
            drags_per_s=tuple(drags.tolist()),
        )

    def model(values: np.ndarray) -> np.ndarray:
        return _replay(log, unpack(values), values[0])[is_sound]

    counts = [1, len(axes), len(axes), len(dragged)]
    bounds = np.repeat([0, 1e-3, 0.01, 0], counts), np.repeat([MAX_LATENCY_S, 50, 5, 10], counts)
    rest = np.r_[
        np.take(robot.gains, axes), np.take(robot.lags_s, axes), np.take(robot.drags_per_s, dragged)
    ]
    # Delay and lag trade against each other, so start from both a short delay and a long one.
    best = min(
        (
            least_squares(
                lambda v: ((model(v) - measured) / ranges.clip(1e-9))[:, axes].ravel(),
                np.clip(np.r_[delay_s, rest], *bounds),
                bounds=bounds,
                loss="soft_l1",
                f_scale=0.1,
            )
            for delay_s in (0.03, 0.3)
        ),
        key=lambda result: result.cost,
    ).x
    modelled = model(best)
    for axis in axes:
        explained = 1 - np.mean((modelled - measured)[:, axis] ** 2) / measured[:, axis].var()
        if explained < _LEAST_EXPLAINED:
            raise UsageError(
                f"the commands do not explain the {AXIS_NAMES[axis]} odometry: there is too "
                "little motion beside its noise, or the topics or their signs are wrong, or "
                "something else drove the robot"
            )
    return Fit(unpack(best), float(best[0]), axes, log.odometry.times[is_sound], measured, modelled)


def _replay(log: Log, robot: Robot, delay_s: float) -> np.ndarray:
    """The model's body rates, as the odometry would have given them."""
    odometry = log.odometry
    times = np.arange(odometry.times[0], odometry.times[-1] + 2 * STEP_S, STEP_S)
    # Each step takes the mean of the held command, so that the result is smooth in the delay.
    knots = np.r_[log.command_times, max(times[-1], log.command_times[-1]) + 1]
    integrals = np.r_[np.zeros((1, 4)), (log.commands * np.diff(knots)[:, None]).cumsum(axis=0)]
    commands = np.diff(_sampled(integrals, knots, times - delay_s), axis=0) / STEP_S
    # With no tilt commanded, a drone brakes by itself, which is not the model's to explain.
    coasting = robot.tilts & (np.abs(commands[:, :2]).max(axis=1) < 1e-9)
    model, motion, states = nominal_model(robot), np.zeros(1, MOTION), np.zeros((len(times), 5))
    model["command_limits"] = np.inf if not robot.tilts else 1
    motion["rates"] = states[0, :4] = odometry.rates[0]
    onboard.replay(
        motion,
        model,
        commands,
        coasting,
        _sampled(odometry.rates, odometry.times, times),
        STEP_S,
        states[1:],
    )
    rates = states[:, :4]
    travel = cumulative_trapezoid(rates, dx=STEP_S, axis=0, initial=0)
    return odometry.as_measured(
        *(_sampled(each, times, odometry.times) for each in (rates, travel))
    )


def _sampled(columns: np.ndarray, times: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(wanted, times, column) for column in columns.T], axis=1)
