"""The little that the bridges need of ROS. `ros1.py` and `ros2.py` each supply it."""

import importlib
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from ...faults import RobotFault

Fields = dict[str, Any]
"""A message as nested dicts, with ROS 2's names. A `stamp` or `clock` is in seconds."""

Delivery = Literal["newest", "all", "every", "latched"]

SERVICE_TIMEOUT_S = 3.0

_CLIENT_LIBRARIES = {"1": "rospy", "2": "rclpy"}
_SYSTEM_PACKAGES = "/usr/lib/python3/dist-packages"


class Publisher(NamedTuple):
    """Our end of a topic that we publish on."""

    publish: Callable[[Fields], Any]
    """Returns the message that it sent."""
    listeners: Callable[[], list[str]]
    """The other nodes that it is connected to."""


class Transport(ABC):
    """One node. Types are named as `package/Name`. Callbacks run on other threads."""

    version: ClassVar[int]
    name: str

    @abstractmethod
    def __init__(self, node_name: str, arguments: Sequence[str]) -> None: ...

    @abstractmethod
    def subscribe(
        self,
        topic: str,
        type_name: str,
        callback: Callable[[Any], None],
        delivery: Delivery = "newest",
    ) -> Callable[[], list[str]]:
        """Hear the newest message, or all that come, or every one for sure, or a latched one too.

        Return a function that names the other nodes which publish there now.
        """

    @abstractmethod
    def resolve(self, topic: str) -> str:
        """Its full name, after remapping."""

    @abstractmethod
    def parameter(self, node: str, name: str) -> Any:
        """Another node's number or text, or None if it cannot be had."""

    @abstractmethod
    def publisher(
        self, topic: str, type_name: str, best_effort: bool = False, depth: int = 1
    ) -> Publisher:
        """`depth` messages may wait to be sent before the oldest is dropped."""

    def announce_simulated_time(self) -> None:  # noqa: B027
        """Tell nodes to follow `/clock`, where this ROS has one switch for all of them."""

    @abstractmethod
    def publishers(self, topic: str) -> list[str]:
        """The type of each. ROS 1's master remembers dead nodes, so there they count as one."""

    @abstractmethod
    def subscribed_types(self, topic: str) -> set[str]: ...

    @abstractmethod
    def client(self, service: str, type_name: str, timeout_s: float) -> Callable[[Fields], Any]:
        """Wait for a service, and give a function that calls it."""

    @abstractmethod
    def serve(self, service: str, type_name: str, callback: Callable[[Any, Any], Any]) -> None:
        """`callback(request, response)` returns the response."""

    @abstractmethod
    def serialise(self, message: Any) -> bytes: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def set_field(self, message: Any, name: str, value: Any) -> None: ...

    @abstractmethod
    def request_type(self, service_type: Any) -> Any: ...

    def check_fields(self, type_name: str, fields: Fields, is_service: bool) -> None:
        """Find a profile's mistake now, and not when it is time to land."""
        message_type = (
            self.request_type(interface(type_name, "srv")) if is_service else interface(type_name)
        )
        try:
            self.serialise(self.fill(message_type(), fields))
        except Exception as error:  # each ROS has errors of its own for a value of the wrong type
            raise RobotFault(f"{fields} does not fit a {type_name}: {error}") from error

    def filling(
        self, message_type: Any, send: Callable[[Any], None], listeners: Callable[[], list[str]]
    ) -> Publisher:
        """A publisher that makes each message from its fields."""

        def publish(fields: Fields) -> Any:
            message = self.fill(message_type(), fields)
            send(message)
            return message

        return Publisher(publish, listeners)

    def fill(self, message: Any, fields: Fields) -> Any:
        for name, value in fields.items():
            if isinstance(value, dict):
                self.fill(getattr(message, name), value)
            elif isinstance(getattr(message, name, None), float):
                setattr(message, name, float(value))  # rclpy garbles any other kind of number
            else:
                self.set_field(message, name, value)
        return message


def interface(type_name: str, kind: str = "msg") -> Any:
    """The class of a message or service type, from the ROS that is installed."""
    package, *_, name = type_name.split("/") if "/" in type_name else ("?", type_name)
    try:
        return getattr(importlib.import_module(f"{package}.{kind}"), name)
    except (ImportError, AttributeError) as error:
        raise RobotFault(
            f"cannot load the ROS type {type_name}: install {package}, or source its workspace"
        ) from error


def connect(node_name: str, arguments: Sequence[str] = ()) -> Transport:
    """A node on the ROS that `ROS_VERSION` names, or else on the one that is installed."""
    wanted = os.environ.get("ROS_VERSION")
    if wanted and wanted not in _CLIENT_LIBRARIES:
        raise RobotFault(f"ROS_VERSION is {wanted!r}, and must be 1 or 2")
    versions = [wanted] if wanted else ["2", "1"]
    found = next((version for version in versions if find_spec(_CLIENT_LIBRARIES[version])), None)
    if found != "2" and Path(_SYSTEM_PACKAGES).is_dir():
        sys.path.append(_SYSTEM_PACKAGES)  # last, so that it cannot shadow the venv's packages
        found = "1" if "1" in versions and find_spec("rospy") else None
    if found is None:
        libraries = " or ".join(_CLIENT_LIBRARIES[version] for version in versions)
        raise RobotFault(
            f"cannot import {libraries}: source your ROS installation, as docs/deploying.md "
            "describes"
        )
    sys.argv[1:] = arguments  # rospy reads its namespace and master from here, on import
    try:
        module = importlib.import_module(f"{__package__}.ros{found}")
    except ImportError as error:
        raise RobotFault(
            f"{_CLIENT_LIBRARIES[found]} does not load under this Python: {error}"
        ) from error
    return module.Node(node_name, arguments)
