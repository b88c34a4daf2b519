"""The robot's messages, which leave after a delay in its own time."""

from collections import deque
from collections.abc import Callable

from ...drivers.body import RATE_HZ, SimulatedRobot
from ..clients.transport import Fields, Publisher, Transport


class Outbox:
    """Holds each message back for `delay_s`, as a slow link would."""

    def __init__(
        self, robot: SimulatedRobot, transport: Transport, delay_s: float, best_effort: bool
    ) -> None:
        self._robot, self._transport = robot, transport
        self._delay_s, self._best_effort = delay_s, best_effort
        self._publishers: dict[str, Publisher] = {}
        self._queue: deque[tuple[float, Publisher, Fields]] = deque()

    def open(self, topic: str | None, type_name: str) -> Callable[[Fields], None]:
        """Advertise a topic, and return what posts there. With None, messages are dropped."""
        if not topic:
            return lambda fields: None
        if topic not in self._publishers:
            self._publishers[topic] = self._transport.publisher(topic, type_name, self._best_effort)
        return lambda fields: self._queue.append(
            (self._robot.now_s + self._delay_s, self._publishers[topic], fields)
        )

    def is_heard(self, topic: str) -> bool:
        """Whether any node listens to a topic that was opened."""
        return bool(self._publishers[topic].listeners())

    def send_due(self) -> None:
        """Publish all whose delay ends by this tick."""
        while self._queue and self._queue[0][0] <= self._robot.now_s + 0.5 / RATE_HZ:
            _, publisher, fields = self._queue.popleft()
            publisher.publish(fields)
