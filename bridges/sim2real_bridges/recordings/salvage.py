"""Reads a bag's file from its start, with no index, and gives every message that is whole.

The libraries for these formats refuse a file that was never closed, or drop its last chunk.
"""

import bz2
import mmap
import os
import re
import shutil
import sqlite3
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from zlib import crc32

import lz4.frame
import zstandard

_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "bz2": bz2.BZ2Decompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "zstd": lambda: zstandard.ZstdDecompressor().decompressobj(),
}
_DAMAGE = struct.error, ValueError, KeyError, OSError, RuntimeError, zstandard.ZstdError
_ROS1_MESSAGE, _ROS1_BAG, _ROS1_CHUNK, _ROS1_CONNECTION = b"\2", b"\3", b"\5", b"\7"
_ROS1_RECORD = re.compile(rb"..\0\0.\0\0\0(?:op|conn|compression|size|time|topic)=", re.DOTALL)
_MCAP_FOOTER, _MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK = range(2, 7)


class Channel(NamedTuple):
    """A topic, as a damaged file names it."""

    topic: str
    type_name: str
    ros1_definition: str | None = None
    """None on ROS 2."""


Messages = Iterator[tuple[Channel, int, Any]]
"""Each with the nanoseconds at which it was recorded, and its bytes."""


