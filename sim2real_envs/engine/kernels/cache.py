"""Kernels' machine code on disk: whatever is stale, damaged or unwritable is compiled again."""

import hashlib
import logging
import os
import pickle
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from ...files import atomically
from .fingerprint import fingerprint

_SETTINGS = "BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT"
_KEPT_UNUSED_S = 30 * 24 * 3600


class KernelCache(NullCache):
    """One file for each version of a kernel's code and each set of argument types.

    It stands in for Numba's cache, which goes by paths and line numbers, and misses an edit to a
    callee in another file.
    """

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher
        self._root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_path("sim2real-envs"))

    @property
    def cache_path(self) -> Path | None:
        return _writable_folder(self._root)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        if path := self._path(signature):
            with suppress(OSError):
                stored = path.read_bytes()
                if stored[:32] == _checksum(path, entry := stored[32:]):
                    with suppress(OSError):  # another user's
                        os.utime(path)
                    return CompileResult._rebuild(context, *pickle.loads(entry))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        path = self._path(signature)
        if not path or compiled.library.has_dynamic_globals:  # addresses in this process
            return
        _delete_unused(path.parent)
        entry = dumps(compiled._reduce())
        try:
            with atomically(path) as scratch:
                scratch.write_bytes(_checksum(path, entry) + entry)
        except OSError as error:
            _warn_once(f"cannot write to {self._root}: {error.strerror}")

    def _path(self, signature: Any) -> Path | None:
        if not self.cache_path:
            return None
        settings = [getattr(numba.config, name) for name in _SETTINGS]
        processor = self._dispatcher.targetctx.codegen().magic_tuple()
        key = fingerprint(self._dispatcher, signature, settings, processor)
        return self.cache_path / f"{self._dispatcher.__name__}-{key[:32]}.nbc"


@cache
def _writable_folder(root: Path) -> Path | None:
    for folder in (root / "sim2real-kernels", Path(__file__).parent / "__pycache__"):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def _delete_unused(folder: Path) -> None:
    for path in folder.glob("*.nbc"):
        with suppress(OSError):  # another process was first
            if path.stat().st_mtime < time.time() - _KEPT_UNUSED_S:
                path.unlink()


def _checksum(path: Path, entry: bytes) -> bytes:
    """Of the name too, because wrong machine code loads without an error."""
    return hashlib.sha256(path.name.encode() + entry).digest()


@cache
def _warn_once(cause: str) -> None:
    logging.getLogger(__name__).warning("warning: %s. Kernels will be compiled each time", cause)
