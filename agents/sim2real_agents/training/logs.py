"""TensorBoard's logs. Its own writer has a thread, which a full disk ends with a traceback."""

import time
from pathlib import Path
from typing import Any

from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from sim2real_envs.files import named_if_full


class Log:
    """One file for each sitting of a run."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._path = folder / f"events.out.tfevents.{time.time_ns()}"
        self._write(file_version="brain.Event:2")

    def add(self, name: str, value: float, step: int) -> None:
        self._write(step=step, summary={"value": [{"tag": name, "simple_value": value}]})

    def _write(self, **fields: Any) -> None:
        with named_if_full(self._path), self._path.open("ab") as file:
            RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())


def logged_seconds(folder: Path) -> float:
    """From the first entry of each sitting to its last."""
    files = (LegacyEventFileLoader(str(path)) for path in folder.glob("events.out.tfevents.*"))
    sittings = ([event.wall_time for event in file.Load()] for file in files)
    return sum(times_s[-1] - times_s[0] for times_s in sittings if times_s)
