"""Many training jobs, each in a folder of its own."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sim2real_envs.engine.backends import is_simulated
from sim2real_envs.errors import UsageError
from sim2real_envs.files import require_unused
from sim2real_envs.registry import find_task

from ..jobs.folders import claimed
from ..jobs.workers import Workers
from .job import Job, plan_for
from .run import Run, has_begun, stored_settings
from .train import RESULTS, stored_results, train


def train_all(
    jobs: dict[str, tuple[Job, str]],
    folder: Path,
    episodes: int | None,
    resume: bool,
    workers: Workers,
) -> dict[str, Any]:
    """Give each job, with its command, a run folder of its name. A resume skips the finished."""
    with claimed(folder):
        if not resume:
            require_unused(folder)
        unfinished = {}
        for name, (job, command) in jobs.items():
            _check(job, folder / name)
            if not (folder / name / RESULTS).exists():
                named = replace(job, task=find_task(job.task))  # a worker may lack the task's file
                unfinished[folder / name] = partial(_go_on, named, episodes, command)
        workers.work_in("runs", unfinished)
    return {name: stored_results(folder / name) for name in jobs}


def _check(job: Job, folder: Path) -> None:
    """Refuse a bad job, or one that differs from its stored run, before any job starts."""
    if not is_simulated(job.keywords):
        raise UsageError(f"--backend {job.keywords['backend']} trains one run at a time")
    resume = has_begun(folder)
    Run(folder, plan_for(job, stored_settings(folder) if resume else None).settings(), resume)


def _go_on(job: Job, episodes: int | None, command: str, folder: Path) -> None:
    train(job, folder, episodes, has_begun(folder), command)
