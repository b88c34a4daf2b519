"""What a command's INPUT may be: a picture, a folder of them, or a video."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sim2real_envs.errors import UsageError
from sim2real_envs.files import find_pictures, read_picture

from .video import VIDEO_SUFFIXES, read_video


def named_pictures(source: Path) -> Iterator[tuple[str, np.ndarray]]:
    """RGB pictures, each with a name of its own: its path within the folder, less the suffix."""
    if source.is_dir():
        for name, path in pictures_by_name(source).items():
            yield name, read_picture(path)
    elif not source.exists():
        raise UsageError(f"there is no picture, folder or video {source}")
    elif source.suffix.lower() in VIDEO_SUFFIXES:
        for index, frame in enumerate(read_video(source)):
            yield f"{source.stem}_{index:06d}", frame
    else:
        yield source.stem, read_picture(source)


def pictures_by_name(folder: Path) -> dict[str, Path]:
    paths = find_pictures(folder)
    names = [path.relative_to(folder.expanduser()).with_suffix("").as_posix() for path in paths]
    name, count = Counter(map(str.casefold, names)).most_common(1)[0]
    if count > 1:
        raise UsageError(
            f"{count} pictures in {folder} share the name {name!r}: rename all but one"
        )
    return dict(zip(names, paths, strict=True))
