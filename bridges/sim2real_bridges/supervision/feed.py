"""The newest reading from a sensor, and how old it is."""

import math
import threading
from typing import Any, NamedTuple

from ..driver import Clock

_CLOCK_DRIFT = 1e-3  # seconds a second, which is more than any real clock's


class Sample(NamedTuple):
    """A reading, with its times on the robot's clock."""

    reading: Any
    arrived_s: float
    backlog_s: float
    """How much longer it took than the quickest reading did."""

    @property
    def time_s(self) -> float:
        """When it would have arrived, had nothing held it up."""
        return self.arrived_s - self.backlog_s


class Feed:
    """One sensor's newest reading, and its pace. Nothing queues up."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._epoch = clock, clock.epoch
        self.offset_s = math.inf
        """From a stamp to its arrival, at the quickest: a delay, or a gap between two clocks."""
        self.newest: Sample | None = None
        self.count, self.interval_s, self.changed = 0, 0.0, threading.Event()

    def hear(self, reading: Any, stamp_s: float | None = None) -> Sample:
        now_s, backlog_s = self._clock.now_s(), 0.0
        since_s = now_s - self.newest.arrived_s if self.newest else 0.0
        if self._epoch != self._clock.epoch:
            self.offset_s, self._epoch = math.inf, self._clock.epoch
        if stamp_s:
            offset_s = self._clock.stamp_s() - stamp_s
            self.offset_s = min(self.offset_s + _CLOCK_DRIFT * since_s, offset_s)
            backlog_s = offset_s - self.offset_s
        if self.newest:
            self.interval_s += (since_s - self.interval_s) / min(self.count, 8)
        self.newest = sample = Sample(reading, now_s, backlog_s)
        self.count += 1
        self.changed.set()
        return sample

    def staleness_s(self) -> float:
        """How long since anything new came. It grows if readings stop, queue up or repeat."""
        return self._clock.now_s() - self.newest.time_s if self.newest else math.inf
