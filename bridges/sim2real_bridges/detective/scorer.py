"""Stands in for the course's score tracker in a rehearsal."""

from collections import deque
from typing import Any

from sim2real_agents.jobs.progress import console
from sim2real_envs.detective.tracker import START, STOP, Pose, may_respawn_at


class Scorer:
    """Any thread may add to `reports` and `teleports`, and `attend` acts on them."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self.reports: deque[str] = deque()
        self.teleports: deque[Pose] = deque()
        self.begin()

    def begin(self) -> None:
        self._answers: list[str | None] = [None] * len(self._env.score_tracker.contexts)
        self._is_fair, self.has_started = True, False

    def attend(self) -> bool:
        """Return whether the robot was teleported."""
        has_jumped = bool(self.teleports)
        while self.teleports:
            pose = self.teleports.popleft()
            self._is_fair &= may_respawn_at(pose)
            self._env.score_tracker.place(pose)
        while self.reports:
            if not self._score(report := self.reports.popleft()):
                console.print(f"warning: {report!r:.80} is not team,password,location,clue")
        return has_jumped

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
