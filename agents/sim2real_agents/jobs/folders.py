"""Folders that one command works in at a time, and their contents as values that can travel."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from sim2real_envs.errors import UsageError
from sim2real_envs.files import SCRATCH_PREFIX, atomically, require_unused

Tree = dict[str, Any]
"""By name, a file's bytes or a folder's own tree."""


@contextmanager
def claimed(folder: Path, rival: str = "run") -> Iterator[None]:
    """Keep other commands out, until the block or the process ends.

    Folders are made as needed, and those that stay empty are removed again.
    """
    if folder.is_file():
        raise UsageError(f"{folder} already exists, and is not a folder")
    with _locked(folder / ".lock", f"another {rival} is writing to {folder}: choose another --out"):
        yield


@contextmanager
def reserved(file: Path) -> Iterator[None]:
    """Keep the name of a new file from other commands, while it is worked out."""
    refusal = f"another run is writing to {file}: choose another name"
    with _locked(file.parent / f".{file.name}.lock", refusal):
        require_unused(file)
        yield


@contextmanager
def _locked(path: Path, refusal: str) -> Iterator[None]:
    made = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path := path.resolve())
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout as error:
        raise UsageError(refusal) from error
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it on release instead
            path.unlink()
        lock.release()
        with suppress(OSError):
            for each in made:
                each.rmdir()


def remove_scratch(folder: Path) -> None:
    """What a killed command was in the middle of writing. The folder must be claimed."""
    for scratch in list(folder.rglob(f"{SCRATCH_PREFIX}*")):
        shutil.rmtree(scratch, ignore_errors=True)


def read_tree(folder: Path, seen: dict[Path, Any] | None = None) -> Tree:
    """All but hidden files. With `seen`, only what changed since an earlier call was given it."""
    seen, tree = {} if seen is None else seen, Tree()
    for path in folder.glob("[!.]*"):
        if path.is_dir():
            tree |= {path.name: inner} if (inner := read_tree(path, seen)) else {}
        elif seen.get(path) != (stamp := (path.stat().st_mtime_ns, path.stat().st_size)):
            seen[path], tree[path.name] = stamp, path.read_bytes()
    return tree


def write_tree(path: Path, content: Tree | bytes) -> None:
    """Each file, and each new folder, appears whole. Files come last, as they may mark the end."""
    if isinstance(content, bytes):
        with atomically(path) as scratch:
            scratch.write_bytes(content)
    elif path.is_dir():
        for name in sorted(content, key=lambda name: isinstance(content[name], bytes)):
            write_tree(path / name, content[name])
    elif content:
        with atomically(path) as scratch:
            scratch.mkdir()
            write_tree(scratch, content)
