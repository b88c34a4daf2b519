"""A training run's folder: its settings, logs, progress and checkpoints."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors
import torch
from safetensors.torch import save_file

from sim2real_envs.errors import UsageError, check_version
from sim2real_envs.files import atomically, require_unused, write_json
from sim2real_envs.settings import Table

from ..jobs.folders import remove_scratch
from ..jobs.progress import progress_bar
from ..jobs.stopping import stoppable
from ..policies.bundle import Bundle
from .logs import Log, logged_seconds

FORMAT_VERSION = 1
SETTINGS = "run.json"
_CHECKPOINT_EVERY_S = 60
_TIMES = "learning_seconds", "total_seconds"

RecipeType = TypeVar("RecipeType")
Parts = Mapping[str, Any]
"""What a checkpoint holds, by name: modules, optimisers, tensors and arrays."""


def _stored(folder: Path) -> tuple[dict[str, Any], dict[str, float]]:
    """Its settings, and the time that it has taken."""
    try:
        stored = json.loads((folder / SETTINGS).read_bytes())
        version, settings = stored["format_version"], stored["settings"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{folder} holds no run to resume: cannot read its {SETTINGS}") from error
    check_version(folder, version, FORMAT_VERSION)
    return settings, stored.get("times") or dict.fromkeys(_TIMES, logged_seconds(folder / "logs"))


def has_begun(folder: Path) -> bool:
    """Whether the folder holds a run, which can then be resumed."""
    return (folder / SETTINGS).exists()


def checkpoint(folder: Path, phase: str) -> Path:
    """The file in which the run in this folder saves a phase."""
    return folder / "checkpoints" / f"{phase}.safetensors"


def stored_settings(folder: Path) -> dict[str, Any]:
    """Those that the run in this folder began with."""
    return _stored(folder)[0]


def recipe_of(usual: RecipeType, changes: dict[str, Any], stored: Mapping[str, Any]) -> RecipeType:
    """A user's changes, over the recipe in a resumed run's `stored` settings, over the usual."""
    return Table(stored.get("recipe", {}) | changes, noun="recipe key").over(usual)


def refuse_idle(
    changes: dict[str, Any], reasons: Mapping[str, str], stored: Mapping[str, Any]
) -> None:
    """Refuse a change that would have no effect, unless a resumed run began with it."""
    began = stored.get("recipe", {}).items()
    new = {key: value for key, value in changes.items() if (key, value) not in began}
    Table(new, noun="recipe key").refuse_idle(reasons)


class Run:
    """A training's folder, through which a learner logs, shows progress and keeps checkpoints.

    Nothing is written until the first phase starts, so that bad input leaves nothing behind.
    Whoever trains in a folder that a user named must have `claimed` it.
    """

    def __init__(self, folder: Path, settings: dict[str, Any], resume: bool = False) -> None:
        self.folder, self.settings = folder, json.loads(json.dumps(settings))
        self._log: Log | None = None
        self._times, self._counted_s = dict.fromkeys(_TIMES, 0.0), time.monotonic()
        self.has_learnt = (folder / "bundle").exists()
        if not resume:
            require_unused(folder)
            return
        settings, self._times = _stored(folder)
        # A key that recipes have gained since the run began is no change.
        settings["recipe"] = self.settings.get("recipe", {}) | settings.get("recipe", {})
        before, now = _flat(settings), _flat(self.settings)
        changes = [
            f"{name} was {before.get(name)!r}, now {now.get(name)!r}"
            for name in sorted(before | now)
            if before.get(name) != now.get(name)
        ]
        if changes:
            raise UsageError(f"cannot resume {folder} with other settings: {'; '.join(changes)}")
        remove_scratch(folder)

    def times(self) -> dict[str, float]:
        """Over all sittings. One that was killed counts up to its last checkpoint."""
        before_s, self._counted_s = self._counted_s, time.monotonic()
        for name in ["total_seconds"] if self.has_learnt else _TIMES:
            self._times[name] += self._counted_s - before_s
        return dict(self._times)

    def log(self, name: str, value: float, step: int) -> None:
        """Add a point to a curve in TensorBoard."""
        self._open().add(name, value, step)

    def keep(self, bundle: Bundle) -> None:
        """Save what was learnt, in `bundle/`."""
        self._write_settings()
        bundle.save(self.folder / "bundle")
        self.has_learnt = True

    def close(self) -> None:
        """Note the time taken, if the run has begun."""
        if has_begun(self.folder):
            with suppress(OSError):  # which would hide the error that ended the run
                self._write_settings()

    def restore(self, phase: str, parts: Parts) -> int:
        """Load the phase's checkpoint into `parts`, and return its step. With none, return 0."""
        path = checkpoint(self.folder, phase)
        if not path.exists():
            return 0
        try:
            with safetensors.safe_open(path, "pt") as stored:
                for name, part in parts.items():
                    keys = [key for key in stored.keys() if key.startswith(f"{name}/")]  # noqa: SIM118
                    _load(part, {key[len(name) + 1 :]: stored.get_tensor(key) for key in keys})
                return int(stored.metadata()["step"])
        except (safetensors.SafetensorError, KeyError, RuntimeError) as error:
            raise UsageError(f"the checkpoint {path} is damaged: {error}") from error

    @contextmanager
    def phase(
        self, name: str, parts: Parts, start: int, total: int
    ) -> Iterator[Callable[[int], None]]:
        """Give a function to call with the step count, whenever `parts` are fit to be saved.

        It moves the progress bar, and saves each minute, at the last step, and when stopped.
        """
        self._open()
        saved_s = time.monotonic()
        with progress_bar(name, total, start) as show, stoppable(deferred=True) as stop:

            def reached(step: int) -> None:
                nonlocal saved_s
                is_over = stop.is_asked
                if is_over or step >= total or time.monotonic() - saved_s > _CHECKPOINT_EVERY_S:
                    self._save(name, parts, step)
                    saved_s = time.monotonic()
                if is_over:
                    raise KeyboardInterrupt
                show(step)

            yield reached

    def _open(self) -> Log:
        if self._log is None:
            self._write_settings()
            self._log = Log(self.folder / "logs")
        return self._log

    def _write_settings(self) -> None:
        stored = {"settings": self.settings, "times": self.times()}
        write_json(self.folder / SETTINGS, {"format_version": FORMAT_VERSION} | stored)

    def _save(self, phase: str, parts: Parts, step: int) -> None:
        tensors = {
            f"{name}/{key}": t for name, part in parts.items() for key, t in _tensors(part).items()
        }
        with atomically(checkpoint(self.folder, phase)) as scratch:
            try:
                save_file(tensors, scratch, {"step": str(step)})
            except safetensors.SafetensorError as error:  # such as a full disk
                raise UsageError(
                    f"cannot save {checkpoint(self.folder, phase)}: {error}"
                ) from error
        self._write_settings()


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= value if isinstance(value, dict) else {name: value}
    return flat


