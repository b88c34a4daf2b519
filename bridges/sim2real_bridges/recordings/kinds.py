"""Tells bags, pictures and videos apart, by their contents wherever their names may mislead."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sim2real_agents.videos import read_video
from sim2real_envs.errors import UsageError
from sim2real_envs.files import PICTURE_SUFFIXES, is_picture, list_files, picture_format

METADATA = "metadata.yaml"
_MAGIC_BYTES = {
    "bag": b"#ROSBAG V2.0\n",
    "mcap": b"\x89MCAP0\r\n",
    "db3": b"SQLite format 3\0",
    "zstd": b"\x28\xb5\x2f\xfd",
}
_BAG_NAME = re.compile(r"[^.].*\.(bag|db3|mcap)(\.active|\.zstd)?", re.IGNORECASE)
_MOST_IN_A_PHOTO = 3  # a phone adds a preview, or a map of depth or gain


def storage_of(start: bytes) -> str | None:
    """The kind of a bag's file or message that starts so."""
    return next((kind for kind, magic in _MAGIC_BYTES.items() if start.startswith(magic)), None)


def storage_of_file(path: Path) -> str | None:
    """The kind of a bag's file, by its first bytes."""
    with path.open("rb") as file:
        return storage_of(file.read(16))


def bag_files(folder: Path) -> list[Path]:
    """The files in a folder that hold a bag's messages."""
    return [p for p in sorted(folder.iterdir()) if _BAG_NAME.fullmatch(p.name) and p.is_file()]


def is_bag(path: Path) -> bool:
    """Whether a file or folder holds a bag."""
    if path.is_file():
        return bool(
            path.name == METADATA or _BAG_NAME.fullmatch(path.name) or storage_of_file(path)
        )
    if not path.is_dir():
        return bool(_BAG_NAME.fullmatch(path.name))
    names = [file.name for file in bag_files(path)]
    has_metadata = (path / METADATA).is_file()
    if not any(map(is_picture, list_files(path))):
        return bool(names) or has_metadata
    # Among pictures, only what ROS 2's recorder leaves makes the folder a bag.
    own = re.compile(rf"{re.escape(path.resolve().name)}(_\d+)?\.(db3|mcap)")
    return any(has_metadata or own.match(name) for name in names)


def is_still(path: Path) -> bool:
    """Whether a file is one picture. A stream of them starts as one does, so they are counted."""
    kind = picture_format(path)
    if kind in (None, "GIF", "MPEG"):
        return False
    is_photo = kind == "MPO" or (kind == "JPEG" and path.suffix.lower() in PICTURE_SUFFIXES)
    most = _MOST_IN_A_PHOTO if is_photo else 1
    with suppress(UsageError):
        return not list(islice(read_video(path, lambda _: None), most, most + 1))
    return True
