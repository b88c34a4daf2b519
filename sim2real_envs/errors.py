"""Errors that a user can mend, and the checks that raise them."""

import importlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Real
from types import ModuleType
from typing import Any


class Sim2RealError(Exception):
    """Any error that this package foresees. Its message is one line that names the cause."""


class UsageError(Sim2RealError, ValueError):
    """Bad input, which the user can mend."""


class MissingExtraError(Sim2RealError, ImportError):
    """An optional dependency is absent. The message gives the command that installs it."""


def check_range(name: str, value: Any, low: float, high: float) -> float:
    """The value as a float, if it is a number from `low` to `high`. `name` is for the error."""
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise UsageError(f"{name} must be a number from {low:g} to {high:g}, got {value!r}")
    return float(value)


def check_count(name: str, value: Any, low: int = 1, high: int = 10**9) -> int:
    """The value as an int, if it is a whole number from `low` to `high`."""
    if check_range(name, value, low, high) % 1:
        raise UsageError(f"{name} must be a whole number, got {value!r}")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """The value, if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    return value


def check_version(stored: object, version: Any, newest: int) -> None:
    """Refuse a stored file whose format is not one that this release reads."""
    if version not in range(1, newest + 1):
        raise UsageError(
            f"{stored} has format version {version!r}, and this release reads up to {newest}"
        )


@contextmanager
def closed_on_failure(resource: Any) -> Iterator[Any]:
    """Close the resource if the block raises, and otherwise leave it open for the caller."""
    try:
        yield resource
    except BaseException:
        resource.close()
        raise


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that needs one of the package's extras."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed. In the checkout, run: pip install ".[{extra}]"'
        ) from error
