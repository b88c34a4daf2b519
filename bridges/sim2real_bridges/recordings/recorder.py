"""Records any robot as a bag of either ROS, with no ROS installed."""

import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Final

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

from sim2real_envs.errors import UsageError

from ..driver import Command, Frame, Odometry
from ..faults import RobotFault
from ..profile import RobotProfile
from ..ros import messages, pictures
from ..ros.clients.transport import Fields

_ROS2_BAG_VERSION: Final = 8
_MOST_WAITING_FRAMES = 100
_ROS1_MAGIC_BYTES, _ROS1_HEADER_BYTES = 13, 4096


class _Ros1Writer(rosbag1.Writer):
    """ROS's own header is 8 bytes longer, and `rosbag reindex` would write it over the data."""

    def open(self) -> None:
        super().open()
        assert self.bio is not None
        self.bio.write(b" " * 8)
        self.bio.flush()
        self._claim_padding()

    def close(self) -> None:
        super().close()
        self._claim_padding()

    def keep(self) -> None:
        assert self.bio is not None
        self.write_chunk(self.chunks[-1])
        self.bio.flush()

    def _claim_padding(self) -> None:
        with self.path.open("r+b") as file:
            file.seek(_ROS1_MAGIC_BYTES)
            (fields_bytes,) = struct.unpack("<I", file.read(4))
            file.seek(fields_bytes, 1)
            file.write(struct.pack("<I", _ROS1_HEADER_BYTES - fields_bytes))


class _Ros2Writer(rosbag2.Writer):
    def keep(self) -> None:
        self.storage.conn.commit()  # type: ignore[union-attr]


class Recorder:
    """Writes from a thread of its own, so that a slow disk never delays a command.

    All up to the last frame is in the file at once, so a kill loses next to nothing.
    """

    def __init__(self, path: Path, profile: RobotProfile) -> None:
        self._path, self._topics = path, profile.recorded_topics
        self._is_ros1 = path.suffix.lower() == ".bag"
        self._store = get_typestore(Stores.ROS1_NOETIC if self._is_ros1 else Stores.LATEST)
        self._thread = ThreadPoolExecutor(1)  # SQLite also wants all its calls on one thread
        self._connections: dict[str, Any] = {}
        self._frames_added = self._frames_written = 0
        self._is_closed = False
        self.fault: RobotFault | None = None

    def open(self) -> None:
        if error := self._thread.submit(self._open).exception():
            raise UsageError(f"cannot record to {self._path}: {error}") from error

    def add_frame(self, frame: Frame, time_s: float) -> None:
        self._frames_added += 1
        if self._frames_added - self._frames_written > _MOST_WAITING_FRAMES:
            self._fail("the disk is too slow")
        self._queue(self._write_frame, frame, frame.picture.copy(), time_s)

    def add_odometry(self, report: Odometry, time_s: float) -> None:
        rates = np.zeros(4) if report.rates is None else np.array(report.rates)
        fields = messages.odometry(np.array(report.pose), rates, report.stamp_s or time_s)
        self._queue(self._write, self._topics.odometry_topic, "nav_msgs/Odometry", fields, time_s)

    def add_command(self, command: Command, time_s: float) -> None:
        kind = "geometry_msgs/" + self._topics.command_type.replace("auto", "Twist")
        fields = messages.twist(np.array(command), kind, time_s)
        self._queue(self._write, self._topics.command_topic, kind, fields, time_s)

    def close(self) -> None:
        self._is_closed = True
        if error := self._thread.submit(self._writer.close).exception():
            self._fail(error)
        if self.fault:
            raise self.fault

    def _open(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._writer: Any = (
            _Ros1Writer(self._path)
            if self._is_ros1
            else _Ros2Writer(self._path, version=_ROS2_BAG_VERSION)
        )
        self._writer.open()

    def _queue(self, write: Callable[..., None], *arguments: Any) -> None:
        def attempt() -> None:
            try:
                if not self.fault:
                    write(*arguments)
            except Exception as error:  # each storage has its own for a full disk
                self._fail(error)

        if not (self.fault or self._is_closed):
            self._thread.submit(attempt)

    def _fail(self, cause: object) -> None:
        self.fault = self.fault or RobotFault(f"the recording {self._path} was cut short: {cause}")

    def _write_frame(self, frame: Frame, picture: np.ndarray, time_s: float) -> None:
        topics, stamp_s = self._topics, frame.stamp_s or time_s
        if frame.lens and topics.camera_info_topic and not self._frames_written:
            info = messages.camera_info(frame.lens, stamp_s)
            self._write(topics.camera_info_topic, "sensor_msgs/CameraInfo", info, time_s)
        is_compressed = topics.image_type.endswith("CompressedImage")
        image = pictures.encode(picture, "rgb8", stamp_s, is_compressed)
        self._write(topics.image_topic, topics.image_type, image, time_s)
        self._writer.keep()
        self._frames_written += 1

    def _write(self, topic: str, type_name: str, fields: Fields, time_s: float) -> None:
        kind = type_name.replace("/", "/msg/")
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=self._store
            )
        serialise = self._store.serialize_ros1 if self._is_ros1 else self._store.serialize_cdr
        data = serialise(self._message(kind, fields), kind)
        self._writer.write(self._connections[topic], round(max(time_s, 0) * 1e9), data)

    def _message(self, kind: str, fields: Any) -> Any:
        """Zero wherever `fields` is silent."""
        if kind == "builtin_interfaces/msg/Time":
            return self._store.types[kind](*divmod(round(fields * 1e9), 10**9))
        values = []
        for name, definition in self._store.fielddefs[kind][1]:
            node, details = definition  # type: Any, Any
            given = (fields or {}).get(name.lower())
            if node == Nodetype.NAME:
                values.append(self._message(details, given))
            elif node == Nodetype.BASE:
                values.append(("" if details[0] == "string" else 0) if given is None else given)
            elif isinstance(given, bytes):
                values.append(np.frombuffer(given, np.uint8))
            else:
                values.append(np.zeros(details[1]) if given is None else np.array(given, float))
        return self._store.types[kind](*values)
