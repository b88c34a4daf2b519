"""Waits that can be called off."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_POLL_S = 0.01


class Mailbox:
    """The newest reading from another thread, so that nothing queues up."""

    def __init__(self) -> None:
        self.newest: Any = None
        self.received_s, self._is_new = 0.0, threading.Event()

    def put(self, message: Any) -> None:
        self.newest, self.received_s = message, time.monotonic()
        self._is_new.set()

    def take(self) -> Any:
        if not self._is_new.wait(0.1):
            return None
        self._is_new.clear()
        return self.newest


def wait_until(condition: Callable[[], object], timeout_s: float) -> bool:
    """Poll a condition, and return whether it came true in time."""
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline_s:
            return False
        time.sleep(_POLL_S)
    return True


@contextmanager
def interrupted_by(cause: Callable[[], BaseException | None]) -> Iterator[None]:
    """Raise the cause in the main thread as soon as there is one, even out of a driver's sleep."""
    is_over = threading.Event()

    def watch() -> None:
        while not is_over.wait(_POLL_S):
            if cause():
                signal.pthread_kill(main, signal.SIGUSR1)

    def interrupt(*_: Any) -> None:
        if not is_over.is_set() and (error := cause()):
            is_over.set()
            raise error

    main = threading.get_ident()
    signal.signal(signal.SIGUSR1, interrupt)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()
    if error := cause():
        raise error


@contextmanager
def terminate_as_interrupt() -> Iterator[None]:
    """Make SIGTERM act as Ctrl-C, and SIGINT too where a launcher had it ignored."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    previous = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
