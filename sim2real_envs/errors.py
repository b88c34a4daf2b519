"""Errors that a user can mend, and the checks that raise them."""

import difflib
import importlib
import inspect
from collections.abc import Callable, Collection, Iterable, Iterator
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


def check_keywords(
    given: Iterable[str], *takers: Callable[..., Any], also: Iterable[str] = ()
) -> None:
    """Each must be a keyword-only parameter of one of the takers."""
    parameters = (p for taker in takers for p in inspect.signature(taker).parameters.values())
    known = [*also, *(p.name for p in parameters if p.kind is p.KEYWORD_ONLY)]
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
            raise UsageError(f"unknown keyword {name!r}: {hint}")


def check_version(stored: object, version: Any, newest: int) -> None:
    if version not in range(1, newest + 1):
        raise UsageError(
            f"{stored} has format version {version!r}, and this release reads up to {newest}"
        )


@contextmanager
def closed_on_failure(resource: Any) -> Iterator[Any]:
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
