"""Workers on an existing Ray cluster. It needs the `ray` extra, and this package on every node."""

import logging
import os
from collections.abc import Iterator
from typing import Any

import ray

from sim2real_envs.errors import UsageError

from .workers import Workers, run_job

_RETRIES = 3  # after a worker or its node has died. A job's own error is not retried


class Cluster(Workers):
    def __init__(self, address: str) -> None:
        if address in ("", "local"):
            raise UsageError("--ray takes the address of a running cluster, such as auto")
        self._address = address

    def _run(self, packed: list[bytes]) -> Iterator[tuple[int, Any]]:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        try:
            ray.init(self._address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise UsageError(f"cannot join a Ray cluster at {self._address}: {error}") from error
        try:
            task = ray.remote(num_cpus=1, max_retries=_RETRIES)(run_job)
            waiting = {task.remote(job): index for index, job in enumerate(packed)}
            while waiting:
                (finished,), _ = ray.wait(list(waiting))
                yield waiting.pop(finished), ray.get(finished)
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", error)
            raise UsageError(f"a job failed on the cluster: {cause}") from error
        finally:
            ray.shutdown()
