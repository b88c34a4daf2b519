"""A profile's `setup`, `takeoff` or `land`, connected ahead of time so that it can run at once."""

import time
from collections.abc import Callable, Iterable
from functools import partial

from ..faults import RobotFault
from ..profile import Step
from .graph import Graph

_INSISTENT_TRIES, _RETRY_AFTER_S = 4, 0.25

Performer = Callable[[Step, Callable[[], None]], None]
"""Takes a step and the function that sends it, and returns once it is done."""


class Sequence:
    """Sends a profile's steps in order, with their waits."""

    def __init__(self, steps: Iterable[Step], graph: Graph, perform: Performer) -> None:
        self._steps, self._perform = [(step, graph.sender(step)) for step in steps], perform

    def run(self, pause: Callable[[float], None]) -> None:
        """`pause` waits for so many seconds."""
        for step, send in self._steps:
            self._perform(step, partial(_send, step, send))
            pause(step.wait_s)

    def insist(self) -> None:
        """Run it, again if a service fails."""
        for _ in range(_INSISTENT_TRIES - 1):
            try:
                return self.run(time.sleep)
            except RobotFault:
                time.sleep(_RETRY_AFTER_S)
        return self.run(time.sleep)


def _send(step: Step, send: Callable[..., object]) -> None:
    response = send(step.fields)
    if step.is_service and not all(getattr(response, f, True) for f in ("success", "mode_sent")):
        raise RobotFault(f"the service {step.name} refused {step.fields}")
