"""Reading users' pictures, and writing results so that a crash leaves nothing half done."""

import errno
import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from .errors import UsageError

PICTURE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp"),
    *(".tif", ".tiff", ".webp", ".avif", ".ppm"),
)
MAX_PIXELS = 80_000_000
_UNREADABLE = OSError, ValueError, SyntaxError, RuntimeError, Image.DecompressionBombError


def list_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """All that is not hidden in a folder and those below it, linked ones included, in order.

    A folder that cannot be entered, or a link that leads back up, is listed as if it were a file.
    """
    above = (*above, folder.resolve())
    for path in sorted(folder.glob("[!.]*")):
        can_enter = path.is_dir() and os.access(path, os.R_OK | os.X_OK)
        if can_enter and not any(each.is_relative_to(path.resolve()) for each in above):
            yield from list_files(path, above)
        else:
            yield path


def is_picture(path: Path) -> bool:
    """Whether it is a file with a picture's suffix. Its contents are not read."""
    return path.suffix.lower() in PICTURE_SUFFIXES and path.is_file()


def find_pictures(folder: str | os.PathLike[str]) -> list[Path]:
    """The pictures in a folder and those below it, in order, without hidden files."""
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder")
    pictures = list(filter(is_picture, list_files(root)))
    if not pictures:
        raise UsageError(f"{root} holds no pictures ({', '.join(PICTURE_SUFFIXES)})")
    return pictures


def pictures_by_name(folder: Path) -> dict[str, Path]:
    """Each by its path within the folder, less the suffix."""
    paths = find_pictures(folder)
    names = [path.relative_to(folder.expanduser()).with_suffix("").as_posix() for path in paths]
    name, count = Counter(map(str.casefold, names)).most_common(1)[0]
    if count > 1:
        raise UsageError(
            f"{count} pictures in {folder} share the name {name!r}: rename all but one"
        )
    return dict(zip(names, paths, strict=True))


def read_picture(path: Path, mode: str | None = "RGB") -> np.ndarray:
    """The picture, upright as a viewer shows it. With no mode, its values as stored."""
    try:
        with Image.open(path) as stored:
            check_pixels(stored.height, stored.width)
            upright = ImageOps.exif_transpose(stored)
            if mode and upright.mode.startswith("I"):  # 16 bits of grey, which Pillow would clip
                upright = Image.fromarray((np.array(upright) >> 8).astype(np.uint8))
            return np.array(upright.convert(mode) if mode else upright)
    except _UNREADABLE as error:
        raise UsageError(f"cannot read {path} as a picture: {error}") from error


def picture_format(path: Path) -> str | None:
    """Pillow's name for the file's format, whatever its suffix. One past the limit is refused."""
    try:
        with Image.open(path) as stored:
            check_pixels(stored.height, stored.width)
            return stored.format
    except (UsageError, Image.DecompressionBombError) as error:
        raise UsageError(f"cannot read {path} as a picture: {error}") from error
    except _UNREADABLE:
        return None


def count_pages(path: Path) -> int:
    """Of a stack or an animation. What a camera adds to a JPEG does not count."""
    with suppress(*_UNREADABLE), Image.open(path) as stored:
        if stored.format != "MPO":
            return getattr(stored, "n_frames", 1)
    return 1


def is_rgb(picture: Any) -> bool:
    """Whether it is a `uint8` array of height × width × 3, and not empty."""
    return (
        getattr(picture, "dtype", None) == np.uint8
        and picture.shape[2:] == (3,)
        and picture.size > 0
    )


def check_pixels(height: int, width: int) -> None:
    """Refuse a picture so large that it could exhaust memory."""
    if height * width > MAX_PIXELS:
        raise UsageError(f"{width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")


def read_limited(path: Path, limit_bytes: int) -> bytes:
    """Of an ordinary file. A pipe or a device might never end."""
    if not path.is_file():
        raise UsageError(f"there is no file {path}")
    if path.stat().st_size > limit_bytes:
        raise UsageError(f"{path.name} is over the limit of {limit_bytes / 1e6:,g} MB")
    return path.read_bytes()


SCRATCH_PREFIX = ".partial-"


def require_unused(path: Path) -> None:
    """A folder that looks empty is unused: nothing of ours takes the name of what it hides."""
    if path.exists() and (not path.is_dir() or any(map(_is_content, path.iterdir()))):
        raise UsageError(f"{path} already exists: choose another name, or remove it")


def _is_content(entry: Path) -> bool:
    return not entry.name.startswith(".") and entry.name != "lost+found"  # as on a new volume


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Give a scratch path for a file or folder, which becomes `path` if the block succeeds.

    An unused folder is filled and never replaced, since it may be a mount point or a shell's own.
    """
    path = path.resolve()
    home = path if path.is_dir() else path.parent
    with named_if_full(path):
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=home) as name:
            yield (scratch := Path(name, path.name))
            for part in filter(Path.is_file, Path(name).rglob("*")):
                with part.open("r+b") as file:
                    os.fsync(file)  # or a power cut could leave the name without its bytes
            if not path.is_dir():
                scratch.replace(path)
                return
            if not scratch.is_dir():
                raise UsageError(f"{path} is a folder: give the name of a file")
            require_unused(path)
            for part in list(scratch.iterdir()):
                part.replace(path / part.name)


@contextmanager
def named_if_full(path: Path) -> Iterator[None]:
    """A write that finds no room does not say where."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_json(path: Path, value: Any) -> None:
    """Write the whole file, or leave it as it was."""
    with atomically(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1) + "\n")
