"""What a command's INPUT may be: a picture, a folder of them, a video or a bag."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_agents.video import VIDEO_SUFFIXES, read_video
from sim2real_envs.errors import UsageError, import_extra
from sim2real_envs.files import find_pictures, pictures_by_name, read_picture


def is_bag(path: Path) -> bool:
    is_file = path.suffix.lower() in (".bag", ".db3", ".mcap") or path.name == "metadata.yaml"
    return is_file or (path / "metadata.yaml").is_file()


def named_pictures(
    source: Path, topic: str | None = None, with_suffixes: bool = False
) -> Iterator[tuple[str, np.ndarray]]:
    """RGB pictures, each with a name of its own: its path within the folder, or its number."""
    if not source.exists():
        raise UsageError(f"there is no picture, folder, video or bag {source}")
    if is_bag(source):
        return _numbered(source, _bags().bag_pictures(source, topic))
    if topic is not None:
        raise UsageError(f"--topic is for bags, and {source} is not one")
    if source.suffix.lower() in VIDEO_SUFFIXES and source.is_file():
        return _numbered(source, read_video(source))
    if not source.is_dir():
        paths = {source.name if with_suffixes else source.stem: source}
    elif with_suffixes:
        paths = {path.relative_to(source).as_posix(): path for path in find_pictures(source)}
    else:
        paths = pictures_by_name(source)
    return ((name, read_picture(path)) for name, path in paths.items())


def demonstrations(names: Sequence[str], env: Any) -> tuple[np.ndarray, np.ndarray]:
    """The pictures and actions of `teleop`'s recordings and of Unity's, as this env has them."""
    parts = [
        (_demos() if _is_demo(path) else _recordings()).demonstrations(path, env)
        for path in (Path(name).expanduser() for name in names)
    ]
    pictures, actions = map(np.concatenate, zip(*parts, strict=True))
    return pictures, actions


def describe(source: Path) -> dict[str, Any]:
    if _is_demo(source):
        return _demos().describe(source)
    if is_bag(source):
        with _bags().open_bag(source) as bag:
            return bag.describe()
    sizes = [picture.shape[:2] for _, picture in named_pictures(source)]
    return {"kind": "pictures", "frames": len(sizes), "sizes": sorted(set(sizes))}


def _numbered(source: Path, frames: Iterator[np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    return ((f"{source.stem}_{index:06d}", frame) for index, frame in enumerate(frames))


def _is_demo(path: Path) -> bool:
    return path.suffix.lower() == ".demo"


def _demos() -> Any:
    return import_extra("sim2real_bridges.unity.demo", "unity")


def _recordings() -> Any:
    return import_extra("sim2real_agents.recording", "teleop")


def _bags() -> Any:
    return import_extra(f"{__package__}.bags", "ros")
