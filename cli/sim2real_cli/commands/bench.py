"""The `bench` command."""

import inspect
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from sim2real_agents.jobs.folders import reserved
from sim2real_envs.command_line import command_line
from sim2real_envs.errors import UsageError, import_extra

from ..options import ClusterOptions, Command, new_name


@dataclass(kw_only=True)
class Bench(Command, ClusterOptions):
    """Reproduce one benchmark, and write it as JSON, Markdown and a plot."""

    name: Annotated[
        Literal[
            "speed",
            "training",
            "shipped",
            "transfer",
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
    """line-masks, transfer, shipped, campus-segmentation: a folder with images/ and masks/."""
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
        module = import_extra(f"sim2real_benchmarks.{self.name.replace('-', '_')}", "train")
        parameters = inspect.signature(module.measure).parameters
        options = {each.name for each in fields(self)} - {"name", "out", "json", "ray"}
        given = {k: v for k, v in vars(self).items() if k in options and v is not None}
        out = self.out or new_name("bench")
        ours = {"out": out, "workers": self.workers()}
        if unwanted := given.keys() - parameters:
            raise UsageError(f"bench {self.name} takes no --{min(unwanted)}")
        if self.ray and "workers" not in parameters:
            raise UsageError(f"bench {self.name} runs on this machine alone: leave out --ray")
        for name, parameter in parameters.items():
            if parameter.default is parameter.empty and name not in given | ours:
                raise UsageError(f"bench {self.name} needs --{name}")
        # Paths are left out, so that results can be published as they are.
        shown = {k: k.upper() if Path(str(v)).exists() else v for k, v in given.items()}
        publish = import_extra("sim2real_benchmarks.common.report", "train").publish
        command = command_line("sim2real", "bench", self.name, **shown)
        with reserved(out / f"{self.name}.json"):
            results = module.measure(**given, **{k: v for k, v in ours.items() if k in parameters})
            return publish(self.name, command, results, out)
