"""How the robot should have moved, by its commands alone."""

from collections import deque
from dataclasses import replace

import numpy as np

from sim2real_envs import Robot
from sim2real_envs.engine.vehicles import onboard
from sim2real_envs.engine.vehicles.dynamics import MOTION, nominal_model
from sim2real_envs.engine.vehicles.kalman import TICK_HZ, TICK_S

_VELOCITY_LOOP_LAG_S = 0.45  # of the controller that turns velocities into tilts


class Reckoning:
    """The profile's dynamics, with no odometry to correct them."""

    def __init__(self, robot: Robot) -> None:
        self._model, self._motion = nominal_model(robot), np.zeros(1, MOTION)
        delay_ticks = round((robot.latency_s + robot.odometry_delay_s) * TICK_HZ)
        self._travels = deque([np.zeros(4)], maxlen=1 + delay_ticks)
        self.distance_m = 0.0
        self.advance(np.zeros(4), 1)  # so that nothing is compiled while the robot moves

    @classmethod
    def of_velocities(cls, robot: Robot) -> "Reckoning":
        """One that takes the velocities wanted. A steady tilt may only be holding off the wind."""
        lags_s = np.add(robot.lags_s, robot.tilts * _VELOCITY_LOOP_LAG_S * np.array([1, 1, 0, 0]))
        return cls(replace(robot, commands="velocity", gains=(1, 1, 1, 1), lags_s=tuple(lags_s)))

    @property
    def travel(self) -> np.ndarray:
        """The sum of all motion forward, left, up and in yaw that sensors can have shown by now."""
        return self._travels[0]

    def advance(self, command: np.ndarray, ticks: int) -> None:
        states = np.zeros((ticks, 5))
        # With no command at all, a drone brakes by itself.
        brakes = np.full(ticks, bool(self._model["tilts"][0]) and not command.any())
        commands, at_rest = np.tile(command, (ticks, 1)), np.zeros((ticks + 1, 4))
        onboard.replay(self._motion, self._model, commands, brakes, at_rest, TICK_S, states)
        steps = states[:, :4] * TICK_S
        self._travels.extend(self._travels[-1] + steps.cumsum(axis=0))
        self.distance_m += float(np.linalg.norm(steps[:, :3], axis=1).sum())
