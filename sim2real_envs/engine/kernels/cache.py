"""Numba's cache on disk, made safe: whatever is damaged or cannot be written is compiled again."""

import hashlib
import logging
import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps


@cache
def _sources_digest() -> str:
    """Numba misses edits to a callee in another file."""
    digest = hashlib.sha256(b"checked" * bool(numba.config.BOUNDSCHECK))
    for source in sorted(Path(__file__).parents[2].rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


class KernelCache(FunctionCache):
    """Raises `RuntimeError` if no folder can be written."""

    def __init__(self, function: Any) -> None:
        theirs = numba.config.CACHE_DIR
        self._root = Path(theirs or platformdirs.user_cache_path("sim2real-envs"))
        numba.config.CACHE_DIR = str(self._root / _sources_digest())  # Numba reads it only now
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = theirs
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError as error:
            _warn_once(f"cannot write to {self._root}: {error.strerror}")


class _CheckedFiles:
    """Entries carry their key and a checksum, because wrong machine code loads without an error."""

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # a damaged pickle can raise anything
            checksum, entry = self._files.load(key)
            if checksum == _checksum(entry):
                stored_key, compiled = pickle.loads(entry)
                return compiled if stored_key == key else None
        return None

    def save(self, key: Any, compiled: Any) -> None:
        entry = dumps((key, compiled))
        try:
            self._files._load_index()
        except Exception:  # a damaged index would refuse every new entry
            self.flush()
        self._files.save(key, (_checksum(entry), entry))


def _checksum(entry: bytes) -> bytes:
    return hashlib.sha256(_sources_digest().encode() + entry).digest()


@cache
def _warn_once(cause: str) -> None:
    logging.getLogger(__name__).warning("warning: %s. Kernels will be compiled each time", cause)
