"""Our simulator in the role of a real robot, in that robot's own units."""

import math
import pkgutil
import time
from collections.abc import Mapping
from typing import Any, cast

import gymnasium as gym
import numpy as np

from sim2real_envs import TASKS
from sim2real_envs.engine.backends import is_simulated
from sim2real_envs.engine.env import TaskEnv
from sim2real_envs.errors import UsageError, closed_on_failure
from sim2real_envs.registry import find_task, task_type

from ..driver import Command, Odometry
from ..profile import RobotProfile
from ..referee import Referee
from ..supervision.autopilot import turned

RATE_HZ = 60
_CLIMB_S = 2.0
_LANDED_SHARE = 0.25  # of the flying height, from which the camera still sees something


class SimulatedRobot:
    """Takes a driver's commands, and gives pictures and odometry at the profile's rates.

    Its odometry and its speed carry on from one episode into the next.
    Any thread may call `hear`, or set `wants_to_fly`.

    Args:
        keywords: for the task's env.
    """

    def __init__(
        self, task: str, profile: RobotProfile, airborne: bool, keywords: Mapping[str, Any]
    ) -> None:
        task, self._profile = find_task(task), profile
        fixed: dict[str, Any] = {
            "robot": profile.robot,
            "cameras": profile.camera.view,
            "control": "driver",
            "rate_hz": RATE_HZ,
        }
        if clashes := keywords.keys() & {*fixed, "image_size"}:
            raise UsageError(
                f"a rehearsal takes {min(clashes)} from the robot's profile, so it cannot be set"
            )
        if not is_simulated(keywords):
            raise UsageError("a rehearsal is played by our simulator: use native or pybullet")
        keywords = {**task_type(task).evaluation_keywords, **keywords}
        self.base = base = cast(TaskEnv, gym.make(TASKS[task], **fixed, **keywords).unwrapped)
        with closed_on_failure(base):
            base.observe("waypoint")  # pictures are drawn only when the camera is due
            base.reset(seed=0)
            base.step(np.zeros_like(base.action_scale))
            base.draw("colour")  # compiled before anybody is waiting
            referee: type[Referee] = pkgutil.resolve_name(base.task_type.referee)
            self.scorer = referee.scorer(base)
        self.wants_to_fly = airborne or not profile.robot.flies
        self.now_s = 1.0  # ROS takes a time of zero for no time at all
        self._height_share = 1.0 if self.wants_to_fly else _LANDED_SHARE
        self._command, self._commanded_s = np.zeros(4), -math.inf
        self._odometry_pose, self._rates = np.zeros(4), np.zeros(4)
        self._ticks, self._due_s = 0, 0.0

    @property
    def is_up(self) -> bool:
        """Whether it is at its task's height, as a robot on wheels always is."""
        return self._height_share == 1

    def hear(self, command: Command | np.ndarray) -> None:
        """Obey this from the next tick on, until another comes or the profile's timeout ends it."""
        self._command, self._commanded_s = np.nan_to_num(command), self.now_s

    def begin(self, seed: int) -> None:
        """The episode starts at the first command to move, or when the course's timer does."""
        self._seed, self._steps = seed, 0
        self._pose = self.base.reset(seed=seed)[1]["pose"]
        if self.scorer:
            self.scorer.begin()
        if self._ticks:
            self.base.simulator.vehicles["motion"]["rates"][0] = turned(self._rates, self._pose[3])
        else:
            self._odometry_pose[2] = self._pose[2] * self._height_share

    def tick(self, speed: float, may_catch_up: bool) -> dict[str, Any] | None:
        """Wait for one tick and play it. Return the verdict if the episode has ended."""
        now_s = time.monotonic()
        time.sleep(max(0.0, self._due_s - now_s))
        self._due_s = max(self._due_s, now_s - 0.5 * may_catch_up) + 1 / (RATE_HZ * speed)
        self._ticks, self.now_s = self._ticks + 1, self.now_s + 1 / RATE_HZ
        if scorer := self.scorer:
            scorer.has_started |= self._steps > 0
            if scorer.attend():  # wheels do not turn in a teleport
                self._pose = self.base.simulator.truth()["pose"][0]
        command, before, verdict = self._command_in_force(), self._place, None
        climb = (1 - _LANDED_SHARE) / (_CLIMB_S * RATE_HZ) * (1 if self.wants_to_fly else -1)
        self._height_share = min(max(self._height_share + climb, _LANDED_SHARE), 1.0)
        if self.is_up and (self._steps or command.any() or (scorer and scorer.has_started)):
            action = command[self._profile.robot.axes] / self.base.action_scale
            _, _, terminated, truncated, info = self.base.step(action)
            self._pose, self._steps = info["pose"], self._steps + 1
            verdict = self._verdict(info) if terminated or truncated else None
        moved = turned(self._place - before, -before[3])
        moved[3] = math.remainder(moved[3], math.tau)
        self._odometry_pose += turned(moved, self._odometry_pose[3])
        self._rates = moved * RATE_HZ
        return verdict

    def odometry(self, stamp_s: float) -> Odometry | None:
        """If a report is due at this tick."""
        robot = self._profile.robot
        rates = self._rates * (1, 1, 1, not robot.tilts)  # the Bebop has no yaw rate
        is_due = self._is_due(robot.odometry_hz)
        return Odometry(self._odometry_pose.copy(), rates, stamp_s) if is_due else None

    def picture(self) -> np.ndarray | None:
        """If one is due at this tick."""
        if not self._is_due(self._profile.camera.rate_hz):
            return None
        # Lower than the simulated drone, while it takes off or lands.
        self.base.simulator.worlds.bodies["position"][0, 2] = self._place[2]
        return self.base.draw("colour")

    def close(self) -> None:
        self.base.close()

    @property
    def _place(self) -> np.ndarray:
        return self._pose * (1, 1, self._height_share, 1)

    def _is_due(self, rate_hz: float) -> bool:
        return self._ticks * rate_hz // RATE_HZ != (self._ticks - 1) * rate_hz // RATE_HZ

    def _command_in_force(self) -> np.ndarray:
        ros = self._profile.ros
        if self.now_s - self._commanded_s > ((ros and ros.command_timeout_s) or math.inf):
            return np.zeros(4)
        is_turned = self._profile.command_frame == "odometry"
        return turned(self._command, -self._odometry_pose[3]) if is_turned else self._command

    def _verdict(self, info: dict[str, Any]) -> dict[str, Any]:
        return {
            "seed": self._seed,
            "success": info["is_success"],
            "progress_m": info["progress"],
            "seconds": self._steps / RATE_HZ,
        } | (self.scorer.verdict(info) if self.scorer else {})


def describe(verdict: dict[str, Any]) -> str:
    """An episode's verdict in one line."""
    outcome = "success" if verdict["success"] else "failure"
    outcome = f"score {verdict['score']}" if "score" in verdict else outcome
    return (
        f"seed {verdict['seed']}: {outcome}, {verdict['progress_m']:.1f} m in "
        f"{verdict['seconds']:.1f} s"
    )
