"""Workers on an existing Ray cluster. It needs the `ray` extra, and this package on every node."""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray

from sim2real_envs.errors import UsageError

from .folders import Tree, read_tree, write_tree
from .progress import progress_bar
from .workers import Workers, Writers, pack, run_job

_RETRIES = 3  # after a worker or its node has died. A job's own error is not retried
_SEND_EVERY_S = 2.0


class Cluster(Workers):
    """The cores of a Ray cluster."""

    def __init__(self, address: str) -> None:
        if address in ("", "local"):
            raise UsageError("--ray takes the address of a running cluster, such as auto")
        self._address = address

    def work_in(self, name: str, writers: Writers) -> None:
        """Workers need not share our disk. Each gets a copy of its folder, and sends changes."""
        task = ray.remote(num_cpus=1, max_retries=0)(_changes)  # Ray would retry from the start

        def start(folder: Path) -> Any:
            return task.remote(pack(writers[folder]), read_tree(folder))

        if not writers:
            return
        with self._joined(), progress_bar(name, len(writers)) as show:
            running = {start(folder): (folder, 0) for folder in writers}
            while running:
                stream: Any = ray.wait(list(running))[0][0]
                folder, tries = running.pop(stream)
                try:
                    write_tree(folder, ray.get(next(stream)))
                    running[stream] = folder, tries
                except StopIteration:
                    show(len(writers) - len(running))
                except ray.exceptions.RayError as error:
                    if isinstance(error, ray.exceptions.RayTaskError) or tries == _RETRIES:
                        raise
                    running[start(folder)] = folder, tries + 1

    def _run(self, packed: Iterable[bytes]) -> Iterator[tuple[int, Any]]:
        with self._joined():
            task = ray.remote(num_cpus=1, max_retries=_RETRIES)(run_job)
            waiting = {task.remote(job): index for index, job in enumerate(packed)}
            while waiting:
                (finished,), _ = ray.wait(list(waiting))
                yield waiting.pop(finished), ray.get(finished)

    @contextmanager
    def _joined(self) -> Iterator[None]:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        try:
            ray.init(self._address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise UsageError(f"cannot join a Ray cluster at {self._address}: {error}") from error
        try:
            yield
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", error)
            raise UsageError(f"a job failed on the cluster: {cause}") from error
        finally:
            ray.shutdown()


def _changes(packed: bytes, tree: Tree) -> Iterator[Tree]:
    """Run a job in a copy of its folder, and give what it writes as it goes."""
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as thread:
        folder, seen = Path(scratch), dict[Path, Any]()
        write_tree(folder, tree)
        read_tree(folder, seen)
        job = thread.submit(run_job, packed, folder)
        while not wait([job], _SEND_EVERY_S).done:
            yield read_tree(folder, seen)
        yield read_tree(folder, seen)
        job.result()
