"""The map or floors that a policy trained on, as files that its bundle holds.

A bundle never follows a path, so it has copies. What it cannot copy must be given again.
"""

import io
import json
import os
import tempfile
from collections.abc import Mapping
from functools import cache
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_envs.engine.task import Task
from sim2real_envs.errors import UsageError
from sim2real_envs.files import read_limited
from sim2real_envs.line.floors import floor_textures

MAX_ASSET_BYTES = 256_000_000
ASSET_FILES = {"map": "map.txt", "floor": "floors.npy"}

Assets = dict[str, Any]
"""By keyword: a file's bytes, the numbers of `map_center`, or None for what has no copy."""


def copy_assets(task: type[Task], keywords: Mapping[str, Any]) -> Assets:
    """Read the files that these env keywords name."""
    return {
        name: _copy(name, value) if name in task.asset_keywords else None
        for name, value in asset_settings(task, keywords).items()
    }


def asset_settings(task: type[Task], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the task's that a manifest cannot hold, because they may name a file."""
    return {
        name: value
        for name, value in task.own_keywords(keywords).items()
        if name not in task.portable(keywords) and not isinstance(value, Number | None)
    }


def open_assets(
    task: type[Task], assets: Assets, trained_with: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """The keywords that bring the assets back, less those that the user has `given`."""
    names = assets.keys() - given.keys()
    if "maps" in given:  # a number of generated ones, which a map would override
        names -= {"map", "map_center"}
    if "map_center" in names and "map" in given and not _is_same_map(given["map"], assets):
        names.remove("map_center")
    for name in sorted(names):
        if assets[name] is None or name not in task.asset_keywords:
            raise UsageError(
                f"this policy trained with a {name} that its bundle does not hold: give that or "
                f"another, as in --set {name}={trained_with.get(name, 'VALUE')!s:.200}"
            )
    openers: dict[str, Any] = {"map": _map_file, "map_center": tuple, "floor": _floors}
    return {name: openers[name](assets[name]) for name in names}


def _is_same_map(source: Any, assets: Assets) -> bool:
    return source is not None and _copy("map", source) == assets.get("map")


def _copy(name: str, value: Any) -> Any:
    if isinstance(value, str | os.PathLike) and not Path(value).expanduser().exists():
        return None  # it may have gone since the env was made, which must not cost the policy
    if name == "map_center":
        return json.loads(json.dumps(value, default=_plain))
    if name == "floor":  # as the renderer has them, so no photo's place or date is passed on
        stream = io.BytesIO()
        for texture in floor_textures(value, np.zeros(3)):
            np.save(stream, texture)
        data = stream.getvalue()
    elif isinstance(value, str | os.PathLike):
        data = read_limited(Path(value).expanduser(), MAX_ASSET_BYTES)
    else:
        data = json.dumps(value, default=_plain).encode()
    return data if len(data) <= MAX_ASSET_BYTES else None


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _floors(data: bytes) -> list[np.ndarray]:
    stream, textures = io.BytesIO(data), []
    try:
        while stream.tell() < len(data):
            textures.append(np.lib.format.read_array(stream))
    except (ValueError, MemoryError) as error:
        raise UsageError(f"the bundle's floors are damaged: {error}") from error
    return textures


def _map_file(data: bytes) -> Path:
    return Path(_folder_with(data).name, ASSET_FILES["map"])


@cache
def _folder_with(data: bytes) -> tempfile.TemporaryDirectory[str]:
    """It lasts as long as the process, because an env keeps its keywords."""
    folder = tempfile.TemporaryDirectory(prefix="bundle-")
    Path(folder.name, ASSET_FILES["map"]).write_bytes(data)
    return folder
