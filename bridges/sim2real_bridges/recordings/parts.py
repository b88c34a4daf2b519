"""The files that make up a bag."""

import math
import re
import shutil
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
import zstandard
from rosbags import rosbag1, rosbag2

from sim2real_envs.errors import UsageError

from .kinds import METADATA, bag_files, storage_of_file
from .omissions import Omissions
from .salvage import SCANS, Channel, Messages, journals_of

_REPAIRS = {
    "bag": "rosbag reindex FILE",
    "mcap": "mcap recover FILE",
    "db3": "sqlite3 FILE .recover",
}


class Part:
    """One file. It is read by its index, which is quick, and scanned where that fails."""

    def __init__(self, path: Path, resources: ExitStack, omissions: Omissions) -> None:
        self.name, self._omissions = path.name, omissions
        if storage_of_file(path) == "zstd":
            path = _unpacked(path, Path(resources.enter_context(TemporaryDirectory())))
        if (kind := storage_of_file(path) or "") not in SCANS:
            raise UsageError(f"{self.name} is not in the format of a .bag, .db3 or .mcap file")
        self.is_ros1 = kind == "bag"
        self.counts: Counter[Channel] = Counter()
        self._scan = SCANS[kind](path, {}, resources)
        self._reader: Any = None
        if not journals_of(path):  # rosbags would leave out what they hold
            with suppress(Exception):  # which it raises of every kind for a damaged file
                reader_type = rosbag1.Reader if self.is_ros1 else rosbag2.Reader
                self._reader = resources.enter_context(reader_type(path))
        if self._reader and self._reader.message_count:
            self._count_by_index()
        else:
            self._count_by_scanning(_REPAIRS[kind])

    def _count_by_index(self) -> None:
        self.start_ns, self.end_ns = self._reader.start_time, self._reader.end_time
        for each in self._reader.connections:
            channel = Channel(each.topic, each.msgtype, each.msgdef.data if self.is_ros1 else None)
            self._scan.channels[each.id] = channel
            self.counts[channel] += each.msgcount

    def _count_by_scanning(self, repair: str) -> None:
        self._reader, self.start_ns, self.end_ns = None, math.inf, -math.inf
        for channel, time_ns, _ in self._scan.messages():
            self.counts[channel] += 1
            self.start_ns, self.end_ns = min(self.start_ns, time_ns), max(self.end_ns, time_ns)
        if not self._scan.is_whole:
            if not self.counts:
                raise UsageError(
                    f"{self.name} is cut short or damaged, and has no whole message: try "
                    f"`{repair}` on a copy"
                )
            self._omissions.note(
                f"{self.name} is cut short, damaged or was never closed, and has "
                f"{self.counts.total()} whole messages"
            )

    def messages(self, topic: str, type_name: str) -> Messages:
        channels, wanted = self._scan.channels, (topic, type_name)
        left = sum(count for channel, count in self.counts.items() if channel[:2] == wanted)
        time_ns = -1
        if self._reader and left:
            connections = [c for c in self._reader.connections if channels[c.id][:2] == wanted]
            with suppress(Exception):
                for connection, time_ns, data in self._reader.messages(connections):
                    left -= 1
                    yield channels[connection.id], time_ns, data
        if left > 0:
            for message in self._scan.messages():
                if message[0][:2] == wanted and message[1] > time_ns:
                    left -= 1
                    yield message
        for number in range(left):
            self._omissions.add("lost message", (self, topic, number), f"{self.name} is damaged")


def find_parts(path: Path, omissions: Omissions) -> list[Path]:
    """The files of the bag that `path` names: a folder, its metadata, or one of its files."""
    folder = path if path.is_dir() else path.parent
    is_one_file, listed = path.is_file() and path.name != METADATA, _listed(folder)
    if is_one_file and path.name not in listed:
        if others := [p for p in bag_files(folder) if p != path and _series(p) == _series(path)]:
            omissions.note(
                f"only this file was read, and not the {len(others)} numbered like it: to read "
                "them as one bag, give their folder"
            )
        return [path]
    found, series = bag_files(folder), {_series(Path(name)) for name in listed}
    # `rosbag reindex` keeps the original, and a recorder may die while it compresses a file.
    copies = {name for p in found for name in (f"{p.stem}.orig{p.suffix}", f"{p.name}.zstd")}
    if not any(_series(file) in series for file in found):  # the files were renamed
        listed, series = [], set(map(_series, found))
    parts = [file for file in found if _series(file) in series and file.name not in copies]
    for name in sorted({*listed, *(file.name for file in found)} - {p.name for p in parts}):
        cause = "is a copy, or of another bag" if (folder / name).exists() else "is missing"
        omissions.add("file", name, f"{name} {cause}")
    if is_one_file and len(parts) > 1:
        omissions.note(f"it is one of a bag's {len(parts)} files, which were all read")
    return sorted(parts, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file.name))


def in_order(parts: list[Part], omissions: Omissions) -> list[Part]:
    """A split bag's files go by their numbers, which hold even if the clock was set back."""
    if len({_series(Path(part.name)) for part in parts}) == 1:
        return parts
    omissions.note(f"its {len(parts)} files are not named as one bag's, but were read as one")
    return sorted(parts, key=lambda part: part.start_ns)


def _listed(folder: Path) -> list[str]:
    """The files that a ROS 2 bag's metadata names, if it was written whole."""
    try:
        metadata = yaml.safe_load((folder / METADATA).read_bytes())["rosbag2_bagfile_information"]
        return [Path(name).name for name in metadata["relative_file_paths"]]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return []


def _series(path: Path) -> str:
    """What the names of a split bag's files share. ROS 1 may put a date before the number."""
    return re.sub(r"(\d{4}(-\d\d){5})?_\d+(\.[A-Za-z]\w+)+$", "_", path.name)


def _unpacked(path: Path, folder: Path) -> Path:
    with (
        suppress(zstandard.ZstdError),  # what came before the damage is scanned
        zstandard.open(path) as packed,
        (folder / path.stem).open("wb") as unpacked,
    ):
        shutil.copyfileobj(packed, unpacked)
    return folder / path.stem
