"""The `bench` command."""

import inspect
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from sim2real_benchmarks.report import publish
from sim2real_envs.errors import UsageError, import_extra
from sim2real_envs.files import require_unused

from .options import Command, new_name


@dataclass(kw_only=True)
class Bench(Command):
    """Reproduce one table, and write it as JSON and Markdown."""

    name: Annotated[
        Literal[
            "speed",
            "line-masks",
            "line-flight",
            "detective",
            "campus-driving",
            "campus-segmentation",
            "unity",
        ],
        tyro.conf.Positional,
    ]
    out: Path | None = None
    """Where results go. Models already trained there are reused. The default is under runs/."""
    seconds: float | None = None
    """speed, unity: the length of each of a row's three timings."""
    photos: Path | None = None
    """line-masks, campus-segmentation: a folder of real photos, with images/ and masks/."""
    backgrounds: Path | None = None
    """line-masks, line-flight: a folder with photos/ (as Places) and textures/ (as DTD)."""
    policy: str | None = None
    """detective, campus-driving, unity: a bundle, in place of the shipped one."""
    boards: Path | None = None
    """detective: a folder of real frames, with a labels.csv of file, clue and quality."""
    rig: Path | None = None
    """detective: the folder of a Gazebo rig, whose run script judges a controller."""
    footage: Path | None = None
    """campus-segmentation: a folder of street pictures with no labels."""
    python: Path | None = None
    """unity: a Python that has mlagents-envs and this package."""
    episodes: int | None = None
    """unity: from colour pictures (default 32). Masks get six times as many."""
    budget: Literal["smoke", "cpu", "paper"] | None = None
    """How long each row trains or runs (default cpu). The paper's takes days without a GPU."""

    def run(self) -> dict[str, Any]:
        measure = import_extra(
            f"sim2real_benchmarks.{self.name.replace('-', '_')}", "train"
        ).measure
        options = [each.name for each in fields(self) if each.name not in ("name", "out", "json")]
        given = {name: getattr(self, name) for name in options if getattr(self, name) is not None}
        parameters = inspect.signature(measure).parameters
        for name in options:
            if name in given and name not in parameters:
                raise UsageError(f"bench {self.name} takes no --{name}")
            if (
                name not in given
                and name in parameters
                and parameters[name].default is inspect.Parameter.empty
            ):
                raise UsageError(f"bench {self.name} needs --{name}")
        out = self.out or new_name("bench")
        require_unused(out / f"{self.name}.json")
        return publish(self.name, measure(out, **given), out)
