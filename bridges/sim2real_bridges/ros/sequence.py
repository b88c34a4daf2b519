"""A profile's `setup`, `takeoff` or `land`, connected ahead of time so that it can run at once."""

import time
from collections.abc import Callable

from ..robot.faults import RobotFault
from .preflight import Preflight
from .profile import Step

_INSISTENT_TRIES, _RETRY_AFTER_S = 4, 0.25


class Sequence:
    def __init__(self, steps: list[Step], checks: Preflight) -> None:
        self._steps = [(step, checks.sender(step)) for step in steps]

    def run(self, pause: Callable[[float], None]) -> None:
        """`pause` waits for so many seconds, and may raise to call the rest off."""
        for step, send in self._steps:
            response = send(step.fields)
            if step.is_service and not all(
                getattr(response, flag, True) for flag in ("success", "mode_sent")
            ):
                raise RobotFault(f"the service {step.name} refused {step.fields}")
            pause(step.wait_s)

    def insist(self) -> None:
        """Run it, again if a service fails."""
        for _ in range(_INSISTENT_TRIES - 1):
            try:
                return self.run(time.sleep)
            except RobotFault:
                time.sleep(_RETRY_AFTER_S)
        return self.run(time.sleep)
