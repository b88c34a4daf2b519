"""The simulator's own controller and Kalman filter, for one real robot."""

import cmath

import numpy as np

from sim2real_envs import Robot
from sim2real_envs.engine.vehicles import onboard
from sim2real_envs.engine.vehicles.control import CONTROLLER
from sim2real_envs.engine.vehicles.dynamics import MOTION, nominal_model
from sim2real_envs.engine.vehicles.kalman import HISTORY_TICKS, TICK_HZ


def turned(rates: np.ndarray, yaw: float) -> np.ndarray:
    """Four rates with x and y turned anticlockwise."""
    level = complex(rates[0], rates[1]) * cmath.exp(1j * yaw)
    return np.array([level.real, level.imag, rates[2], rates[3]])


class Autopilot:
    """Turns a policy's targets into a driver's commands, through the simulator's controller.

    Poses and rates are x, y, z and yaw. Not thread-safe.
    """

    def __init__(self, robot: Robot, speed_cap_mps: float) -> None:
        self._state, self._model = np.zeros(1, CONTROLLER), nominal_model(robot)
        self._report, self._speed_cap_mps = np.zeros(1, MOTION), speed_cap_mps
        # Use every kernel now, so that none is compiled while the robot moves.
        self.restart(np.zeros(4))
        self.correct(np.zeros(4), np.zeros(4), 0.0)
        self.halt()
        self.steer(0)

    @property
    def pose(self) -> np.ndarray:
        return self._state["estimator"]["now"]["pose"][0].copy()

    @property
    def speed_mps(self) -> float:
        return float(np.linalg.norm(self._state["estimator"]["now"]["rates"][0, :3]))

    @property
    def wanted_rates(self) -> np.ndarray:
        """The body's velocity and yaw rate that the last command is meant to bring about."""
        state = self._state[0]
        rates, now = state["command"] * self._model["gains"][0], state["estimator"]["now"]
        if self._model["tilts"][0] and rates.any():
            level = np.r_[now["rates"][:2] + state["velocity_error"], 0, 0]
            rates[:2] = turned(level, -now["pose"][3])[:2]
        return rates

    def restart(self, pose: np.ndarray) -> None:
        self._report["pose"], self._report["rates"] = pose, 0
        onboard.start(self._state, self._report)
        self._state["speed_cap_mps"] = self._speed_cap_mps

    def correct(self, pose: np.ndarray, body_rates: np.ndarray, age_s: float) -> None:
        self._report["pose"], self._report["rates"] = pose, turned(body_rates, pose[3])
        onboard.take_report(self._state, self._model, self._report, round(age_s * TICK_HZ))

    def aim(self, target: np.ndarray, is_waypoint: bool, age_s: float) -> None:
        onboard.aim(self._state, target, is_waypoint, round(age_s * TICK_HZ))

    def halt(self) -> None:
        self.aim(np.zeros(4), False, 0.0)
        self._state["command"] = self._state["trim"] = self._state["velocity_error"] = 0

    def steer(self, ticks: int) -> np.ndarray:
        """Let ticks pass under the last command, and return the next."""
        onboard.run_ticks(self._state, self._model, min(ticks, HISTORY_TICKS))
        return self._state["command"][0].copy()
