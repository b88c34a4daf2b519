"""Ctrl-C, a scheduler's SIGTERM and a closed terminal all become `KeyboardInterrupt`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@dataclass
class Stop:
    """Only a second Ctrl-C cuts the saving short, since launchers repeat the other signals."""

    is_asked: bool = False
    is_deferred: bool = False

    def __call__(self, number: int, _: Any) -> None:
        is_now = number == signal.SIGINT if self.is_asked else not self.is_deferred
        self.is_asked = True
        if is_now:
            raise KeyboardInterrupt


@contextmanager
def stoppable(deferred: bool = False) -> Iterator[Stop]:
    """If `deferred`, the block looks at `is_asked` when it suits, or is interrupted at its end."""
    if threading.current_thread() is not threading.main_thread():
        yield Stop()
        return
    outer = signal.getsignal(signal.SIGINT)
    stop = outer if isinstance(outer, Stop) else Stop()
    with ExitStack() as undo:
        undo.callback(setattr, stop, "is_deferred", stop.is_deferred)
        stop.is_deferred = deferred
        for number in _SIGNALS:
            if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                undo.callback(signal.signal, number, signal.signal(number, stop))
        yield stop
    if stop.is_asked:
        raise KeyboardInterrupt
