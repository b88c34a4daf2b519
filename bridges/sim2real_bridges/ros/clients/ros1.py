"""The transport on rospy."""

import io
import socket
import threading
import time
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any

import rosgraph
import rospy

from ...faults import RobotFault
from .transport import SERVICE_TIMEOUT_S, Delivery, Fields, Publisher, Transport, interface

# With rospy's default, a picture does not fit, and frames queue up whatever `queue_size` says.
_BUFFER_BYTES = 2**24
_MASTER_TIMEOUT_S, _SILENT_AFTER_S = 3.0, 1.5


class Node(Transport):
    """A `Transport` on `rospy`."""

    version = 1

    def __init__(self, node_name: str, arguments: Sequence[str]) -> None:
        argv = [node_name, *arguments]
        uri, usual_timeout_s = rosgraph.get_master_uri(argv=argv), socket.getdefaulttimeout()
        self._master = rosgraph.Master(f"/{node_name}", uri)
        socket.setdefaulttimeout(_MASTER_TIMEOUT_S)
        try:
            deadline_s = time.monotonic() + _MASTER_TIMEOUT_S
            while not self._master.is_online():  # `init_node` would wait for ever
                if time.monotonic() > deadline_s:
                    raise RobotFault(
                        f"no ROS master answers at {uri}: start roscore, or set ROS_MASTER_URI"
                    )
                time.sleep(0.1)
        finally:
            socket.setdefaulttimeout(usual_timeout_s)
        rospy.init_node(
            node_name,
            argv,
            anonymous=True,
            disable_signals=True,
            disable_rostime=True,
            disable_rosout=True,
        )
        self.name = rospy.get_name()

    def subscribe(
        self,
        topic: str,
        type_name: str,
        callback: Callable[[Any], None],
        delivery: Delivery = "newest",
    ) -> Callable[[], list[str]]:
        heard_s: dict[str, float] = {}  # the master cannot tell, as it remembers dead nodes

        def hear(message: Any) -> None:
            heard_s[message._connection_header["callerid"]] = time.monotonic()
            callback(message)

        rospy.Subscriber(
            topic,
            interface(type_name),
            hear,
            queue_size=1 if delivery == "newest" else None,
            buff_size=_BUFFER_BYTES,
            tcp_nodelay=True,
        )
        return lambda: [
            node
            for node, time_s in heard_s.copy().items()
            if node != self.name and time.monotonic() - time_s < _SILENT_AFTER_S
        ]

    def resolve(self, topic: str) -> str:
        return rospy.resolve_name(topic)

    def parameter(self, node: str, name: str) -> Any:
        return rospy.get_param(f"{node}/{name}", None)

    def publisher(
        self, topic: str, type_name: str, best_effort: bool = False, depth: int = 1
    ) -> Publisher:
        message_type = interface(type_name)
        publisher = rospy.Publisher(topic, message_type, queue_size=depth, tcp_nodelay=True)

        def listeners() -> list[str]:
            nodes = (connection.endpoint_id for connection in publisher.impl.connections)
            return [node for node in nodes if node != self.name]

        def publish(message: Any) -> None:
            if rospy.is_shutdown():  # when rospy would drop it without a word
                raise RobotFault("our node was shut down, by rosnode kill or by one of its name")
            publisher.publish(message)

        return self.filling(message_type, publish, listeners)

    def announce_simulated_time(self) -> None:
        rospy.set_param("/use_sim_time", True)
        rospy.on_shutdown(lambda: rospy.set_param("/use_sim_time", False))

    def publishers(self, topic: str) -> list[str]:
        return list(self._types(topic, self._master.getSystemState()[0]))

    def subscribed_types(self, topic: str) -> set[str]:
        return self._types(topic, self._master.getSystemState()[1])

    def _types(self, topic: str, registered: list[Any]) -> set[str]:
        name = rospy.resolve_name(topic)
        return {
            kind
            for each, kind in self._master.getTopicTypes()
            if each == name and name in dict(registered)
        }

    def client(self, service: str, type_name: str, timeout_s: float) -> Callable[[Fields], Any]:
        service_type = interface(type_name, "srv")
        try:
            rospy.wait_for_service(service, timeout_s)
        except rospy.ROSException as error:
            raise RobotFault(f"the service {service} ({type_name}) is not there") from error

        def call(fields: Fields) -> Any:
            answer: futures.Future[Any] = futures.Future()

            def ask() -> None:
                try:
                    answer.set_result(
                        rospy.ServiceProxy(service, service_type)(
                            self.fill(service_type._request_class(), fields)
                        )
                    )
                except (rospy.ServiceException, rospy.ROSException) as error:
                    answer.set_exception(RobotFault(f"the service {service} failed: {error}"))

            threading.Thread(target=ask, daemon=True).start()  # rospy's calls have no timeout
            if not futures.wait([answer], SERVICE_TIMEOUT_S).done:
                raise RobotFault(f"the service {service} did not answer")
            return answer.result()

        return call

    def serve(self, service: str, type_name: str, callback: Callable[[Any, Any], Any]) -> None:
        service_type = interface(type_name, "srv")
        rospy.Service(
            service, service_type, lambda request: callback(request, service_type._response_class())
        )

    def request_type(self, service_type: Any) -> Any:
        return service_type._request_class

    def serialise(self, message: Any) -> bytes:
        message.serialize(buffer := io.BytesIO())
        return buffer.getvalue()

    def set_field(self, message: Any, name: str, value: Any) -> None:
        is_time = name in ("stamp", "clock")
        setattr(
            message,
            name.upper() if name in ("d", "k", "r", "p") else name,
            rospy.Time.from_sec(value) if is_time else value,
        )

    def close(self) -> None:
        rospy.signal_shutdown("closed")
