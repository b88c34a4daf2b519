"""A second process, which stops the robot if the one that commands dies or hangs."""

import contextlib
import os
import select
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import NamedTuple

from sim2real_envs.engine.vehicles.kalman import TICK_S

from ..driver import Command, RobotDriver
from ..faults import RobotFault, as_fault

LAST_STOPS_S = 0.15
"""For how long stops are repeated at the end, since any one may be lost."""
_FRESH_STOPS_S = 1.5  # on ROS 2, a robot may hear a new publisher well after that has found it
_MOVING, _STANDING, _RELEASED, _TWIN = b"m", b"s", b"r", b"t"
_PATIENCE_S = {_MOVING: 1.0, _STANDING: 10.0}


class Receipt(NamedTuple):
    """Tells the bridge whether the robot is stopped and landed, and what went wrong."""

    is_safe: bool
    fault: RobotFault | None = None


class Lifeline:
    """Forks the standby, so make it before any thread or device."""

    def __init__(
        self,
        make_driver: Callable[[], RobotDriver],
        flies: bool,
        receipts: Connection,
        bridge: Connection,
    ) -> None:
        self._receipts, self._state, self._sent_s = receipts, b"", 0.0
        listener, self._line = os.pipe()
        commander = os.getpid()
        if os.fork() == 0:
            try:
                os.close(self._line)
                bridge.close()
                twins: list[RobotDriver] = []
                if _is_needed(listener, commander, lambda: twins.append(make_driver())):
                    receipts.send(stop_afresh(twins.pop if twins else make_driver, flies))
                receipts.close()
                for twin in twins:
                    twin.close()
            finally:
                os._exit(0)
        os.close(listener)

    def make_twin(self) -> None:
        with contextlib.suppress(OSError):
            os.write(self._line, _TWIN)

    def beat(self, is_moving: bool) -> None:
        """From the first beat on, a silence brings the standby in."""
        state = _MOVING if is_moving else _STANDING
        if not self._state:
            self._receipts.send(Receipt(False))
        if self._state != _RELEASED and (
            state != self._state or time.monotonic() > self._sent_s + 0.1
        ):
            self._say(state)

    def release(self) -> None:
        self._say(_RELEASED)
        with contextlib.suppress(OSError):  # the bridge may be dead
            self._receipts.send(Receipt(True))

    def _say(self, state: bytes) -> None:
        self._state, self._sent_s = state, time.monotonic()
        with contextlib.suppress(OSError):  # without the standby, the bridge starts another
            os.write(self._line, state)


def _is_needed(listener: int, commander: int, make_twin: Callable[[], None]) -> bool:
    state = b""
    while state != _RELEASED:
        if not select.select([listener], [], [], _PATIENCE_S.get(state))[0]:
            if os.getppid() == commander:
                os.kill(commander, signal.SIGKILL)
            return True
        if not (heard := os.read(listener, 4096)):
            return bool(state)
        if _TWIN in heard:
            with contextlib.suppress(Exception):  # it is tried again if it is needed
                make_twin()
        state = _RELEASED if _RELEASED in heard else heard.replace(_TWIN, b"")[-1:] or state
    return False


def stop_afresh(make_driver: Callable[[], RobotDriver], flies: bool) -> Receipt:
    """Stop the robot through a new driver, and land it if it flies."""
    died = "the process that commands the robot died, hung or could not send a stop"
    try:
        with contextlib.closing(make_driver()) as driver:
            driver.take_control()
            for _ in range(round(_FRESH_STOPS_S / TICK_S)):
                driver.send(Command())
                time.sleep(TICK_S)
            if flies:
                driver.land()
                time.sleep(LAST_STOPS_S)
    except Exception as error:
        return Receipt(False, as_fault(error, f"{died}, and THE ROBOT MAY STILL BE MOVING: "))
    return Receipt(True, RobotFault(f"{died}, so another has stopped the robot"))
