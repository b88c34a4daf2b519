"""Errors that a user can mend, and the checks that raise them."""

import importlib
from collections.abc import Collection
from numbers import Real
from types import ModuleType
from typing import Any


class UsageError(ValueError):
    """Bad input. The message is one line that names the cause."""


class MissingExtraError(ImportError):
    """An optional dependency is absent. The message gives the command that installs it."""


def check_range(name: str, value: Any, low: float, high: float) -> float:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise UsageError(f"{name} must be a number from {low:g} to {high:g}, got {value!r}")
    return float(value)


def check_count(name: str, value: Any, low: int = 1, high: int = 10**9) -> int:
    if check_range(name, value, low, high) % 1:
        raise UsageError(f"{name} must be a whole number, got {value!r}")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    return value


def check_version(stored: object, version: Any, readable: int) -> None:
    if version != readable:
        raise UsageError(
            f"{stored} has format version {version!r}, and this release reads {readable}"
        )


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that needs one of the package's extras."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed. In the checkout, run: pip install ".[{extra}]"'
        ) from error
