"""Runs independent jobs, one to a core: on this machine, or on a Ray cluster."""

import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import redirect_stdout
from multiprocessing import Pipe, connection, get_context, parent_process
from pathlib import Path
from typing import Any

import cloudpickle

from sim2real_envs.engine.kernels.threads import usable_cores
from sim2real_envs.errors import UsageError
from sim2real_envs.registry import register_task, registered_at_run_time
from sim2real_envs.user_code import users_errors_named

from .folders import Tree, read_tree, write_tree
from .progress import progress_bar
from .stopping import stoppable

Jobs = Sequence[tuple[Any, ...]]
"""The arguments of each call."""
Writers = Mapping[Path, Callable[[Path], Any]]
"""For each folder, a function that is given a folder to write in."""


class Workers:
    """This machine's cores."""

    def map(self, name: str, function: Callable[..., Any], jobs: Jobs) -> list[Any]:
        results = dict(self.each(name, function, jobs))
        return [results[index] for index in range(len(jobs))]

    def fill(self, name: str, writers: Writers, without: str = "") -> None:
        """Have each function write its whole folder, unless that exists.

        Args:
            without: a folder within each that is not worth bringing back.
        """
        folders = [folder for folder in writers if not folder.exists()]
        for index, tree in self.each(name, _written, [(writers[f], without) for f in folders]):
            write_tree(folders[index], tree)

    def work_in(self, name: str, writers: Writers) -> None:
        """Have each function go on with its folder, which keeps all that it writes on the way."""
        self.map(name, lambda folder, write: write(folder), list(writers.items()))

    def each(
        self, name: str, function: Callable[..., Any], jobs: Jobs
    ) -> Iterator[tuple[int, Any]]:
        """Each job's index and result, as it finishes."""
        if not jobs:
            return
        with progress_bar(name, len(jobs)) as show:
            for done, finished in enumerate(self._run(pack(function, *job) for job in jobs), 1):
                show(done)
                yield finished

    def _run(self, packed: Iterable[bytes]) -> Iterator[tuple[int, Any]]:
        count, (theirs, ours) = usable_cores(), Pipe(duplex=False)
        pool = ProcessPoolExecutor(count, get_context("spawn"), _end_with_parent, (theirs,))
        running: dict[Any, int] = {}
        try:
            for index, job in enumerate(packed):
                running[pool.submit(_run_until_stopped, job)] = index
                if len(running) > count:  # each holds a copy of its policy, so few may wait
                    future = next(as_completed(running))
                    yield running.pop(future), future.result()
            yield from ((running[future], future.result()) for future in as_completed(running))
            pool.shutdown()
        except BrokenProcessPool as error:
            raise UsageError("a worker was killed, perhaps for lack of memory") from error
        finally:
            ours.close()
            pool.shutdown(cancel_futures=True)


def _end_with_parent(pipe: Any) -> None:
    """When the pipe closes, a worker saves and stops. It ends at once if its command was killed."""

    def watch(parent: Any) -> None:
        connection.wait([pipe])
        os.kill(os.getpid(), signal.SIGTERM)
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # between jobs, there is nothing to save
    threading.Thread(target=watch, args=[parent_process()], daemon=True).start()


def _run_until_stopped(packed: bytes) -> Any:
    try:
        with stoppable():
            return run_job(packed)
    except KeyboardInterrupt:
        os._exit(1)  # or the pool would hand it the next job


def _written(write: Callable[[Path], Any], without: str) -> Tree:
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch))
        return {name: part for name, part in read_tree(Path(scratch)).items() if name != without}


def pack(function: Callable[..., Any], *arguments: Any) -> bytes:
    """A call as bytes for `run_job`, with the users' tasks that it may need."""
    return cloudpickle.dumps((registered_at_run_time(), function, arguments))


def run_job(packed: bytes, *more: Any) -> Any:
    """On one thread, because PyTorch's sums depend on how many it has."""
    os.environ["OMP_NUM_THREADS"] = "1"
    tasks, function, arguments = cloudpickle.loads(packed)
    for task in tasks:
        register_task(task)
    with users_errors_named(), redirect_stdout(sys.stderr):  # stdout is for the command's result
        return function(*arguments, *more)
