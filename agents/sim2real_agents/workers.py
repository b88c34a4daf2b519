"""Runs independent jobs, one to a core: on this machine, or on a Ray cluster."""

import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import redirect_stdout
from multiprocessing import get_context, parent_process
from pathlib import Path
from typing import Any

import cloudpickle

from sim2real_envs.engine.threads import usable_cores
from sim2real_envs.errors import UsageError
from sim2real_envs.files import atomically
from sim2real_envs.registry import USERS_TASKS, register_task
from sim2real_envs.user_code import users_errors_named

from .progress import progress_bar

Jobs = Sequence[tuple[Any, ...]]
"""The arguments of each call."""


class Workers:
    """This machine's cores."""

    def map(self, name: str, function: Callable[..., Any], jobs: Jobs) -> list[Any]:
        results = dict(self.each(name, function, jobs))
        return [results[index] for index in range(len(jobs))]

    def fill(
        self, name: str, writers: Mapping[Path, Callable[[Path], Any]], without: str = ""
    ) -> None:
        """Have each function write its folder, unless that exists. Workers need not share our disk.

        Args:
            without: a folder within each that is not worth bringing back.
        """
        folders = [folder for folder in writers if not folder.exists()]
        for index, files in self.each(name, _written, [(writers[f], without) for f in folders]):
            with atomically(folders[index]) as scratch:
                for path, data in files.items():
                    (scratch / path).parent.mkdir(parents=True, exist_ok=True)
                    (scratch / path).write_bytes(data)

    def each(
        self, name: str, function: Callable[..., Any], jobs: Jobs
    ) -> Iterator[tuple[int, Any]]:
        """Each job's index and result, as it finishes."""
        if not jobs:
            return
        with progress_bar(name, len(jobs)) as show:
            packed = [cloudpickle.dumps((USERS_TASKS, function, job)) for job in jobs]
            for done, finished in enumerate(self._run(packed), 1):
                show(done)
                yield finished

    def _run(self, packed: list[bytes]) -> Iterator[tuple[int, Any]]:
        count = min(usable_cores(), len(packed))
        pool = ProcessPoolExecutor(count, get_context("spawn"), _end_with_parent)
        try:
            futures = {pool.submit(run_job, job): index for index, job in enumerate(packed)}
            yield from ((futures[future], future.result()) for future in as_completed(futures))
        except BrokenProcessPool as error:
            raise UsageError("a worker was killed, perhaps for lack of memory") from error
        finally:
            pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    """A command that is killed cannot end its workers itself."""

    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, args=[parent_process()], daemon=True).start()


def _written(write: Callable[[Path], Any], without: str) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch))
        paths = (p for p in Path(scratch).rglob("*") if p.is_file() and p.parent.name != without)
        return {path.relative_to(scratch).as_posix(): path.read_bytes() for path in paths}


def run_job(packed: bytes) -> Any:
    """On one thread, because PyTorch's sums depend on how many it has."""
    os.environ["OMP_NUM_THREADS"] = "1"
    tasks, function, arguments = cloudpickle.loads(packed)
    for task in list(tasks.values()):
        register_task(task)
    with users_errors_named(), redirect_stdout(sys.stderr):  # stdout is for the command's result
        return function(*arguments)
