"""The topic that moves a robot, and who else is on it."""

import math
import threading
import time
from collections import deque
from typing import Any

import numpy as np

from ..driver import Command
from ..profile import COMMAND_TYPES, RosTable
from . import messages
from .graph import Graph

REHEARSAL_NODE, REHEARSAL_MARK = "sim2real_robot", "sim2real_rehearsal"
"""`serve-ros` puts the mark, and its node's full name, in the `frame_id` of its pictures."""
_OUR_NODES = "sim2real_"
_RIVAL_GONE_S, _STOPS_BEFORE_YIELDING = 1.5, 3


class CommandTopic:
    """It hears its own messages come back, so any other is somebody else's.

    Args:
        rehearser: the node of `serve-ros`, if that is what gives the pictures.
    """

    def __init__(self, graph: Graph, table: RosTable, rehearser: str | None) -> None:
        self._topic = table.command_topic
        names = COMMAND_TYPES if table.command_type == "auto" else [table.command_type]
        self._publisher, self._type = graph.publisher(
            self._topic, [f"geometry_msgs/{name}" for name in names]
        )
        servers = (node for node in self._publisher.listeners() if REHEARSAL_NODE in node)
        self._rehearser = rehearser or next(servers, None)
        self._unheard: deque[Command] = deque(maxlen=300)
        self._lock = threading.Lock()
        self._rival_s, self._stops, self._is_first = -math.inf, 0, True
        self._rivals = graph.transport.subscribe(self._topic, self._type, self._hear, "all")

    def strangers(self) -> list[str]:
        """Those who would hear a rehearsal's commands, and may be real robots."""
        listeners = self._publisher.listeners() if self._rehearser else []
        return [node for node in listeners if node != self._rehearser and _OUR_NODES not in node]

    def fault(self) -> str | None:
        if strangers := self.strangers():
            return (
                f"this is a rehearsal, but {', '.join(strangers)} also listens on {self._topic} "
                "and may be a real robot: rehearse on a ROS of your own"
            )
        if self._has_rival:
            return f"someone else commands the robot on {self._topic}: {', '.join(self._rivals())}"
        return None

    def send(self, command: Command, stamp_s: float) -> None:
        """After a few stops, a rival is left alone: it may be a person with a gamepad."""
        self._stops = self._stops + (not any(command)) if self._has_rival else 0
        if self._stops > _STOPS_BEFORE_YIELDING or self.strangers():
            return
        with self._lock:
            self._unheard.append(command)
            self._is_first = False
        self._publisher.publish(messages.twist(np.array(command), self._type, stamp_s))

    @property
    def _has_rival(self) -> bool:
        return time.monotonic() - self._rival_s < _RIVAL_GONE_S

    def _hear(self, message: Any) -> None:
        heard = Command(*messages.read_twist(message))
        with self._lock:
            if heard in self._unheard:
                while self._unheard.popleft() != heard:  # earlier ones were lost
                    pass
            elif any(heard) or not self._is_first:  # one old stop may have been latched
                self._rival_s = time.monotonic()
            self._is_first = False
