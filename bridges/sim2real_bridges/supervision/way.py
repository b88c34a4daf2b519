"""Whether a policy still has something to follow."""

import math
from collections import deque

import numpy as np

from sim2real_envs import Task
from sim2real_envs.engine.task import Way

from ..faults import RobotFault

_LOST_S, _STANDING_S = 3.0, 10.0
_STANDING_WITHIN_M, _LEAST_DRIVE_M = 0.15, 0.3


class WayWatch:
    """Tells the way's end from a way that was lost, by the last masks that showed it."""

    def __init__(self, task: type[Task], flies: bool, speed_limit_mps: float) -> None:
        self._task, self._flies = task, flies
        self._within_m = min(_STANDING_WITHIN_M, speed_limit_mps * _LOST_S / 3)
        self._ends: deque[bool] = deque(maxlen=5)
        self._seen_s = self._arrived_s = math.inf
        self._start: np.ndarray | None = None
        self._spot, self._has_driven = np.zeros(3), False
        self.sees_way = True

    def watch(
        self, seen: Way | None, position: np.ndarray, now_s: float, is_waiting: bool
    ) -> str | None:
        """Return why the drive is finished, if it is. A policy without masks has `seen` None."""
        task, way = self._task, seen or "ahead"
        self.sees_way = way != "none"
        is_first = self._start is None
        self._start = position if self._start is None else self._start
        self._has_driven |= math.dist(position, self._start) > _LEAST_DRIVE_M
        if way != "none":
            self._ends.append(way == "ends")
        if is_first or is_waiting or way != "none":
            self._seen_s = now_s
        if is_first or is_waiting or math.dist(position, self._spot) >= self._within_m:
            self._spot, self._arrived_s = position, now_s
        lost_s, standing_s = now_s - self._seen_s, now_s - self._arrived_s
        is_at_end = self._has_driven and 2 * sum(self._ends) > len(self._ends)
        if is_at_end and max(lost_s, standing_s) > _LOST_S:
            return f"end of the {task.way}"
        if lost_s > _LOST_S:
            raise RobotFault(
                f"the {task.way} is lost: the policy has had nothing to follow for {_LOST_S:g} s"
            )
        may_stand = task.may_wait or (seen is None and not self._flies)
        if standing_s > _STANDING_S and not may_stand:
            raise RobotFault(
                f"the policy has gone nowhere for {_STANDING_S:g} s: it finds no {task.way} to "
                "follow"
            )
        return None
