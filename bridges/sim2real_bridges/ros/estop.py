"""An emergency stop, as a field of any message."""

import math
import time
from operator import attrgetter
from typing import Any

from sim2real_agents.jobs.progress import console

from ..faults import RobotFault
from ..profile import EmergencyStop
from .clients.transport import interface
from .graph import Graph

_SHORTEST_PRESS_S = 0.2  # so that the supervisor cannot miss one


class StopButton:
    """Listens to one of a profile's emergency stops."""

    def __init__(self, graph: Graph, stop: EmergencyStop) -> None:
        self._stop, self._pressed_until_s = stop, -math.inf
        if not stop.optional:
            graph.require_publisher(stop.topic, stop.type)
        elif stop.type != EmergencyStop.type and (why := _why_unseen(graph, stop)):
            console.print(f"warning: the emergency stop on {stop.topic} cannot be seen: {why}")
            return
        try:
            value = attrgetter(stop.field)(interface(stop.type)())
        except AttributeError:
            value = None
        if not isinstance(value, int):
            raise RobotFault(f"{stop.type} has no field {stop.field!r} that is true or false")
        graph.subscribe(stop.topic, stop.type, self._hear, "latched")

    def fault(self) -> str | None:
        is_pressed = time.monotonic() < self._pressed_until_s
        return f"the emergency stop on {self._stop.topic} is pressed" if is_pressed else None

    def _hear(self, message: Any) -> None:
        if attrgetter(self._stop.field)(message):
            self._pressed_until_s = math.inf
        else:
            self._pressed_until_s = min(self._pressed_until_s, time.monotonic() + _SHORTEST_PRESS_S)


def _why_unseen(graph: Graph, stop: EmergencyStop) -> str | None:
    if stop.type not in graph.transport.publishers(stop.topic):
        return f"nothing publishes a {stop.type} there"
    try:
        interface(stop.type)
    except RobotFault as error:
        return str(error)
    return None
