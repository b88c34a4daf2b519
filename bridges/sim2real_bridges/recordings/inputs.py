"""What a command's INPUT may be: a picture, a folder of them, a video or a bag."""

from collections.abc import Iterator, Sequence
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_agents.videos import read_video
from sim2real_envs.engine.camera_env import AnyEnv
from sim2real_envs.errors import UsageError, import_extra
from sim2real_envs.files import (
    PICTURE_SUFFIXES,
    count_pages,
    find_pictures,
    is_picture,
    list_files,
    pictures_by_name,
    read_picture,
)

from .kinds import is_bag, is_still
from .omissions import Omissions

NamedPictures = Iterator[tuple[str, np.ndarray]]
_GREY_WITHIN_LEVELS = 2


class UnknownKindError(UsageError):
    """A file is no picture, video or bag that can be read."""


def named_pictures(
    source: Path, topic: str | None = None, with_suffixes: bool = False
) -> NamedPictures:
    """RGB pictures, each with a name of its own: its path within the folder, or its number.

    After the last one, a warning counts whatever was passed over.
    """
    if not (source.is_file() or source.is_dir()):
        raise UsageError(f"there is no picture, folder, video or bag {source}")
    omissions = Omissions(source)
    if is_bag(source):
        pictures = _from_bag(_bags().open_bag(source, omissions), topic)
    elif topic is not None:
        raise UsageError(f"--topic is for bags, and {source} is not one")
    elif source.is_dir():
        pictures = _from_files(_in_folder(source, with_suffixes, omissions), omissions)
    elif is_still(source):
        pictures = _from_files({source.name if with_suffixes else source.stem: source}, omissions)
    else:
        pictures = _from_video(source, omissions)
    return _then_warning(pictures, omissions)


def demonstrations(names: Sequence[str], env: AnyEnv) -> tuple[np.ndarray, np.ndarray]:
    """The pictures and actions of `teleop`'s recordings and of Unity's, as this env has them."""
    parts = [
        (_demos() if _is_demo(path) else _recordings()).demonstrations(path, env)
        for path in (Path(name).expanduser() for name in names)
    ]
    pictures, actions = map(np.concatenate, zip(*parts, strict=True))
    return pictures, actions


def describe(source: Path) -> dict[str, Any]:
    """What `inspect` prints of a recording, a bag or a video."""
    if _is_demo(source):
        return _demos().describe(source)
    if is_bag(source):
        omissions = Omissions(source)
        with _bags().open_bag(source, omissions) as bag:
            omissions.warn()
            return bag.describe()
    sizes = [picture.shape[:2] for _, picture in named_pictures(source)]
    return {"kind": "pictures", "frames": len(sizes), "sizes": sorted(set(sizes))}


def _from_bag(opening: Any, topic: str | None) -> NamedPictures:
    with opening as bag:
        for number, _, picture in bag.pictures(bag.picture_topic(topic)):
            yield _numbered(bag.path, number), picture


def _from_video(path: Path, omissions: Omissions) -> NamedPictures:
    try:
        for number, frame in enumerate(read_video(path, omissions.note)):
            yield _numbered(path, number), frame
    except UsageError as error:
        raise UnknownKindError(
            f"{error}. Give a picture ({', '.join(PICTURE_SUFFIXES)}), a video or a bag"
        ) from error


def _in_folder(folder: Path, with_suffixes: bool, omissions: Omissions) -> dict[str, Path]:
    for path in filterfalse(is_picture, list_files(folder)):
        omissions.add("other file", path, path.relative_to(folder))
    if with_suffixes:
        return {path.relative_to(folder).as_posix(): path for path in find_pictures(folder)}
    return pictures_by_name(folder)


def _from_files(paths: dict[str, Path], omissions: Omissions) -> NamedPictures:
    errors = []
    for name, path in paths.items():
        try:
            picture = read_picture(path)
        except UsageError as error:
            errors.append(str(error))
            omissions.add("unreadable picture", path, error)
        else:
            for page in range(1, count_pages(path)):
                omissions.add("later page", (path, page), f"in {path.name}")
            yield name, picture
    if len(errors) == len(paths):
        raise UsageError(errors[0])


def _then_warning(pictures: NamedPictures, omissions: Omissions) -> NamedPictures:
    has_colour = False
    for name, picture in pictures:
        has_colour = has_colour or np.ptp(picture[::4, ::4], axis=2).max() > _GREY_WITHIN_LEVELS
        yield name, picture
    if not has_colour:
        omissions.note("the pictures are grey, with no colour for a policy to go by")
    omissions.warn()


def _numbered(source: Path, number: int) -> str:
    return f"{source.stem}_{number:06d}"


def _is_demo(path: Path) -> bool:
    return path.suffix.lower() == ".demo"


def _demos() -> Any:
    return import_extra("sim2real_bridges.unity.demo", "unity")


def _recordings() -> Any:
    return import_extra("sim2real_agents.recording", "teleop")


def _bags() -> Any:
    return import_extra(f"{__package__}.bags", "ros")
