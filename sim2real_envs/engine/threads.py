"""Worker threads for calls that release the GIL."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_pool() -> ThreadPoolExecutor:
    """One for each process, because a forked child has none of its parent's threads."""
    return _pool_of(os.getpid())


@cache
def _pool_of(process_id: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores(), thread_name_prefix="sim2real")