class Scan:
    """A file's messages, in the order in which they were written."""

    def __init__(self, path: Path, channels: dict[int, Channel], resources: ExitStack) -> None:
        self.path, self.channels, self._resources = path, channels, resources
        self.is_whole = True
        """False once the scan has met damage, or an end that the recorder did not write."""

    def messages(self) -> Messages:
        raise NotImplementedError

    def _contents(self) -> memoryview:
        with self.path.open("rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


class Ros1Scan(Scan):
    """A scan of a `.bag` file."""

    def messages(self) -> Messages:
        return self._records(self._contents(), len("#ROSBAG V2.0\n"))

    def _records(self, data: memoryview, start: int = 0) -> Messages:
        while start < len(data):
            try:
                header, end = _sized(data, start)
                fields = _ros1_fields(header)
                if fields["op"] == _ROS1_CHUNK:
                    start = end + 4  # a plain chunk's records are read as if they stood outside it
                    if (compression := fields["compression"].decode()) != "none":
                        # A chunk that is still open gives its size as zero.
                        end = start + (_integer(data[end:start]) or len(data))
                        yield from self._records(_decompressed(data[start:end], compression))
                        start = end
                    continue
                body, end = _sized(data, end)
                if fields["op"] == _ROS1_MESSAGE:
                    seconds, nanoseconds = struct.unpack("<II", fields["time"])
                    channel = self.channels[_integer(fields["conn"])]
                    yield channel, seconds * 10**9 + nanoseconds, body
                elif fields["op"] == _ROS1_CONNECTION:
                    about = _ros1_fields(body)
                    self.channels[_integer(fields["conn"])] = Channel(
                        fields["topic"].decode(),
                        _full_name(about["type"].decode()),
                        about["message_definition"].decode(errors="replace"),
                    )
                elif fields["op"] == _ROS1_BAG:
                    self.is_whole &= 0 < _integer(fields["index_pos"]) < len(data)
                start = end
            except _DAMAGE:
                self.is_whole = False
                following = _ROS1_RECORD.search(data, start + 1)
                start = following.start() if following else len(data)


class McapScan(Scan):
    """A scan of an `.mcap` file."""

    def messages(self) -> Messages:
        self._schemas = {0: ("", "")}  # a channel may have none
        data = self._contents()
        self.is_whole &= data[-8:] == data[:8]
        return self._records(data[8:])

    def _records(self, data: memoryview) -> Messages:
        while len(data) >= 9 and data[0] not in (0, _MCAP_FOOTER):
            kind, size = struct.unpack_from("<BQ", data)
            body, data = data[9 : 9 + size], data[9 + size :]
            try:
                if kind == _MCAP_CHUNK:
                    yield from self._chunk(body, is_cut=len(body) < size)
                elif len(body) < size:
                    self.is_whole = False
                elif kind == _MCAP_MESSAGE:
                    number, _, nanoseconds = struct.unpack_from("<HIQ", body)
                    yield self.channels[number], nanoseconds, body[22:]
                elif kind == _MCAP_SCHEMA:
                    name, _, definition = _strings(body[2:], 3)
                    self._schemas[_integer(body[:2])] = _full_name(name), definition
                elif kind == _MCAP_CHANNEL:
                    topic, encoding = _strings(body[4:], 2)
                    name, definition = self._schemas[_integer(body[2:4])]
                    self.channels[_integer(body[:2])] = Channel(
                        topic, name, definition if encoding == "ros1" else None
                    )
            except _DAMAGE:
                self.is_whole = False
        self.is_whole &= not data or data[0] == _MCAP_FOOTER

    def _chunk(self, body: memoryview, is_cut: bool) -> Messages:
        checksum, (compression, end) = _integer(body[24:28]), _sized(body, 28)
        records = body[end + 8 :][: _integer(body[end : end + 8])]
        if compression:
            records = _decompressed(records, str(compression, "ascii"))
        if checksum and not is_cut and crc32(records) != checksum:
            raise ValueError("the chunk's checksum is wrong")
        return self._records(records)


class SqliteScan(Scan):
    """A scan of a `.db3` file."""

    _database: sqlite3.Connection | None = None

    def messages(self) -> Messages:
        try:
            database = self._database = self._database or self._open()
            topics = database.execute("SELECT id, name, type FROM topics")
            self.channels.update({row[0]: Channel(*row[1:]) for row in topics})
            rows = database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id")
            for number, nanoseconds, data in rows:
                if number in self.channels and data is not None:
                    yield self.channels[number], nanoseconds, data
                else:
                    self.is_whole = False
        except sqlite3.DatabaseError:
            self.is_whole = False

    def _open(self) -> sqlite3.Connection:
        path, query = self.path.resolve(), "?immutable=1"
        page_bytes = int.from_bytes(self._contents()[16:18], "big")
        size = path.stat().st_size
        torn_bytes = size % (page_bytes if page_bytes > 1 else 2**16)
        if journals_of(path) or torn_bytes:  # mending it takes writing, so that is done to a copy
            folder = Path(self._resources.enter_context(TemporaryDirectory()))
            for file in (path, *journals_of(path)):
                shutil.copyfile(file, folder / file.name)
            path, query, self.is_whole = folder / path.name, "", False
            os.truncate(path, size - torn_bytes)  # or SQLite would fill the page up with zeros
        database = sqlite3.connect(path.as_uri() + query, uri=True)
        self._resources.enter_context(closing(database))
        database.execute("PRAGMA writable_schema = ON")  # which admits a file that is cut short
        return database


SCANS: dict[str, type[Scan]] = {"bag": Ros1Scan, "mcap": McapScan, "db3": SqliteScan}


def journals_of(database: Path) -> list[Path]:
    """What SQLite leaves beside a database that was not closed. The newest messages are there."""
    beside = (Path(f"{database.resolve()}-{ending}") for ending in ("wal", "journal"))
    return [path for path in beside if path.is_file() and path.stat().st_size]


def _decompressed(data: memoryview, compression: str) -> memoryview:
    """As much as there is, if the data is cut short."""
    return memoryview(_DECOMPRESSORS[compression]().decompress(data))


def _integer(data: bytes | memoryview) -> int:
    return int.from_bytes(data, "little")


def _sized(data: memoryview, start: int) -> tuple[memoryview, int]:
    """The bytes that follow a 32-bit length, and where they end."""
    end = start + 4 + struct.unpack_from("<I", data, start)[0]
    if end > len(data):
        raise ValueError("the record is cut short")
    return data[start + 4 : end], end


def _strings(data: memoryview, count: int) -> Iterator[str]:
    end = 0
    for _ in range(count):
        text, end = _sized(data, end)
        yield str(text, "utf-8", "replace")


def _ros1_fields(header: memoryview) -> dict[str, bytes]:
    fields, end = {}, 0
    while end < len(header):
        field, end = _sized(header, end)
        name, value = bytes(field).split(b"=", 1)
        fields[name.decode()] = value
    return fields


def _full_name(type_name: str) -> str:
    """As ROS 2 spells it."""
    return type_name.replace("/", "/msg/") if type_name.count("/") == 1 else type_name
