"""The transport on rclpy."""

import array
import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import rclpy
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.node import SubscriptionEventCallbacks  # its own module has moved between releases
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import serialize_message
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time

from ...faults import RobotFault
from .transport import SERVICE_TIMEOUT_S, Delivery, Fields, Publisher, Transport, interface

_BEST_EFFORT = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_EVERY_MESSAGE = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_SUBSCRIPTIONS = {
    "newest": [_BEST_EFFORT],
    "all": [_EVERY_MESSAGE],
    "every": [QoSProfile(depth=100)],
    "latched": [_EVERY_MESSAGE, _LATCHED],
}
_PARAMETER_FIELDS = {2: "integer_value", 3: "double_value", 4: "string_value"}


class Node(Transport):
    """A `Transport` on `rclpy`."""

    version = 2

    def __init__(self, node_name: str, arguments: Sequence[str]) -> None:
        # rclpy's own handlers would close the context before the last stop is published.
        rclpy.init(args=[node_name, *arguments], signal_handler_options=SignalHandlerOptions.NO)
        self._node = rclpy.create_node(f"{node_name}_{os.getpid()}", start_parameter_services=False)
        self.name = self._node.get_fully_qualified_name()
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._spinner = threading.Thread(target=self._spin, daemon=True)
        self._spinner.start()

    def _spin(self) -> None:
        with contextlib.suppress(ExternalShutdownException):
            self._executor.spin()

    def subscribe(
        self,
        topic: str,
        type_name: str,
        callback: Callable[[Any], None],
        delivery: Delivery = "newest",
    ) -> Callable[[], list[str]]:
        # Best effort hears every kind of publisher. Only a durable subscriber hears the past.
        for qos in _SUBSCRIPTIONS[delivery]:
            # One of the two is bound not to match, which rclpy would otherwise warn of.
            quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
            self._node.create_subscription(
                interface(type_name), topic, callback, qos, event_callbacks=quiet
            )
        return lambda: self._others(self._node.get_publishers_info_by_topic(topic))

    def resolve(self, topic: str) -> str:
        return self._node.resolve_topic_name(topic)

    def parameter(self, node: str, name: str) -> Any:
        with contextlib.suppress(RobotFault):
            ask = self.client(f"{node}/get_parameters", "rcl_interfaces/GetParameters", 1.0)
            for value in ask({"names": [name]}).values:
                return getattr(value, _PARAMETER_FIELDS.get(value.type, ""), None)
        return None

    def _others(self, endpoints: list[Any]) -> list[str]:
        names = (f"{each.node_namespace.rstrip('/')}/{each.node_name}" for each in endpoints)
        return [name for name in names if name != self.name]

    def publisher(
        self, topic: str, type_name: str, best_effort: bool = False, depth: int = 1
    ) -> Publisher:
        message_type = interface(type_name)
        publisher = self._node.create_publisher(
            message_type, topic, _BEST_EFFORT if best_effort else QoSProfile(depth=depth)
        )

        def listeners() -> list[str]:
            known = self._node.get_subscriptions_info_by_topic(topic)
            others = self._others(known)
            return others if publisher.get_subscription_count() > len(known) - len(others) else []

        return self.filling(message_type, publisher.publish, listeners)

    def publishers(self, topic: str) -> list[str]:
        return _types(self._node.get_publishers_info_by_topic(topic))

    def subscribed_types(self, topic: str) -> set[str]:
        return set(_types(self._node.get_subscriptions_info_by_topic(topic)))

    def client(self, service: str, type_name: str, timeout_s: float) -> Callable[[Fields], Any]:
        service_type = interface(type_name, "srv")
        client = self._node.create_client(service_type, service)
        if not client.wait_for_service(timeout_s):
            raise RobotFault(f"the service {service} ({type_name}) is not there")

        def call(fields: Fields) -> Any:
            future, answered = (
                client.call_async(self.fill(service_type.Request(), fields)),
                threading.Event(),
            )
            future.add_done_callback(lambda _: answered.set())
            if not answered.wait(SERVICE_TIMEOUT_S):
                raise RobotFault(f"the service {service} did not answer")
            return future.result()

        return call

    def serve(self, service: str, type_name: str, callback: Callable[[Any, Any], Any]) -> None:
        self._node.create_service(interface(type_name, "srv"), service, callback)

    def request_type(self, service_type: Any) -> Any:
        return service_type.Request

    def serialise(self, message: Any) -> bytes:
        return serialize_message(message)

    def set_field(self, message: Any, name: str, value: Any) -> None:
        if name in ("stamp", "clock"):
            value = Time(nanoseconds=round(value * 1e9)).to_msg()
        # rclpy takes an array as it is, and checks bytes one at a time.
        setattr(message, name, array.array("B", value) if isinstance(value, bytes) else value)

    def close(self) -> None:
        self._executor.shutdown()
        self._spinner.join(2)
        self._node.destroy_node()
        rclpy.shutdown()


def _types(endpoints: list[Any]) -> list[str]:
    return [endpoint.topic_type.replace("/msg/", "/") for endpoint in endpoints]
