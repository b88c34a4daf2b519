"""A person's driving, as a Minari data set. See `docs/formats.md`.

Minari cannot grow an episode safely. So a take is first appended to a journal, frame by frame, and
becomes episodes when it is saved. A journal that a crash left behind is read as if it had been.
"""

import io
import json
import math
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import cv2
import gymnasium as gym
import minari
import numpy as np
import pyarrow.dataset  # noqa: F401  # Minari would import it at the first frame, and stall a robot
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from sim2real_envs import Camera
from sim2real_envs.engine.camera_env import AnyEnv, camera_env
from sim2real_envs.errors import UsageError, check_version
from sim2real_envs.files import SCRATCH_PREFIX, atomically, named_if_full, require_unused
from sim2real_wrappers.stages.camera_match import Lens, Reprojection, camera_of

from .jobs.folders import claimed

FORMAT_VERSION = 1
_WIDTH_PX = 200
_METADATA = "metadata.json"

Episode = dict[str, Any]
"""Minari's fields. There is one more observation than there are actions."""


class Recorder:
    """Adds takes to a new or existing recording. Nothing is written before the first frame."""

    def __init__(self, folder: Path, env: AnyEnv) -> None:
        base = camera_env(env)
        folder = folder.expanduser().resolve()  # Minari doubles a relative path
        height, width = base.camera.size
        camera = base.camera.resized((max(16, round(height * _WIDTH_PX / width)), _WIDTH_PX))
        self._folder, self._camera, self._actions = folder, camera, env.unwrapped.action_space
        described: dict[str, Any] = {
            "task": base.task_type.name,
            "camera": asdict(camera),
            "control": base.control,
        }
        described |= {"rate_hz": base.rate_hz, "action_scale": base.action_scale.tolist()}
        self._setting = json.loads(json.dumps(described))
        self._saver = ThreadPoolExecutor(1)
        self._saves: list[Future[None]] = []
        self._journal: IO[bytes] | None = None
        self._take, self._follows_on, self.unsaved, self.saved = 0, False, 0, 0
        with ExitStack() as claim:
            claim.enter_context(claimed(folder, "teleop"))
            if (folder / "data").exists():
                self._reopen()
            else:
                require_unused(folder)
            self._claim = claim.pop_all()

    def add(
        self,
        picture: np.ndarray,
        action: np.ndarray,
        reward: float,
        terminated: bool,
        next_picture: np.ndarray,
        step_s: float,
    ) -> None:
        """`step_s` is the env's own time between the two pictures."""
        journal = self._journal = self._journal or self._begin()
        if not self._follows_on:  # a row with no action starts an episode
            self._write(journal, picture, np.zeros(0))
        self._write(journal, next_picture, np.r_[action, step_s, reward, terminated])
        self._follows_on, self.unsaved = True, self.unsaved + 1

    def skip(self) -> None:
        """The next frame will not follow on from the last."""
        self._follows_on = False

    def save(self) -> None:
        """In the background, because a robot stops when its commands stall."""
        self.saved += self.unsaved
        if path := self._end():
            self._saves.append(self._saver.submit(_commit_up_to, self._folder, _take_of(path)))

    def discard(self) -> None:
        if path := self._end():
            path.unlink()

    def close(self) -> None:
        with self._claim, self._saver:
            self.save()
        if self._saves and (error := self._saves[-1].exception()):
            raise UsageError(
                f"could not finish saving {self._folder}: {error}. The frames are kept, and the "
                "next teleop on it tries again"
            ) from error

    def _reopen(self) -> None:
        metadata = _read_metadata(self._folder)
        if changed := [key for key, value in self._setting.items() if metadata[key] != value]:
            raise UsageError(
                f"{self._folder} was recorded with another {changed[0]}: choose a new --out"
            )
        _commit_up_to(self._folder, math.inf)
        metadata = _read_metadata(self._folder)
        self._take, self.saved = metadata["takes"], metadata["total_steps"]

    def _begin(self) -> IO[bytes]:
        if not (self._folder / "data").exists():
            with atomically(self._folder / "data") as scratch:
                pictures = gym.spaces.Box(0, 255, (*self._camera.size, 3), np.uint8)
                storage = MinariStorage.new(scratch, pictures, self._actions, data_format="arrow")
                storage.update_metadata(
                    self._setting
                    | {"dataset_id": f"sim2real/{self._setting['task']}-v0", "takes": 0}
                    | {"minari_version": minari.__version__, "format_version": FORMAT_VERSION}
                )
        self._take += 1
        return (self._folder / f"take-{self._take:06d}.journal").open("xb")

    def _write(self, journal: IO[bytes], picture: np.ndarray, numbers: np.ndarray) -> None:
        small = cv2.resize(picture, self._camera.size[::-1], interpolation=cv2.INTER_AREA)
        row = io.BytesIO()
        np.save(row, cv2.imencode(".png", small)[1])
        np.save(row, numbers)
        with named_if_full(self._folder):
            journal.write(row.getvalue())
            journal.flush()

    def _end(self) -> Path | None:
        journal, self._journal, self._follows_on, self.unsaved = self._journal, None, False, 0
        if journal:
            with named_if_full(self._folder):
                journal.close()
        return journal and Path(journal.name)  # type: ignore[return-value]


