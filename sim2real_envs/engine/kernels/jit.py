"""How kernels are compiled and cached."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numba

from .cache import KernelCache

Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""

# Kernels never allocate, so reference counting, whose atomics threads would fight over, is off.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(dispatcher)  # where `cache=True` would put Numba's own
    return dispatcher


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `compiled`, for a small function in an inner loop."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
