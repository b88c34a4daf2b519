"""A driver whose robot is simulated, to rehearse any profile with no ROS."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from sim2real_agents.evaluation.episodes import EVALUATION_SEED
from sim2real_agents.jobs.progress import console
from sim2real_envs.errors import check_count, check_range
from sim2real_envs.profiles import Profile

from ..driver import Clock, Command, Frame, Odometry, RobotDriver
from ..faults import RobotFault, as_fault
from ..profile import load_profile
from ..waiting import Mailbox, wait_until
from .body import SimulatedRobot, describe

_SETTLE_S = 0.2  # after a teleport


class _SimulatedClock(Clock):
    """It falls behind on a busy computer, and the robot with it."""

    time_s = 1.0

    def now_s(self) -> float:
        return self.time_s

    def stamp_s(self) -> float:
        return self.time_s


class SimulatedDriver(RobotDriver):
    """Rehearses a deployment on one simulated episode, whose failure is a fault.

    Args:
        robot: a profile's name, or a TOML file.
        airborne: start a drone in the air.
        speed: run at up to this many times real time.
        keywords: for the task's env.
    """

    clock: _SimulatedClock
    is_exclusive = False

    def __init__(
        self,
        robot: Profile,
        task: str = "line",
        seed: int = EVALUATION_SEED,
        airborne: bool = True,
        speed: float = 1.0,
        **keywords: Any,
    ) -> None:
        self._profile, self.clock = load_profile(robot), _SimulatedClock()
        self._seed = check_count("seed", seed, 0, 2**62)
        self._speed = check_range("speed", speed, 0.01, 100)
        self._robot = SimulatedRobot(task, self._profile, airborne, keywords)
        self._frames, self._reports = Mailbox(), Mailbox()
        self._thread, self._is_closed = threading.Thread(target=self._play, daemon=True), False
        self._crash: RobotFault | None = None
        self._fault: str | None = None
        self._finished: str | None = None

    def open(self) -> None:
        self._robot.begin(self._seed)
        self._thread.start()

    def read_frame(self) -> Frame | None:
        if self._crash:
            raise RobotFault(str(self._crash)) from self._crash
        return self._frames.take()

    def read_odometry(self) -> Odometry | None:
        return self._reports.take()

    @property
    def has_odometry(self) -> bool:
        """As far as the profile tells."""
        ros = self._profile.ros
        return bool(ros.odometry_topic) if ros else self._profile.robot.flies

    def send(self, command: Command) -> None:
        self._robot.hear(command)

    def fault(self) -> str | None:
        return self._fault

    def finished(self) -> str | None:
        return self._finished

    def take_off(self, heights_m: tuple[float, float]) -> None:
        self._robot.wants_to_fly = True
        wait_until(lambda: self._robot.is_up, math.inf)

    def land(self) -> None:
        self._robot.wants_to_fly = False

    def messenger(self) -> Callable[[str], None] | None:
        return self._robot.scorer.reports.append if self._robot.scorer else None

    @property
    def can_teleport(self) -> bool:
        return self._robot.scorer is not None

    def teleport(self, x_m: float, y_m: float, yaw: float) -> None:
        assert self._robot.scorer is not None
        self._robot.scorer.teleports.append((x_m, y_m, yaw))
        end_s = self.clock.time_s + _SETTLE_S
        wait_until(lambda: self.clock.time_s > end_s or not self._thread.is_alive(), math.inf)

    def close(self) -> None:
        self._is_closed = True
        wait_until(lambda: not self._thread.is_alive(), 1.0)
        self._robot.close()

    def _play(self) -> None:
        robot = self._robot
        try:
            while not (verdict := robot.tick(self._speed, may_catch_up=False)):
                if self._is_closed:
                    return
                self.clock.time_s = robot.now_s
                if report := robot.odometry(robot.now_s):
                    self._reports.put(report)
                if isinstance(picture := robot.picture(), np.ndarray):
                    self._frames.put(Frame(picture, robot.now_s))
        except Exception as error:  # such as from a user's task
            self._crash = as_fault(error)
            return
        console.print(describe(verdict))
        if verdict["success"]:
            self._finished = "success in the simulator"
        else:
            self._fault = f"the simulated episode failed ({describe(verdict)})"