def _read_metadata(folder: Path) -> dict[str, Any]:
    try:
        metadata = dict(json.loads((folder / "data" / _METADATA).read_bytes()))
        version = metadata["format_version"]
        # Without its spaces, Minari would run whatever env the file names.
        metadata["observation_space"], metadata["action_space"], metadata["takes"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{folder} is not a recording from teleop: {error!r}") from error
    check_version(folder, version, FORMAT_VERSION)
    return metadata


def _take_of(journal: Path) -> int:
    return int(journal.stem.removeprefix("take-"))


def _journals(folder: Path) -> list[Path]:
    """Those that are not yet in the data set."""
    takes = _read_metadata(folder)["takes"]
    return [path for path in sorted(folder.glob("take-*.journal")) if _take_of(path) > takes]


def _journal_episodes(path: Path) -> Iterator[Episode]:
    stream = io.BytesIO(path.read_bytes())
    episodes: list[list[tuple[np.ndarray, np.ndarray]]] = []
    try:
        while True:
            picture, numbers = np.load(stream), np.load(stream)
            episodes += [[]] * (len(numbers) == 0)
            episodes[-1].append((picture, numbers))
    except (EOFError, ValueError):  # the end, which a crash may have cut short
        pass
    for pictures, rows in (zip(*each, strict=True) for each in episodes if len(each) > 1):
        steps = np.array(rows[1:])
        ends, is_last = steps[:, -1] > 0, np.arange(len(steps)) == len(steps) - 1
        yield {
            "observations": np.array([cv2.imdecode(p, cv2.IMREAD_COLOR) for p in pictures]),
            "actions": steps[:, :-3].astype(np.float32),
            "infos": {"time_s": np.r_[0, steps[:, -3].cumsum()][:, None]},
            "rewards": steps[:, -2].tolist(),
            "terminations": ends.tolist(),
            "truncations": (is_last & ~ends).tolist(),
        }


def _commit_up_to(folder: Path, take: float) -> None:
    """In order, so that a take whose save failed is tried again and never passed over."""
    for journal in _journals(folder):
        if _take_of(journal) <= take:
            _commit(folder, journal)


def _commit(folder: Path, journal: Path) -> None:
    """The episodes' folders move into place first, and the metadata that counts them last."""
    data = folder / "data"
    with named_if_full(folder), tempfile.TemporaryDirectory("", SCRATCH_PREFIX, folder) as name:
        scratch = Path(name)
        shutil.copy(data / _METADATA, scratch)
        storage = MinariStorage.read(scratch)
        size_mb = storage.metadata.get("dataset_size", 0)
        storage.update_episodes(EpisodeBuffer(**each) for each in _journal_episodes(journal))
        storage.update_metadata(
            {"takes": _take_of(journal), "dataset_size": size_mb + storage.get_size()}
        )
        for part in sorted(scratch.iterdir(), key=Path.is_file):
            shutil.rmtree(data / part.name, ignore_errors=True)  # left by a crash at this point
            part.replace(data / part.name)
    journal.unlink()


def _episodes(folder: Path) -> Iterator[Episode]:
    journals = _journals(folder)
    try:
        storage = MinariStorage.read(folder.resolve() / "data")
        for index in range(storage.total_episodes):
            yield from storage.get_episodes([index])
    except (OSError, ValueError, KeyError) as error:
        raise UsageError(f"the recording {folder} is damaged: {error}") from error
    for journal in journals:
        yield from _journal_episodes(journal)


def describe(folder: Path) -> dict[str, Any]:
    """What `sim2real inspect` says of a recording."""
    metadata = _read_metadata(folder)
    unsaved = [
        len(each["actions"]) for path in _journals(folder) for each in _journal_episodes(path)
    ]
    return {
        "kind": "recording",
        "frames": metadata["total_steps"] + sum(unsaved),
        "episodes": metadata["total_episodes"] + len(unsaved),
    } | {key: metadata[key] for key in ("task", "camera", "control", "rate_hz", "action_scale")}


def demonstrations(folder: Path, env: AnyEnv) -> tuple[np.ndarray, np.ndarray]:
    """Every picture as this env's camera would give it, and each action in this env's units."""
    base, metadata, actions = camera_env(env), _read_metadata(folder), []
    for key, ours in (("task", base.task_type.name), ("control", base.control)):
        if metadata[key] != ours:
            hint = f"--set control={metadata[key]}" if key == "control" else "that task"
            raise UsageError(f"{folder} has the {key} {metadata[key]}: train with {hint}")
    if len(metadata["action_scale"]) != len(base.action_scale):
        raise UsageError(f"{folder} was recorded on another kind of robot: give its --robot")
    camera = Camera(**metadata["camera"])
    match = Reprojection(Lens(camera.size, camera.matrix), camera.mount, camera_of(env))
    pictures: list[np.ndarray] = []
    for episode in _episodes(folder):
        pictures += map(match, episode["observations"][:-1])
        actions += list(episode["actions"] * metadata["action_scale"] / base.action_scale)
    if not actions:
        raise UsageError(f"there are no frames in {folder}")
    return np.array(pictures), np.array(actions, np.float32).clip(-1, 1)
