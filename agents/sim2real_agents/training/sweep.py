"""Many training jobs, on workers that need not share a disk with us."""

import json
import tempfile
from pathlib import Path
from typing import Any

from sim2real_envs.errors import UsageError
from sim2real_envs.files import atomically, require_unused, write_json

from ..workers import Workers
from .job import Job, train

_PLACES = ("bundle", "logs", "video")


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
    names = [name for name in jobs if not (folder / name).exists()]
    for name in jobs.keys() - names:
        jobs[name][0].open_run(folder / name, resume=True)  # which refuses other settings
    for index, files in workers.each("runs", _train, [(*jobs[name], episodes) for name in names]):
        _store(files, folder / names[index])
    return {name: json.loads((folder / name / "results.json").read_bytes()) for name in jobs}


def _train(job: Job, command: str, episodes: int | None) -> dict[str, bytes]:
    """The run's files, less its checkpoints."""
    with tempfile.TemporaryDirectory() as scratch:
        train(job, Path(scratch), episodes, command=command)
        paths = (
            p for p in Path(scratch).rglob("*") if p.is_file() and p.parent.name != "checkpoints"
        )
        return {path.relative_to(scratch).as_posix(): path.read_bytes() for path in paths}


def _store(files: dict[str, bytes], folder: Path) -> None:
    results = json.loads(files.pop("results.json"))
    with atomically(folder) as scratch:
        for name, data in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(data)
        moved = {key: str(folder / Path(results[key]).name) for key in _PLACES}
        write_json(scratch / "results.json", results | moved)
