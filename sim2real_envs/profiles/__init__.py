"""Robot profiles: TOML files that describe a robot's body, and for the bridges its topics."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tomli

from ..errors import UsageError, check_version
from ..files import read_limited
from ..settings import Table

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

Profile = str | os.PathLike[str]
"""A shipped profile's name, or a TOML file."""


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
