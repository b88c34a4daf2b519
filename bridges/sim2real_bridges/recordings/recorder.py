"""Writes bags of either ROS, with no ROS installed."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Final

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from sim2real_envs.errors import UsageError

from ..ros.clock import Clock
from ..ros.transport import Transport

_ROS2_BAG_VERSION: Final = 8


class Recorder:
    """Writes from a thread of its own, so that a slow disk never delays a command."""

    def __init__(self, path: Path, transport: Transport, clock: Clock) -> None:
        if (path.suffix == ".bag") != (transport.version == 1):
            raise UsageError(
                "a recording's name must end in .bag on ROS 1, and must not on ROS 2, where it "
                "is a folder"
            )
        self._path, self._transport, self._clock = path, transport, clock
        self._thread = ThreadPoolExecutor(1)  # SQLite also wants all its calls on one thread
        self._connections: dict[str, Any] = {}
        self._writer: Any = None
        self._error: Exception | None = None
        self._is_recording = False

    def start(self) -> None:
        if error := self._thread.submit(self._open).exception():
            raise UsageError(f"cannot record to {self._path}: {error}") from error
        self._is_recording = True

    def write(self, topic: str, type_name: str, message: Any, arrived_ago_s: float = 0.0) -> None:
        if self._is_recording:
            nanoseconds = round(max(self._clock.stamp_s() - arrived_ago_s, 0) * 1e9)
            self._thread.submit(self._write, topic, type_name, nanoseconds, message)

    def close(self) -> None:
        self._is_recording = False
        closing_error = self._writer and self._thread.submit(self._writer.close).exception()
        if error := self._error or closing_error:
            raise UsageError(f"the recording {self._path} was cut short: {error}")

    def _open(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        is_ros1 = self._transport.version == 1
        self._store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.LATEST)
        writer = (
            rosbag1.Writer(self._path)
            if is_ros1
            else rosbag2.Writer(self._path, version=_ROS2_BAG_VERSION)
        )
        writer.open()
        self._writer = writer

    def _write(self, topic: str, type_name: str, nanoseconds: int, message: Any) -> None:
        try:
            if topic not in self._connections:
                full_name = type_name.replace("/", "/msg/")
                self._connections[topic] = self._writer.add_connection(
                    topic, full_name, typestore=self._store
                )
            self._writer.write(
                self._connections[topic], nanoseconds, self._transport.serialise(message)
            )
        except Exception as error:  # such as a full disk. `close` reports it
            self._error, self._is_recording = error, False
