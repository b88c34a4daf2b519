"""A driver in a user's own file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from sim2real_envs.errors import UsageError
from sim2real_envs.user_code import import_file

from ..driver import RobotDriver


def driver_in_file(text: str) -> Callable[[], RobotDriver]:
    """The factory that `FILE.py:NAME` names. The file is run only where the factory is called."""
    file, _, name = text.rpartition(":")
    if not (file.lower().endswith(".py") and name.isidentifier()):
        raise UsageError(f"--driver takes FILE.py:NAME or simulated, got {text!r}")
    return partial(_make, Path(file).expanduser().resolve(), name)


def _make(path: Path, name: str) -> RobotDriver:
    factory = getattr(import_file(path), name, None)
    if not callable(factory):
        raise UsageError(f"{path} has no class or function {name!r}")
    return factory()