def _tensors(part: Any) -> dict[str, torch.Tensor]:
    if isinstance(part, np.ndarray):
        return {"value": torch.from_numpy(part)}
    if isinstance(part, torch.optim.Optimizer):
        state = part.state_dict()["state"]
        named = {f"{index}/{key}": value for index in state for key, value in state[index].items()}
    else:
        named = {"value": part} if isinstance(part, torch.Tensor) else part.state_dict()
    # Copies, because safetensors refuses shared memory and channels-last strides.
    return {
        k: t.detach().cpu().clone(memory_format=torch.contiguous_format) for k, t in named.items()
    }


def _load(part: Any, tensors: dict[str, torch.Tensor]) -> None:
    if isinstance(part, np.ndarray):
        part[...] = tensors["value"].numpy()
    elif isinstance(part, torch.Tensor):
        part.data.copy_(tensors["value"])
    elif isinstance(part, torch.optim.Optimizer):
        parameters = [parameter for group in part.param_groups for parameter in group["params"]]
        state: dict[int, dict[str, torch.Tensor]] = {}
        for name, tensor in tensors.items():
            index, key = name.split("/")
            # Fused optimisers assume that moments are laid out as their parameter is.
            like = parameters[int(index)]
            moment = torch.empty_like(like).copy_(tensor) if tensor.ndim > 1 else tensor
            state.setdefault(int(index), {})[key] = moment
        part.load_state_dict(part.state_dict() | {"state": state})
    else:
        part.load_state_dict(tensors)
