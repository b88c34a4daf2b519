"""Reads bags of either ROS, with no ROS installed."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from sim2real_envs.errors import UsageError

from ..ros import pictures

_PICTURE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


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
