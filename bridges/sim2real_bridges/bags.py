"""Reads and writes bags of either ROS, with no ROS installed."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from sim2real_envs.errors import UsageError

from . import pictures
from .clock import Clock
from .transport import Transport

_PICTURE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_ROS2_BAG_VERSION: Final = 8


class Bag:
    def __init__(self, reader: AnyReader, path: Path) -> None:
        self._reader, self.path = reader, path
        self.topics = reader.topics

    def read(self, topic: str) -> Iterator[tuple[float, Any]]:
        """Each message, with the time at which it was recorded, in seconds."""
        for connection, nanoseconds, raw in self._reader.messages(self.topics[topic].connections):
            yield nanoseconds * 1e-9, self._reader.deserialize(raw, connection.msgtype)

    def find(self, topic: str | None) -> str | None:
        """The bag's spelling of a topic, with or without a leading slash, if it has messages."""
        spellings = [] if topic is None else [topic, f"/{topic}", topic.lstrip("/")]
        return next(
            (name for name in spellings if name in self.topics and self.topics[name].msgcount), None
        )

    def of_types(self, type_names: Collection[str]) -> list[str]:
        return [
            name
            for name, topic in self.topics.items()
            if topic.msgtype in type_names and topic.msgcount
        ]

    def picture_topic(self, wanted: str | None) -> str:
        """The one asked for, or the only one, or the only one in colour."""
        topics = self.of_types(_PICTURE_TYPES)
        if not topics:
            raise UsageError(f"{self.path} holds no pictures")
        if wanted is not None:
            candidates = [topic for topic in topics if topic == self.find(wanted)]
        else:
            candidates = [
                topic for topic in topics if pictures.is_colour(next(self.read(topic))[1])
            ] or topics
        if len(candidates) != 1:
            raise UsageError(
                f"choose one of the pictures in {self.path} with --topic: {', '.join(topics)}"
            )
        return candidates[0]

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "ROS 2 bag" if self._reader.is2 else "ROS 1 bag",
            "frames": sum(self.topics[topic].msgcount for topic in self.of_types(_PICTURE_TYPES)),
            "seconds": max(self._reader.duration, 0) * 1e-9,
            "topics": {
                name: {"type": topic.msgtype, "messages": topic.msgcount}
                for name, topic in self.topics.items()
            },
        }


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    if not path.exists():
        raise UsageError(f"there is no bag {path}")
    source = path.parent if path.name == "metadata.yaml" else path
    try:
        with AnyReader([source], default_typestore=get_typestore(Stores.LATEST)) as reader:
            yield Bag(reader, path)
    except Exception as error:
        if not type(error).__module__.startswith(("rosbags", "apsw", "struct")):
            raise
        raise UsageError(f"cannot read {path} as a bag: {error}") from error


def bag_pictures(path: Path, topic: str | None) -> Iterator[np.ndarray]:
    with open_bag(path) as bag:
        for _, message in bag.read(bag.picture_topic(topic)):
            yield pictures.decode(message)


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
