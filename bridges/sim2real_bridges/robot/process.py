"""The process that commands a robot, from both sides.

It is separate so that nothing that the policy does can keep it from stopping the robot: holding
the GIL, crashing, or being killed. When its connection to the bridge ends, it stops and lands.
"""

import atexit
import contextlib
import hashlib
import os
import signal
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Callable
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cloudpickle
import cv2
from filelock import FileLock, Timeout

from sim2real_envs.errors import UsageError, closed_on_failure

from ..driver import RobotDriver
from ..faults import RobotFault, as_fault
from ..supervision.settings import Settings
from .link import Link
from .standby import Lifeline, Receipt, stop_afresh

_CLOSING_TIMEOUT_S = 30
_PROGRAM = f"import sys; sys.path[:] = sys.argv[3:]; import {__name__} as process; process.main()"
_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


class LinkProcess:
    """Starts the process that commands. Closing or dropping this has the robot stopped."""

    def __init__(self, settings: Settings, make_driver: Callable[[], RobotDriver]) -> None:
        try:
            job = settings, cloudpickle.dumps(make_driver)
        except Exception as error:  # anything that a user's object raises when pickled
            raise UsageError(
                f"the driver's factory cannot be sent to another process ({error}): open devices "
                "within it, and not before"
            ) from error
        started = _start(*job, only_stops=False)
        self._requests = started[0]
        self._hang_up = weakref.finalize(self, _hang_up, *started, job, os.getpid())

    def ask(self, method: str, *arguments: Any, wants_answer: bool = True) -> Any:
        """Call a method of `Link`. What it raises is returned."""
        self._requests.send((method, arguments, wants_answer))
        return self._requests.recv() if wants_answer else None

    def close(self) -> None:
        if fault := self._hang_up():
            raise fault


def _start(
    settings: Settings, factory: bytes, only_stops: bool
) -> tuple[Connection, Connection, subprocess.Popen[bytes]]:
    (requests, their_requests), (receipts, their_receipts) = Pipe(), Pipe(duplex=False)
    with their_requests, their_receipts:
        files = [their_requests.fileno(), their_receipts.fileno()]
        # In a session of its own, so that a terminal's Ctrl-C or Ctrl-Z does not reach it.
        process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, files), *sys.path],
            stdin=subprocess.DEVNULL,
            stdout=2,
            pass_fds=files,
            start_new_session=True,
        )
    requests.send((settings, factory, only_stops))
    return requests, receipts, process


def _hang_up(
    requests: Connection,
    receipts: Connection,
    process: subprocess.Popen[bytes],
    job: tuple[Settings, bytes],
    owner: int,
) -> RobotFault | None:
    """Have the robot stopped, by a new process if need be, and return what went wrong."""
    if os.getpid() != owner:  # a forked child is exiting
        return None
    receipt = _last_receipt(requests, receipts, process, Receipt(True))
    if not receipt.is_safe:
        unsure = RobotFault("the bridge's processes died, and THE ROBOT MAY STILL BE MOVING")
        receipt = _last_receipt(*_start(*job, only_stops=True), Receipt(False, unsure))
    return receipt.fault


def _last_receipt(
    requests: Connection, receipts: Connection, process: subprocess.Popen[bytes], last: Receipt
) -> Receipt:
    with contextlib.suppress(OSError), requests:
        requests.send(None)
    deadline_s = time.monotonic() + _CLOSING_TIMEOUT_S
    with contextlib.suppress(EOFError, subprocess.TimeoutExpired), receipts:
        while receipts.poll(max(deadline_s - time.monotonic(), 0)):
            last = receipts.recv()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(max(deadline_s - time.monotonic(), 0))
    process.kill()
    process.wait()
    return last


def main() -> None:
    """Answer the requests `(method, arguments, wants_answer)` until the bridge is gone."""
    _handle_signals(signal.SIG_IGN)  # which the standby inherits
    cv2.setNumThreads(0)
    sys.setswitchinterval(0.001)  # a large picture comes in many reads, and each waits for the GIL
    bridge, receipts = Connection(int(sys.argv[1])), Connection(int(sys.argv[2]), readable=False)
    for connection in (bridge, receipts):
        os.set_inheritable(connection.fileno(), False)
    settings, factory, only_stops = bridge.recv()
    make_driver, flies = partial(_make_driver, factory), settings.profile.robot.flies
    if only_stops:
        return receipts.send(stop_afresh(make_driver, flies))
    lifeline, link = Lifeline(make_driver, flies, receipts, bridge), None
    try:
        _handle_signals(signal.default_int_handler)
        while (request := bridge.recv()) is not None:
            method, arguments, wants_answer = request
            try:
                if link is None:
                    with closed_on_failure(make_driver()) as driver:
                        if driver.is_exclusive and not settings.dry_run:
                            _claim(factory)
                        # A bridge that awaits an answer says nothing, unless it is closing or gone.
                        link = Link(settings, driver, lifeline, bridge.poll)
                answer = getattr(link, method)(*arguments)
            except Exception as error:
                answer = as_fault(error)
                if link:
                    link.trip(answer)
            if wants_answer:
                bridge.send(answer)
    except (EOFError, ConnectionError, KeyboardInterrupt):
        pass
    finally:
        _handle_signals(signal.SIG_IGN)
        try:
            link.close() if link else lifeline.release()
        except Exception as error:
            try:
                receipts.send(Receipt(True, as_fault(error)))
            except OSError:  # the bridge is dead
                sys.exit(f"error: {as_fault(error)}")
    return None


def _claim(factory: bytes) -> None:
    """Refuse a second deployment through the same driver, for as long as this process lives."""
    name = f"sim2real-{os.getuid()}-{hashlib.sha256(factory).hexdigest()[:16]}.lock"
    lock = FileLock(Path(tempfile.gettempdir(), name), timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise RobotFault(
            "another deployment on this computer already commands the robot through this driver"
        ) from error
    atexit.register(lock.release)


def _make_driver(factory: bytes) -> RobotDriver:
    driver = cloudpickle.loads(factory)()
    if not isinstance(driver, RobotDriver):
        raise RobotFault(f"the driver must be a RobotDriver, got {driver!r:.80}")
    return driver


def _handle_signals(handler: Any) -> None:
    for number in _SIGNALS:
        signal.signal(number, handler)
