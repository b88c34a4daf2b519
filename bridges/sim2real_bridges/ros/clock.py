"""The robot's time: the computer's, or a simulator's on `/clock`."""

import time
from typing import Any

from ..driver import Clock
from .messages import seconds


class RosClock(Clock):
    """The robot's time, which follows `/clock` where a simulator publishes it."""

    def __init__(self) -> None:
        self._simulated_s: float | None = None
        self._is_simulated = False
        self._now_s = self._advanced_wall_s = 0.0

    @property
    def has_heard(self) -> bool:
        return self._simulated_s is not None

    def hear(self, message: Any) -> None:
        simulated_s, last_s = seconds(message.clock), self._simulated_s
        self._simulated_s = simulated_s
        if self._is_simulated and last_s is not None and simulated_s != last_s:
            self._now_s += max(simulated_s - last_s, 0.0)  # a reset jumps back, which takes no time
            self._advanced_wall_s = time.monotonic()
            self.epoch += simulated_s < last_s

    def follow_if_used(self, camera_stamp_s: float) -> None:
        """Follow `/clock` if the camera does. A stray simulator must not slow the watchdogs."""
        if self._simulated_s is not None and abs(camera_stamp_s - self._simulated_s) < abs(
            camera_stamp_s - time.time()
        ):
            self._now_s = self._advanced_wall_s = time.monotonic()
            self._is_simulated, self.epoch = True, self.epoch + 1

    def now_s(self) -> float:
        return self._now_s if self._is_simulated else time.monotonic()

    def stamp_s(self) -> float:
        return self._simulated_s or 0.0 if self._is_simulated else time.time()

    def paused_for_s(self) -> float:
        return time.monotonic() - self._advanced_wall_s if self._is_simulated else 0.0
