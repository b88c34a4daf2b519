"""Times generators that yield a count of steps, in fresh processes that take turns."""

import os
import tempfile
import time
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from typing import Any, NamedTuple

import cv2
import psutil

from sim2real_agents.jobs.progress import progress_bar

ROUNDS = 3
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "LP_NUM_THREADS": "0", "LIBGL_ALWAYS_SOFTWARE": "1"}

Steps = Generator[int, None, None]


class Case(NamedTuple):
    """One thing to time."""

    steps: Callable[[], Steps]
    cores: int = 1
    """On one, it is timed by the CPU's clock, and on more by the wall's."""


def rates(groups: Sequence[Mapping[Hashable, Case]], seconds: float) -> dict[Any, list[float]]:
    """Each case's steps a second, in each round. A group shares a process."""
    found: dict[Any, list[float]] = {}
    with progress_bar("speed", ROUNDS * len(groups)) as show:
        for done, group in enumerate([*groups] * ROUNDS, 1):  # a busy spell touches all alike
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                for name, rate in fresh.submit(_time_all, group, seconds).result().items():
                    found.setdefault(name, []).append(rate)
            show(done)
    return found


def _time_all(group: Mapping[Hashable, Case], seconds: float) -> dict[Hashable, float]:
    os.dup2(2, 1)  # peers print from C
    os.environ.update(_ONE_THREAD)
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.chdir(folder)  # ViZDoom leaves files
        return {name: _time(case, seconds) for name, case in group.items()}


def _time(case: Case, seconds: float) -> float:
    clock = _cpu_s if case.cores == 1 else time.perf_counter
    if hasattr(os, "sched_setaffinity"):  # ViZDoom's two processes are faster on one core
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(os.getppid()))[-case.cores :])
    with closing(case.steps()) as steps:
        next(steps), next(steps)
        _count(steps, seconds / 4)
        started_s = clock()
        return _count(steps, seconds) / (clock() - started_s)


def _count(steps: Steps, seconds: float) -> int:
    done, end_s = 0, time.perf_counter() + seconds
    while time.perf_counter() < end_s:
        done += next(steps)
    return done


def _cpu_s() -> float:
    """Of all threads, and of child processes such as the Doom engine."""
    children = psutil.Process().children(recursive=True)
    return sum(sum(child.cpu_times()[:2]) for child in children) + time.process_time()
