"""Worker threads for calls that release the GIL."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from numba import types
from numba.extending import intrinsic


def usable_cores() -> int:
    """How many this process may run on, which can be fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_pool() -> ThreadPoolExecutor:
    """One for each process, because a forked child has none of its parent's threads."""
    return _pool_of(os.getpid())


@cache
def _pool_of(process_id: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores(), thread_name_prefix="sim2real")


@intrinsic
def take_ticket(_: Any, counter: Any) -> Any:
    """In compiled code: add one to `counter[0]` atomically, and return what it held."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", data, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), generate
