"""The newest message on a topic, and how old it is."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from sim2real_envs.engine.robot import MAX_LATENCY_S

from .clock import Clock
from .messages import seconds

SAME_CLOCK_WITHIN_S = MAX_LATENCY_S
_CLOCK_DRIFT = 1e-3  # seconds a second, which is more than any real clock's


class Sample(NamedTuple):
    message: Any
    arrived_s: float
    arrived_wall_s: float
    transit_s: float
    """From its stamp to its arrival. On another clock, only how much that has grown."""
    backlog_s: float
    """How much longer it took than the quickest message did."""


class Feed:
    """Its owner subscribes `hear`, which only stores the message, so nothing queues up."""

    def __init__(self, clock: Clock, on_sample: Callable[[Sample], None] | None = None) -> None:
        self._clock, self._on_sample = clock, on_sample
        self.quickest_s, self._epoch = math.inf, clock.epoch
        self.newest: Sample | None = None
        self.count, self.interval_s, self.changed = 0, 0.0, threading.Event()

    def hear(self, message: Any) -> None:
        now_s, transit_s, backlog_s = self._clock.now_s(), 0.0, 0.0
        stamp_s = seconds(message.header.stamp) if hasattr(message, "header") else 0.0
        if self._epoch != self._clock.epoch:
            self.quickest_s, self._epoch = math.inf, self._clock.epoch
        if stamp_s:
            offset_s = self._clock.stamp_s() - stamp_s
            drift_s = _CLOCK_DRIFT * (now_s - self.newest.arrived_s) if self.newest else 0.0
            self.quickest_s = min(self.quickest_s + drift_s, offset_s)
            backlog_s = offset_s - self.quickest_s
            transit_s = offset_s if 0 <= self.quickest_s < SAME_CLOCK_WITHIN_S else backlog_s
        if self.newest:
            self.interval_s += (now_s - self.newest.arrived_s - self.interval_s) / min(
                self.count, 8
            )
        self.newest = Sample(message, now_s, time.monotonic(), transit_s, backlog_s)
        self.count += 1
        if self._on_sample:
            self._on_sample(self.newest)
        self.changed.set()

    def staleness_s(self) -> float:
        """How long since anything new came. It grows if messages stop, queue up or repeat."""
        newest = self.newest
        return (
            math.inf
            if newest is None
            else self._clock.now_s() - newest.arrived_s + newest.backlog_s
        )
