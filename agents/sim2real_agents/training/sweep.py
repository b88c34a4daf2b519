"""Many training jobs, each in a folder of its own."""

from functools import partial
from pathlib import Path
from typing import Any

from sim2real_envs.errors import UsageError
from sim2real_envs.files import require_unused

from ..workers import Workers
from .job import Job, stored_results, train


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
    if not resume:
        require_unused(folder)
    for name, (job, _) in jobs.items():
        job.open_run(folder / name, (folder / name).exists())  # which refuses other settings
    writers = {
        folder / name: partial(train, job, episodes=episodes, command=command)
        for name, (job, command) in jobs.items()
    }
    workers.fill("runs", writers, without="checkpoints")
    return {name: stored_results(folder / name) for name in jobs}
