"""Robot profiles: TOML files that describe a robot's body, and for the bridges its topics."""

import difflib
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli

from ..errors import UsageError, check_choice, check_range, check_version
from ..files import read_limited

FORMAT_VERSION = 1
SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
_MAX_BYTES = 100_000
_TOP_KEYS = (
    "format_version",
    "name",
    "vehicle",
    "mount_is_example",
    "motion",
    "cameras",
    "ros",
    "driver",
)
_REQUIRED: Any = object()

Profile = str | os.PathLike[str]
"""A shipped profile's name, or a TOML file."""


class Table:
    """One table of a profile. It names the full key in every complaint."""

    def __init__(self, values: Any, name: str = "") -> None:
        if not isinstance(values, dict):
            raise UsageError(f"{name} must be a table, got {values!r}")
        self.values, self._prefix = values, name and f"{name}."

    def allow(self, *keys: str) -> "Table":
        for key in self.values:
            if key not in keys:
                close = difflib.get_close_matches(key.lower(), keys, n=1)
                hint = f"did you mean {close[0]}?" if close else f"it may hold {', '.join(keys)}"
                raise UsageError(f"unknown key {self._prefix}{key}: {hint}")
        return self

    def get(self, key: str, kind: type = object, default: Any = _REQUIRED) -> Any:
        if key not in self.values:
            if default is _REQUIRED:
                raise UsageError(f"the key {self._prefix}{key} is missing")
            return default
        if not isinstance(self.values[key], kind):
            raise UsageError(
                f"{self._prefix}{key} must be a {kind.__name__}, got {self.values[key]!r}"
            )
        return self.values[key]

    def table(self, key: str, default: Any = _REQUIRED) -> "Table":
        return Table(self.get(key, default=default), self._prefix + key)

    def number(self, key: str, low: float, high: float, default: Any = _REQUIRED) -> Any:
        value = self.get(key, default=default)
        return check_range(self._prefix + key, value, low, high) if key in self.values else value

    def choice(self, key: str, choices: Collection[str], default: Any = _REQUIRED) -> str:
        spelt = {choice.lower(): choice for choice in choices}
        value = self.get(key, str, default)
        return check_choice(self._prefix + key, spelt.get(value.lower(), value), choices)


@contextmanager
def read_profile(profile: Profile) -> Iterator[Table]:
    """Give the profile's top table. Errors within the block gain the profile's name."""
    path = SHIPPED.get(str(profile).lower()) or Path(str(profile)).expanduser()
    if not path.is_file():
        raise UsageError(
            f"there is no robot {str(profile)!r}: give one of {', '.join(SHIPPED)}, or a TOML file"
        )
    try:
        top = Table(tomli.loads(read_limited(path, _MAX_BYTES).decode("utf-8-sig")))
        check_version("it", top.get("format_version", int), FORMAT_VERSION)
        yield top.allow(*_TOP_KEYS)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"in the profile {profile}: {error}") from error
