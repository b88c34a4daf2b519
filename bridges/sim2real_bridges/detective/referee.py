"""Stands in for the course's score tracker and for Gazebo's teleport service."""

import math
from collections import deque
from typing import Any

from sim2real_agents.progress import console
from sim2real_envs.detective.tracker import START, STOP, may_respawn_at

from ..robot.faults import RobotFault
from ..ros import messages
from ..ros.profile import TELEPORT_TYPE, Course
from ..ros.transport import Transport


class Referee:
    """ROS's threads only queue what they hear, and `attend` acts on it."""

    def __init__(self, env: Any, course: Course, transport: Transport) -> None:
        self._env, self._model = env, course.model
        self._reports: deque[str] = deque()
        self._poses: deque[tuple[float, float, float]] = deque()
        transport.subscribe(course.score_topic, "std_msgs/String", self._hear, delivery="every")
        try:
            if course.teleport_service:
                transport.serve(course.teleport_service, TELEPORT_TYPE, self._hear_teleport)
        except RobotFault as error:
            console.print(f"warning: teleports are not served: {error}")
        self.begin()

    def begin(self) -> None:
        self._answers: list[str | None] = [None] * len(self._env.score_tracker.contexts)
        self._is_fair, self.has_started = True, False

    def attend(self) -> None:
        while self._poses:
            pose = self._poses.popleft()
            self._is_fair &= may_respawn_at(pose)
            self._env.score_tracker.place(pose)
        while self._reports:
            if not self._score(report := self._reports.popleft()):
                console.print(f"warning: {report!r:.80} is not team,password,location,clue")

    def verdict(self, info: dict[str, Any]) -> dict[str, Any]:
        task = self._env.task
        figures = {name: info[name] for name in task.figures}
        return figures | {"fair": self._is_fair, "clues": task.clues(), "answers": self._answers}

    def _score(self, report: str) -> bool:
        try:
            _, _, number, clue = report.split(",")
            location = int(number)
            if location != STOP or self.has_started:
                self._env.score_tracker.submit(location, clue)
        except ValueError:
            return False
        self.has_started |= location == START
        if location > 0:
            self._answers[location - 1] = clue
        return True

    def _hear(self, message: Any) -> None:
        self._reports.append(message.data)

    def _hear_teleport(self, request: Any, response: Any) -> Any:
        x, y, _, yaw = messages.read_pose(request.model_state.pose).tolist()
        response.success = (
            request.model_state.model_name == self._model and math.hypot(x, y, yaw) < 100
        )
        if response.success:
            self._poses.append((x, y, yaw))
        return response
