"""The `train` command."""

import math
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import tyro

from sim2real_bridges.recordings.inputs import demonstrations
from sim2real_envs.command_line import command_line
from sim2real_envs.errors import check_count, import_extra

from ..options import (
    Assignments,
    ClusterOptions,
    EnvCommand,
    parse_assignments,
    resumable,
    run_folder,
)

_MOST_RUNS = 1000


@dataclass(kw_only=True)
class Train(EnvCommand, ClusterOptions):
    """Train and evaluate a policy, and write its bundle, a video and TensorBoard logs."""

    task: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="TASK")]
    """line, campus, detective, or the .py file of your own."""
    algo: str = ""
    """ppo, sac, bc, dagger, or for line cue or rara. The defaults are cue, ppo and dagger."""
    observation: str | None = None
    """What ppo, sac, bc and dagger look at: masks, waypoints or pixels."""
    recording: Annotated[list[str], tyro.conf.UseAppendAction] = field(default_factory=list)
    """A folder from teleop or a Unity .demo, for bc to clone in place of the expert. Repeatable."""
    recipe: Assignments = field(default_factory=list)
    """A setting of the algorithm, such as mask_steps=10000. Repeatable."""
    sweep: Assignments = field(default_factory=list)
    """A run for each value of seed or of a recipe's setting, such as seed=0,1,2. Repeatable."""
    seed: int = 0
    episodes: int | None = None
    """How many unseen episodes to evaluate on. The default is 200, or fewer where they are slow."""
    out: Path | None = None
    """A new folder for the run. The default is under runs/."""
    resume: bool = False
    """Go on with the run in --out, given the same command."""

    def run(self) -> dict[str, Any]:
        folder = run_folder(self.out, self.resume, Path(self.task).stem)
        with resumable(folder):
            if not (self.sweep or self.ray):
                train = import_extra("sim2real_agents.training.train", "train").train
                return train(self._job(), folder, self.episodes, self.resume, self._command())
            train_all = import_extra("sim2real_agents.training.sweep", "train").train_all
            jobs = {name: (one._job(), one._command()) for name, one in self._variants().items()}
            return train_all(jobs, folder, self.episodes, self.resume, self.workers())

    def _job(self) -> Any:
        return import_extra("sim2real_agents.training.job", "train").Job(
            self.task,
            self.algo,
            self.seed,
            self.keywords,
            parse_assignments(self.recipe),
            self.observation,
            tuple(self.recording),
            demonstrations,
        )

    def _variants(self) -> dict[str, "Train"]:
        """Every combination of the swept values, by the name of its folder."""
        swept = {"seed": self.seed} | parse_assignments(self.sweep)
        lists: list[Any] = [v if isinstance(v, list | tuple) else [v] for v in swept.values()]
        check_count("the number of runs", math.prod(map(len, lists)), high=_MOST_RUNS)
        variants = {}
        for values in product(*lists):
            settings = [f"{key}={value}" for key, value in zip(swept, values, strict=True)]
            changed = replace(self, seed=values[0], recipe=self.recipe + settings[1:])
            variants[quote(",".join(settings), "=,")] = changed
        return variants

    def _command(self) -> str:
        """The command that makes this policy, less where it was written."""
        return command_line(
            "sim2real",
            "train",
            self.task,
            algo=self.algo,
            observation=self.observation,
            robot=self.robot,
            backend=self.backend,
            seed=self.seed or None,
            recording=self.recording,
            set=self.set,
            recipe=self.recipe,
        )
