"""Whether odometry can be believed."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from sim2real_envs import Robot

from ..faults import RobotFault, StuckFault
from .autopilot import turned

_WINDOW_S, _MEMORY_S = 1.5, 3.0
_STUCK_AFTER_M, _STUCK_SHARE, _UNMOVED_M = 0.4, 0.2, 0.001
_STRAY_SHARE = 0.8  # of the commanded way. Wrong signs give 2, and a turned frame up to 1.4
_JUMP_M = 0.3
_METRES_PER_RADIAN = 0.5  # so that one set of bounds serves for turning too
_RATE_SPAN_S, _TWIST_SPAN_S = 0.15, 0.5


class _Report(NamedTuple):
    """Each array is a sum of all motion forward, left, up and in yaw."""

    time_s: float
    by_poses: np.ndarray
    by_rates: np.ndarray
    by_commands: np.ndarray


class OdometryWatch:
    """Notices odometry that jumps, or that disagrees with the commands."""

    def __init__(self, robot: Robot, name: str) -> None:
        self._robot, self._name = robot, name
        self._reports: deque[_Report] = deque()
        self._believes_rates, self._driven_from_s = True, -math.inf
        self.pose = np.zeros(4)

    def is_jump(self, pose: np.ndarray, time_s: float) -> bool:
        """Whether the robot could not have got there, even at twice its top speed."""
        if not self._reports:
            return False
        elapsed_s = max(time_s - self._reports[-1].time_s, 1 / self._robot.odometry_hz)
        reach = 2 * elapsed_s * np.array(self._robot.speed_limits)
        step = self._step_to(pose)
        return bool(
            np.linalg.norm(step[:3]) > _JUMP_M + reach[0]
            or abs(step[3]) > _JUMP_M / _METRES_PER_RADIAN + reach[3]
        )

    def forget(self) -> None:
        self._reports.clear()

    def hear(
        self, pose: np.ndarray, rates: np.ndarray | None, time_s: float, commanded: np.ndarray
    ) -> np.ndarray:
        """Return the body's rates: as reported, until the poses contradict those."""
        reports = self._reports
        if rates is None:
            self._believes_rates, rates = False, np.zeros(4)
        by_poses = by_rates = np.zeros(4)
        if reports:
            by_poses = reports[-1].by_poses + self._step_to(pose)
            by_rates = reports[-1].by_rates + rates * (time_s - reports[-1].time_s)
        reports.append(now := _Report(time_s, by_poses, by_rates, commanded))
        self.pose = pose
        while time_s - reports[0].time_s > _MEMORY_S:
            reports.popleft()
        then = self._report_before(_TWIST_SPAN_S)
        moved, claimed = (by_poses - then.by_poses)[:3], (by_rates - then.by_rates)[:3]
        if np.linalg.norm(moved - claimed) > 0.05 + 0.4 * np.linalg.norm(moved):
            self._believes_rates = False
        if self._believes_rates:
            return rates
        then = self._report_before(_RATE_SPAN_S)
        return (now.by_poses - then.by_poses) / max(time_s - then.time_s, _RATE_SPAN_S)

    def fault(self, is_driving: bool) -> RobotFault | None:
        """After each report. A robot that is not being driven may be carried or flown by hand."""
        if not is_driving:
            self._driven_from_s = self._reports[-1].time_s
            return None
        driven = [report for report in self._reports if report.time_s >= self._driven_from_s]
        if len(driven) < 2:
            return None
        times_s, moved, _, told = map(np.array, zip(*driven[::-1], strict=True))
        ages_s, flies = times_s[0] - times_s, self._robot.flies
        channels = (
            (slice(0, 3), 1.0, "m", 0.15 if flies else 0.05),
            (slice(3, 4), _METRES_PER_RADIAN, "rad", 0.15),
        )
        for axes, scale, unit, least_m in channels:
            found = self._compare(ages_s, scale * moved[:, axes], scale * told[:, axes], least_m)
            if found:
                is_stuck, moved_m, told_m = found
                shows = f"it shows {moved_m / scale:.2f} {unit} for {told_m / scale:.2f} commanded"
                if is_stuck:
                    return StuckFault(
                        f"{self._name} is stuck: {shows}. Is the robot blocked or its emergency "
                        "stop pressed, or has the sensor failed?"
                    )
                return RobotFault(
                    f"{self._name} disagrees with the commands in size or direction: {shows}. "
                    "Is something else moving the robot, or are the profile's gains wrong?"
                )
        return None

    def _compare(
        self, ages_s: np.ndarray, moved: np.ndarray, told: np.ndarray, least_m: float
    ) -> tuple[bool, float, float] | None:
        """Whether it is stuck or astray, and both distances. Rows go back from the present."""
        moved, told = moved[0] - moved, told[0] - told
        reach_m = np.maximum.accumulate(np.linalg.norm(moved, axis=1))
        way_m = np.r_[0, np.linalg.norm(np.diff(told, axis=0), axis=1).cumsum()]
        # Just after a reversal, a robot with limited acceleration is far from its commands.
        is_steady = way_m[-1] - np.linalg.norm(told[-1]) < 0.05 + 0.1 * way_m[-1]
        is_old = ages_s >= _WINDOW_S
        for row in np.flatnonzero(is_old | (way_m >= _STUCK_AFTER_M))[:1]:
            # A drone that steers by a pose which never changes gathers speed without end.
            is_dead = reach_m[row] < _UNMOVED_M and way_m[row] > (
                0.02 if self._robot.tilts and moved.shape[1] > 1 else least_m
            )
            is_slow = way_m[row] > least_m and reach_m[row] < _STUCK_SHARE * way_m[row]
            if is_dead or (is_steady and is_slow):
                return True, reach_m[row], way_m[row]
        slack_m = 0.5 if self._robot.flies else 0.3
        for row in np.flatnonzero(is_old & is_steady)[:1]:
            if np.linalg.norm(moved[row] - told[row]) > slack_m + _STRAY_SHARE * way_m[row]:
                return False, reach_m[row], way_m[row]
        return None

    def _report_before(self, span_s: float) -> _Report:
        latest_s = self._reports[-1].time_s - span_s
        return next((r for r in reversed(self._reports) if r.time_s <= latest_s), self._reports[0])

    def _step_to(self, pose: np.ndarray) -> np.ndarray:
        """From the last pose, in the body frame."""
        turn = math.remainder(pose[3] - self.pose[3], math.tau)
        return turned(np.r_[(pose - self.pose)[:3], turn], -self.pose[3] - turn / 2)
