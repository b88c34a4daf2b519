"""Reads bags of either ROS, with no ROS installed."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zstandard
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from sim2real_envs.errors import UsageError

from ..ros import pictures
from .kinds import storage_of
from .omissions import Omissions
from .parts import Part, find_parts, in_order
from .salvage import Channel

_PICTURE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


class Topic(NamedTuple):
    """One topic of a bag."""

    type_name: str
    messages: int


class Bag:
    """A bag of ROS 1 or ROS 2, read with no ROS installed."""

    def __init__(self, parts: list[Part], path: Path, omissions: Omissions) -> None:
        self._parts = in_order(parts, omissions)
        self.path, self.omissions = path, omissions
        counts: Counter[tuple[str, str]] = Counter()
        for part in parts:
            for channel, count in part.counts.items():
                counts[channel.topic, channel.type_name] += count
        # A topic that was recorded with two types is taken to have the commoner.
        topics = {name: Topic(kind, count) for (name, kind), count in counts.most_common()[::-1]}
        self.topics = dict(sorted(topics.items()))

    def read(self, topic: str) -> Iterator[tuple[float, Any]]:
        """Each readable message, with the time at which it was recorded, in seconds."""
        return ((time_s, message) for _, time_s, message in self._readable(topic))

    def pictures(self, topic: str) -> Iterator[tuple[int, Any, np.ndarray]]:
        """Each readable picture, after its number among all of the topic's, and its message."""
        decoded = self._readable(topic, lambda message: (message, pictures.decode(message)))
        return ((number, message, picture) for number, _, (message, picture) in decoded)

    def _readable(
        self, topic: str, convert: Callable[[Any], Any] = lambda message: message
    ) -> Iterator[tuple[int, float, Any]]:
        type_name, has_any = self.topics[topic].type_name, False
        stored = (each for part in self._parts for each in part.messages(topic, type_name))
        for number, (channel, time_ns, data) in enumerate(stored):
            try:
                message = convert(_deserialised(channel, bytes(data)))
            except UsageError as error:
                cause = f"number {number} on {topic}: {error}"
                self.omissions.add("unreadable message", (topic, number), cause)
            else:
                has_any = True
                yield number, time_ns * 1e-9, message
        if not has_any:
            raise UsageError(f"nothing on {topic} in {self.path} can be read: {self.omissions}")

    def find(self, topic: str | None) -> str | None:
        """The bag's spelling of a topic, with or without a leading slash, if it has messages."""
        spellings = [] if topic is None else [topic, f"/{topic}", topic.lstrip("/")]
        return next(
            (name for name in spellings if name in self.topics and self.topics[name].messages), None
        )

    def of_types(self, type_names: Collection[str]) -> list[str]:
        return [
            name
            for name, topic in self.topics.items()
            if topic.type_name in type_names and topic.messages
        ]

    def picture_topic(self, wanted: str | None) -> str:
        """The one asked for, or the only one, or the only one in colour."""
        topics = self.of_types(_PICTURE_TYPES)
        if not topics:
            raise UsageError(f"the bag {self.path} holds no pictures. {self.omissions}")
        if wanted is not None:
            candidates = [topic for topic in topics if topic == self.find(wanted)]
        else:
            candidates = list(filter(self._is_colour, topics)) or topics
        if len(candidates) != 1:
            raise UsageError(
                f"choose one of the pictures in {self.path} with --topic: {', '.join(topics)}"
            )
        return candidates[0]

    def _is_colour(self, topic: str) -> bool:
        try:
            return pictures.is_colour(next(self.read(topic))[1])
        except UsageError:
            return False

    def describe(self) -> dict[str, Any]:
        span_ns = max(p.end_ns for p in self._parts) - min(p.start_ns for p in self._parts)
        return {
            "kind": "ROS 1 bag" if self._parts[0].is_ros1 else "ROS 2 bag",
            "frames": sum(self.topics[topic].messages for topic in self.of_types(_PICTURE_TYPES)),
            "seconds": max(span_ns, 0) * 1e-9,
            "topics": {
                name: {"type": topic.type_name, "messages": topic.messages}
                for name, topic in self.topics.items()
            },
        }


@contextmanager
def open_bag(path: Path, omissions: Omissions) -> Iterator[Bag]:
    """Open a bag for the length of a `with` block."""
    if not path.exists():
        raise UsageError(f"there is no bag {path}")
    parts, cause = [], "it has no .bag, .db3 or .mcap file"
    with ExitStack() as resources:
        for file in find_parts(path, omissions):
            try:
                parts.append(Part(file, resources, omissions))
            except UsageError as error:
                cause = str(error)
                omissions.add("file", file.name, cause)
        if not parts:
            raise UsageError(f"cannot read {path} as a bag: {cause}")
        yield Bag(parts, path, omissions)


def _deserialised(channel: Channel, data: bytes) -> Any:
    try:
        if channel.ros1_definition is None and storage_of(data) == "zstd":
            data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
        return _deserialiser(channel)(data, channel.type_name)
    except Exception as error:  # rosbags raises every kind for bytes that are not of their type
        raise UsageError(f"it is not a whole {channel.type_name}") from error


@cache
def _deserialiser(channel: Channel) -> Callable[[bytes, str], Any]:
    """Built only for topics that are read, so that no other topic's definition can matter."""
    if channel.ros1_definition is None:  # every ROS 2 has the same definitions of those
        return get_typestore(Stores.LATEST).deserialize_cdr
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(channel.ros1_definition, channel.type_name))
    return store.deserialize_ros1
