"""Finds a policy by what a user calls it."""

import os
from pathlib import Path

from sim2real_envs.errors import UsageError
from sim2real_envs.registry import find_task
from sim2real_wrappers.boards.letters import BoardReader

from .bundle import Bundle
from .bundle_files import MANIFEST
from .onnx_model import OnnxModel, Segmenter
from .policy import Controller, Expert, Policy

_SHIPPED = Path(__file__).parents[1] / "pretrained"


def load_policy(
    name: str | os.PathLike[str],
    task: str = "line",
    segmenter: str | os.PathLike[str] | None = None,
) -> Policy:
    """Load a shipped policy, a bundle or its run folder, `expert`, or `file.py:name`.

    Args:
        task: for the expert and for controllers. A bundle knows its own, and needs this only if
            that is a user's Python file which is not yet imported.
        segmenter: whose masks the policy is to act on, as `load_segmenter` takes it, or `truth`
            for the simulator's.
    """
    task = find_task(task)
    if name == "expert" and segmenter is not None:
        raise UsageError("the expert does not look at pictures, so it has no use for a segmenter")
    if segmenter == "truth":
        return load_bundle(name).with_segmenter(None)
    model = None if segmenter is None else load_segmenter(segmenter)
    file, _, attribute = str(name).rpartition(":")
    if name == "expert":
        return Expert(task)
    if file.lower().endswith(".py"):
        return Controller.from_file(task, Path(file), attribute, model)
    bundle = load_bundle(name)
    return bundle.with_segmenter(model.network) if model else bundle


def load_segmenter(name: str | os.PathLike[str]) -> Segmenter:
    """From an ONNX file, or the one that a shipped policy or a bundle holds."""
    if Path(name).suffix.lower() == ".onnx":
        return Segmenter(OnnxModel.from_file(Path(name).expanduser()))
    segmenter = load_bundle(name).segmenter
    if segmenter is None:
        raise UsageError(f"{name} has no segmenter")
    return segmenter


def load_reader(name: str | os.PathLike[str] = "detective") -> BoardReader:
    """The model for `ClueReader` that a shipped policy or a bundle holds."""
    reader = load_bundle(name).reader
    if reader is None:
        raise UsageError(f"{name} has no clue reader")
    return reader


def load_bundle(name: str | os.PathLike[str]) -> Bundle:
    """A shipped name wins over a folder of that name, which `./name` reaches."""
    shipped = sorted(manifest.parent.name for manifest in _SHIPPED.glob(f"*/{MANIFEST}"))
    path = _SHIPPED / name if name in shipped else Path(name).expanduser()
    for folder in (path, path / "bundle", path.parent if path.name == MANIFEST else path):
        if (folder / MANIFEST).is_file():
            return Bundle.load(folder)
    if path.is_dir():
        raise UsageError(f"{path} is not a bundle: it has no {MANIFEST}")
    raise UsageError(
        f"there is no policy {str(name)!r}: give a shipped one ({', '.join(shipped)}), "
        "a bundle's folder, expert, or file.py:name"
    )
