"""A bundle's folder: `policy.json`, and files that it names by checksum. See `docs/formats.md`."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sim2real_envs import Camera
from sim2real_envs.engine.vehicles.robot import find_robot
from sim2real_envs.errors import UsageError, check_version
from sim2real_envs.files import atomically, read_limited, require_unused

from .assets import ASSET_FILES, MAX_ASSET_BYTES, Assets
from .onnx_model import MAX_NETWORK_BYTES, OnnxModel

FORMAT_VERSION = 2
MANIFEST = "policy.json"
_MAX_MANIFEST_BYTES = 10**6

Fields = dict[str, Any]
"""Those of a `Bundle`."""


def manifest(fields: Fields) -> dict[str, Any]:
    """The fields as JSON, with a checksum in place of each file."""
    assets = fields["assets"]
    version = FORMAT_VERSION if assets else 1  # which older releases can also open
    described = {"format_version": version} | fields
    described |= {
        "robot": asdict(fields["robot"]),
        "camera": asdict(fields["camera"]),
        "networks": {name: _sha256(network.data) for name, network in fields["networks"].items()},
        "assets": assets | {name: _sha256(assets[name]) for name in _copied(assets)},
    }
    return {key: value for key, value in described.items() if key != "assets" or assets}


def write(folder: Path, fields: Fields) -> None:
    """Into a new or empty folder, atomically."""
    require_unused(folder)
    with atomically(folder) as scratch:
        scratch.mkdir()
        (scratch / MANIFEST).write_text(json.dumps(manifest(fields), indent=1) + "\n")
        for name, network in fields["networks"].items():
            (scratch / f"{name}.onnx").write_bytes(network.data)
        for name in _copied(fields["assets"]):
            (scratch / ASSET_FILES[name]).write_bytes(fields["assets"][name])


def read(folder: Path) -> Fields:
    """Of any released version. Call it within `errors_named`."""
    fields = dict(json.loads(_read(folder, MANIFEST, _MAX_MANIFEST_BYTES)))
    check_version(MANIFEST, fields.pop("format_version"), FORMAT_VERSION)
    assets = dict(fields.get("assets", {}))
    for name in _copied(assets):
        assets[name] = _read_checked(folder, ASSET_FILES[name], assets[name], MAX_ASSET_BYTES)
    return fields | {
        "robot": find_robot(dict(fields["robot"])),  # and never a profile's path
        "camera": Camera(**fields["camera"]),
        "env_keywords": dict(fields.get("env_keywords", {})),
        "networks": {n: _read_network(folder, n, sha) for n, sha in fields["networks"].items()},
        "origin": dict(fields.get("origin") or {}),
        "assets": assets,
    }


@contextmanager
def errors_named(folder: Path) -> Iterator[None]:
    """Whatever a damaged manifest causes becomes one line."""
    failed = f"cannot load the bundle {folder}"
    try:
        yield
    except KeyError as error:
        raise UsageError(f"{failed}: {MANIFEST} lacks {error}") from error
    except json.JSONDecodeError as error:
        raise UsageError(f"{failed}: {MANIFEST} is not JSON: {error}") from error
    except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(f"{failed}: {error}") from error


def _copied(assets: Assets) -> list[str]:
    return [name for name in ASSET_FILES if assets.get(name) is not None]


def _read(folder: Path, name: str, limit_bytes: int) -> bytes:
    if (folder / name).resolve().parent != folder.resolve():
        raise UsageError(f"{name} is a link that leads out of the folder")
    return read_limited(folder / name, limit_bytes)


def _read_checked(folder: Path, name: str, sha256: str, limit_bytes: int) -> bytes:
    data = _read(folder, name, limit_bytes)
    if _sha256(data) != sha256:
        raise UsageError(
            f"{name} is damaged or was replaced: its checksum differs from {MANIFEST}'s"
        )
    return data


def _read_network(folder: Path, name: str, sha256: str) -> OnnxModel:
    if not name.isidentifier():
        raise UsageError(f"{name!r} is not a network's name")
    file = f"{name}.onnx"
    return OnnxModel(_read_checked(folder, file, sha256, MAX_NETWORK_BYTES), file)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
