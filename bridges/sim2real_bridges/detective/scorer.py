"""Stands in for the course's score tracker in a rehearsal."""

from typing import Any

from sim2real_agents.jobs.progress import console
from sim2real_envs.detective.task import Detective
from sim2real_envs.detective.tracker import START, STOP, ScoreTracker, may_respawn_at

from ..referee import Scorer


class CourseScorer(Scorer):
    """Passes reports on to the simulator's tracker, and notes any teleport against the rules."""

    def __init__(self, task: Detective, tracker: ScoreTracker) -> None:
        super().__init__()
        self._task, self._tracker = task, tracker
        self.begin()

    def begin(self) -> None:
        self._answers: list[str | None] = [None] * len(self._tracker.contexts)
        self._is_fair, self.has_started = True, False

    def attend(self) -> bool:
        has_jumped = bool(self.teleports)
        while self.teleports:
            pose = self.teleports.popleft()
            self._is_fair &= may_respawn_at(pose)
            self._tracker.place(pose)
        while self.reports:
            if not self._score(report := self.reports.popleft()):
                console.print(f"warning: {report!r:.80} is not team,password,location,clue")
        return has_jumped

    def verdict(self, info: dict[str, Any]) -> dict[str, Any]:
        task = self._task
        figures = {name: info[name] for name in task.figures}
        return figures | {"fair": self._is_fair, "clues": task.clues(), "answers": self._answers}

    def _score(self, report: str) -> bool:
        try:
            _, _, number, clue = report.split(",")
            location = int(number)
            if location != STOP or self.has_started:
                self._tracker.submit(location, clue)
        except ValueError:
            return False
        self.has_started |= location == START
        if location > 0:
            self._answers[location - 1] = clue
        return True
