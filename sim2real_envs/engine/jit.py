"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numba
import platformdirs

Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""

# Kernels never allocate, so reference counting, whose atomics threads would fight over, is off.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


@cache
def _cache_folder() -> Path:
    """A folder for this state of the sources: Numba misses edits to a callee in another file."""
    digest = hashlib.sha256(b"checked" * bool(numba.config.BOUNDSCHECK))
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    root = numba.config.CACHE_DIR or platformdirs.user_cache_path("sim2real-envs")
    return Path(root, digest.hexdigest()[:16])


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    ours, theirs = _cache_folder(), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(ours)  # Numba reads this once, while it decorates
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder can be written
        return numba.njit(**_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = theirs


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `compiled`, for a small function in an inner loop."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
