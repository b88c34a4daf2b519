"""A user's own Python file, such as a controller or a task."""

import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cloudpickle

from .errors import Sim2RealError, UsageError

_PREFIX = "_users_"


def import_file(path: Path) -> Any:
    """Run a Python file, and give it as a module that worker processes can unpickle."""
    path = path.expanduser()
    if not path.is_file():
        raise UsageError(f"there is no Python file {path}")
    name = _PREFIX + path.stem.replace(".", "_")
    loader = importlib.machinery.SourceFileLoader(name, str(path))  # of any letter case
    spec: Any = importlib.util.spec_from_file_location(name, path, loader=loader)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))  # so that it can import its neighbours
    try:
        loader.exec_module(module)
    except SyntaxError as error:
        raise UsageError(f"{error.filename}, line {error.lineno}: {error.msg}") from error
    cloudpickle.register_pickle_by_value(module)  # worker processes cannot import it by name
    return module


@contextmanager
def users_errors_named() -> Iterator[None]:
    """An error that passed through a user's file becomes one line, which says where."""
    try:
        yield
    except Sim2RealError:
        raise
    except Exception as error:
        places = [
            f"{frame.f_code.co_filename}, line {line}"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").startswith(_PREFIX)
        ]
        if not places:
            raise
        raise UsageError(f"{places[-1]}: {type(error).__name__}: {error}") from error
