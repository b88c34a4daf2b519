"""The detective course on a robot: its timer and score tracker, and a way out when it is stuck."""

from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np

from sim2real_agents.jobs.progress import console
from sim2real_envs.detective.task import Detective
from sim2real_envs.detective.tracker import RESPAWNS, START, STOP, Pose, ScoreTracker, check_field
from sim2real_envs.engine.env import TaskEnv
from sim2real_envs.errors import check_count

from ..driver import RobotDriver
from ..faults import RobotFault
from ..profile import RobotProfile
from ..referee import Referee
from ..supervision.pictures import thumbnail
from .scorer import CourseScorer

_STILL_LEVELS, _STILL_S = 4.0, 8.0  # longer than the pedestrian ever keeps the robot waiting
_LOST_M = 25.0  # twice the longest way between two boards
_LINE_AFTER_BOARD = (1, 1, 1, 1, 1, 2, 2, 3, 4)


class RemoteTracker(ScoreTracker):
    """The bridge's `score_tracker`. Its `reset` starts the timer."""

    def __init__(self, profile: RobotProfile, ask: Callable[..., Any]) -> None:
        self._ask = ask
        if profile.ros and profile.ros.course:
            self.contexts = profile.ros.course.contexts

    def _place(self, pose: Pose, world: int | None) -> None:
        self._ask("place", pose)

    def _report(self, location: int, text: str, world: int | None) -> None:
        check_count("world", world or 0, 0, 0)
        self._ask("report", location, text)


class CourseReferee(Referee):
    """With `recover`, a robot that is stuck or finds no board goes to the next pink line."""

    def __init__(
        self,
        driver: RobotDriver,
        profile: RobotProfile,
        options: Mapping[str, Any],
        halt: Callable[[], None],
    ) -> None:
        self._driver, self._halt, self._is_dry = driver, halt, options["dry_run"]
        self._tell = None if self._is_dry else driver.messenger()
        self._prefix = f"{options['team']},{options['password']}"
        self._may_recover = options["recover"] and driver.can_teleport and not self._is_dry
        self._is_running = False

    @staticmethod
    def score_tracker(
        profile: RobotProfile, options: Mapping[str, Any], ask: Callable[..., Any]
    ) -> RemoteTracker:
        check_field("the team name", options["team"])
        check_field("the password", options["password"])
        return RemoteTracker(profile, ask)

    @staticmethod
    def scorer(base: TaskEnv) -> CourseScorer:
        return CourseScorer(cast(Detective, base.task), cast(ScoreTracker, base.score_tracker))

    def start(self) -> None:
        self._view, self._boards = np.zeros((16, 16, 3)), {START}
        self._line = self._teleports = 0
        self._moved_s: float | None = None
        self._board_m: float | None = None
        self.report(START, "NA")

    def report(self, location: int, text: str) -> None:
        if location in (START, STOP):
            self._is_running = location == START
            self.finished = None if self._is_running else "timer stopped"
        if self.finished:
            self._halt()
        if location not in self._boards:
            self._boards.add(location)
            self._board_m = None
        if self._tell:
            self._tell(f"{self._prefix},{location},{text}")

    def place(self, pose: Pose) -> None:
        if not self._is_dry:
            self._halt()
            self._driver.teleport(*pose)

    def watch(self, picture: np.ndarray, info: dict[str, Any]) -> None:
        view, now_s, distance_m = thumbnail(picture), info["time_s"], info["distance_m"]
        has_moved = info["held_back"] or np.abs(view - self._view).mean() > _STILL_LEVELS
        if has_moved or self._moved_s is None:
            self._view, self._moved_s = view, now_s
        if self._board_m is None:
            self._board_m = distance_m
        if now_s - self._moved_s > _STILL_S or distance_m - self._board_m > _LOST_M:
            self.recover()
        info["teleports"] = self._teleports

    def recover(self) -> bool:
        if not (self._may_recover and self._is_running):
            return False
        self._moved_s = self._board_m = None
        self._line = max(self._line + 1, _LINE_AFTER_BOARD[max(self._boards)])
        if self._line >= len(RESPAWNS):
            raise RobotFault("the robot is stuck past the last pink line")
        console.print(f"stuck: teleporting to pink line {self._line}")
        self.place(RESPAWNS[self._line])
        self._teleports += 1
        return True

    def close(self) -> None:
        if self._is_running:
            self.report(STOP, "NA")
