"""Connects to a robot's topics and services. Each failure names one, and what was expected."""

from collections.abc import Callable
from typing import Any

from ..faults import RobotFault
from ..profile import Step
from ..waiting import wait_until
from .clients.transport import Delivery, Fields, Publisher, Transport


class Graph:
    """Finds topics and services, and names the cause when one is absent or of another type."""

    def __init__(self, transport: Transport, timeout_s: float) -> None:
        self.transport, self._timeout_s = transport, timeout_s

    def subscribe(
        self,
        topic: str,
        type_name: str,
        callback: Callable[..., None],
        delivery: Delivery = "newest",
    ) -> Callable[[], list[str]]:
        """A publisher of another type would never be heard, and a silent e-stop looks normal."""
        others = set(self.transport.publishers(topic)) - {type_name}
        if others:
            raise RobotFault(f"{topic} carries {', '.join(others)}, where {type_name} is needed")
        return self.transport.subscribe(topic, type_name, callback, delivery)

    def require_publisher(self, topic: str, type_name: str) -> None:
        if not wait_until(lambda: self.transport.publishers(topic), self._timeout_s):
            raise RobotFault(
                f"nothing publishes {topic} ({type_name}): start the driver, or mend the profile"
            )

    def require_message(self, topic: str, type_name: str, newest: Callable[[], Any]) -> Any:
        if not wait_until(newest, self._timeout_s):
            raise RobotFault(f"no {type_name} arrived on {topic} within {self._timeout_s:g} s")
        return newest()

    def publisher(
        self, topic: str, accepted_types: list[str], depth: int = 1
    ) -> tuple[Publisher, str]:
        """Of whichever accepted type the robot listens for, once it is connected."""
        wait_until(lambda: self.transport.subscribed_types(topic), self._timeout_s)
        heard = self.transport.subscribed_types(topic)
        matching = [name for name in accepted_types if name in heard]
        if heard and len(matching) != 1:
            raise RobotFault(
                f"{topic} is listened to as {' and '.join(sorted(heard))}, and the profile allows "
                f"{' or '.join(accepted_types)}: set the robot's type there"
            )
        publisher = self.transport.publisher(topic, matching[0], depth=depth) if matching else None
        if publisher is None or not wait_until(publisher.listeners, self._timeout_s):
            raise RobotFault(
                f"nothing listens on {topic} ({' or '.join(accepted_types)}): start the driver, "
                "or mend the profile"
            )
        return publisher, matching[0]

    def sender(self, step: Step) -> Callable[[Fields], Any]:
        self.transport.check_fields(step.type, step.fields, step.is_service)
        if step.is_service:
            return self.transport.client(step.name, step.type, self._timeout_s)
        return self.publisher(step.name, [step.type])[0].publish
