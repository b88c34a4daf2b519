"""Many training jobs, each in a folder of its own."""

from functools import partial
from pathlib import Path
from typing import Any

from sim2real_envs.errors import UsageError
from sim2real_envs.files import require_unused

from ..jobs.folders import claimed
from ..jobs.workers import Workers
from .job import RESULTS, Job, stored_results, train
from .run import SETTINGS


def train_all(
    jobs: dict[str, tuple[Job, str]],
    folder: Path,
    episodes: int | None,
    resume: bool,
    workers: Workers,
) -> dict[str, Any]:
    """Give each job, with its command, a run folder of its name. A resume skips the finished."""
    if any(job.is_in_unity for job, _ in jobs.values()):
        raise UsageError("a Unity scene trains one run at a time")
    with claimed(folder):
        if not resume:
            require_unused(folder)
        for name, (job, _) in jobs.items():
            job.open_run(folder / name, _has_begun(folder / name))  # which refuses other settings
        unfinished = {
            folder / name: partial(_go_on, job, episodes, command)
            for name, (job, command) in jobs.items()
            if not (folder / name / RESULTS).exists()
        }
        workers.work_in("runs", unfinished)
    return {name: stored_results(folder / name) for name in jobs}


def _has_begun(folder: Path) -> bool:
    return (folder / SETTINGS).exists()


def _go_on(job: Job, episodes: int | None, command: str, folder: Path) -> None:
    train(job, folder, episodes, _has_begun(folder), command)
