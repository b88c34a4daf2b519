"""Time that follows a simulator's `/clock` once there is one."""

import time
from typing import Any

from .messages import seconds


class Clock:
    def __init__(self) -> None:
        self._simulated_s: float | None = None
        self._now_s = self._advanced_wall_s = 0.0

    def hear(self, message: Any) -> None:
        simulated_s, wall_s = seconds(message.clock), time.monotonic()
        if self._simulated_s is None:
            self._now_s = self._advanced_wall_s = wall_s
        elif simulated_s != self._simulated_s:  # a reset jumps back, which takes no time
            self._now_s += max(simulated_s - self._simulated_s, 0.0)
            self._advanced_wall_s = wall_s
        self._simulated_s = simulated_s

    def now_s(self) -> float:
        """For measuring intervals: it never goes back."""
        return time.monotonic() if self._simulated_s is None else self._now_s

    def stamp_s(self) -> float:
        """What ROS calls now."""
        return time.time() if self._simulated_s is None else self._simulated_s

    def paused_for_s(self) -> float:
        return 0.0 if self._simulated_s is None else time.monotonic() - self._advanced_wall_s
