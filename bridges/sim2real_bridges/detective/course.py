"""The detective course over ROS: its score tracker, and a way out when the robot is stuck."""

import math
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from sim2real_agents.progress import console
from sim2real_envs.detective.tracker import START, STOP, Pose, ScoreTracker, check_field
from sim2real_envs.errors import UsageError, check_count
from sim2real_wrappers.clues import Clues

from ..ros.profile import Course

_DROP_M = 0.1
_STILL_LEVELS, _STILL_S = 4.0, 8.0  # longer than the pedestrian ever keeps the robot waiting
_LOST_M = 25.0  # twice the longest way between two boards
_LINE_AFTER_BOARD = (1, 1, 1, 1, 1, 2, 2, 3, 4)


class RosTracker(ScoreTracker):
    """The bridge's `reset` starts the timer. `ask` makes a request of the link."""

    def __init__(self, course: Course, team: str, password: str, ask: Callable[..., Any]) -> None:
        self._course, self._ask, self.contexts = course, ask, course.contexts
        self._prefix = (
            f"{check_field('the team name', team)},{check_field('the password', password)}"
        )
        self.is_running = False

    @property
    def can_teleport(self) -> bool:
        return self._course.teleport_service is not None

    def _place(self, pose: Pose, world: int | None) -> None:
        if not self.can_teleport:
            raise UsageError("this robot's profile has no ros.course.teleport_service")
        x, y, yaw = pose
        orientation = {"z": math.sin(yaw / 2), "w": math.cos(yaw / 2)}
        target = {"position": {"x": x, "y": y, "z": _DROP_M}, "orientation": orientation}
        self._ask("teleport", {"model_state": {"model_name": self._course.model, "pose": target}})

    def _report(self, location: int, text: str, world: int | None) -> None:
        check_count("world", world or 0, 0, 0)
        self._ask("report", self._prefix, location, text)
        if location in (START, STOP):
            self.is_running = location == START


class Rescue:
    """Teleports to the next pink line if the view stands still, or if no board comes."""

    def __init__(self, tracker: ScoreTracker, clues: Clues) -> None:
        self._tracker, self._clues = tracker, clues
        self._view, self._line, self._boards = np.zeros((16, 16, 3)), 0, 0
        self._moved_s = self._board_m = 0.0
        self.teleports = 0

    def watch(self, picture: np.ndarray, info: dict[str, Any]) -> None:
        view = cv2.resize(picture, (16, 16), interpolation=cv2.INTER_AREA).astype(float)
        answers = self._clues.answers[0]
        if info["held_back"] or np.abs(view - self._view).mean() > _STILL_LEVELS:
            self._view, self._moved_s = view, info["time_s"]
        if len(answers) != self._boards:
            self._boards, self._board_m = len(answers), info["distance_m"]
        if (
            info["time_s"] - self._moved_s < _STILL_S
            and info["distance_m"] - self._board_m < _LOST_M
        ):
            return
        self._moved_s, self._board_m = info["time_s"], info["distance_m"]
        self._line = max(self._line + 1, _LINE_AFTER_BOARD[max(answers, default=0)])
        if self._line > 3:
            console.print("stuck past the last pink line: stopping the timer")
            self._tracker.stop()
        else:
            console.print(f"stuck: teleporting to pink line {self._line}")
            self._tracker.teleport(self._line)
            self.teleports += 1
