"""The commands. A class's docstring and fields are its help."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import tyro

from sim2real_agents import evaluate, load_reader, load_segmenter
from sim2real_agents.evaluation import EVALUATION_SEED
from sim2real_agents.loading import load_bundle
from sim2real_agents.masks import segment_files
from sim2real_agents.video import env_to_film, film, write_video
from sim2real_bridges.inputs import demonstrations, describe, is_bag, named_pictures
from sim2real_envs import TASKS
from sim2real_envs.errors import UsageError, check_choice, check_count, import_extra
from sim2real_envs.files import require_unused

from .options import (
    Assignments,
    Command,
    EnvCommand,
    PolicyCommand,
    new_name,
    parse_assignments,
    resumable,
)


@dataclass(kw_only=True)
class Train(EnvCommand):
    """Train and evaluate a policy, and write its bundle, a video and TensorBoard logs."""

    task: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="TASK")]
    """line, campus or detective."""
    algo: str = ""
    """ppo, sac, bc, dagger, or for line cue or rara. The defaults are cue, ppo and dagger."""
    observation: str | None = None
    """What ppo, sac, bc and dagger look at: masks, waypoints or pixels."""
    recording: Annotated[list[str], tyro.conf.UseAppendAction] = field(default_factory=list)
    """A folder from teleop or a Unity .demo, for bc to clone in place of the expert. Repeatable."""
    recipe: Assignments = field(default_factory=list)
    """A setting of the algorithm, such as mask_steps=10000. Repeatable."""
    seed: int = 0
    episodes: int | None = None
    """How many unseen episodes to evaluate on. The default is 200, or fewer where they are slow."""
    out: Path | None = None
    """A new folder for the run. The default is under runs/."""
    resume: bool = False
    """Go on with the run in --out, given the same command."""

    def run(self) -> dict[str, Any]:
        if self.resume and self.out is None:
            raise UsageError("--resume needs --out, the folder of the run")
        jobs = import_extra("sim2real_agents.training.job", "train")
        job = jobs.Job(
            self.task,
            self.algo,
            self.seed,
            self.keywords,
            parse_assignments(self.recipe),
            self.observation,
            tuple(self.recording),
            demonstrations,
        )
        folder = self.out or new_name(self.task)
        with resumable(folder):
            return jobs.train(job, folder, self.episodes, self.resume, self._command())

    def _command(self) -> str:
        """The command that makes this policy, less where it was written."""
        named = {
            "--algo": self.algo,
            "--observation": self.observation,
            "--robot": self.robot,
            "--backend": self.backend,
            "--seed": self.seed,
        }
        pairs = [(flag, str(value)) for flag, value in named.items() if value not in (None, "", 0)]
        pairs += [("--recording", each) for each in self.recording]
        pairs += [("--set", each) for each in self.set] + [
            ("--recipe", each) for each in self.recipe
        ]
        return shlex.join(
            ["sim2real", "train", self.task, *(word for pair in pairs for word in pair)]
        )


@dataclass(kw_only=True)
class Play(PolicyCommand):
    """Film a policy, with the mask and waypoint that it sees."""

    video: Path | None = None
    """A new .mp4, .webm or .gif file. The default is under runs/."""
    episodes: int = 1
    seed: int = EVALUATION_SEED

    def run(self) -> dict[str, Any]:
        policy, path = self.load(), self.video or new_name("play", ".mp4")
        require_unused(path)
        first = check_count("seed", self.seed, 0, 2**62)
        with env_to_film(policy, **self.keywords) as env:
            frames = film(policy, env, range(first, first + check_count("episodes", self.episodes)))
            write_video(path, frames, env.metadata["render_fps"])
        return {"video": str(path)}


@dataclass(kw_only=True)
class Eval(PolicyCommand):
    """Measure a policy's success rate, with its 95% interval."""

    episodes: int = 100
    seed: int = EVALUATION_SEED
    """Episode i has this seed plus i."""

    def run(self) -> dict[str, Any]:
        return evaluate(self.load(), self.episodes, self.seed, **self.keywords)


@dataclass(kw_only=True)
class Segment(Command):
    """Write NAME.png of class ids for each picture, at the picture's size."""

    policy: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="POLICY")]
    """A shipped name, a bundle, or an ONNX segmenter."""
    input: Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="INPUT")]
    """A picture, a folder, a video or a bag."""
    topic: str | None = None
    """Which of a bag's pictures. The default is its only colour topic."""
    out: Path | None = None
    """A new folder for the masks."""
    labels: Path | None = None
    """A folder of true masks, named as the pictures are, to score against."""
    segmenter: str | None = None
    """Your own ONNX segmenter, in place of the policy's."""
    task: str = "line"
    """Whose classes the labels hold, if POLICY is an ONNX file."""

    def run(self) -> dict[str, Any]:
        is_network = self.policy.lower().endswith(".onnx")
        return segment_files(
            load_segmenter(self.segmenter or self.policy),
            named_pictures(self.input, self.topic),
            self.out,
            self.labels,
            check_choice("task", self.task, TASKS) if is_network else load_bundle(self.policy).task,
        )


@dataclass(kw_only=True)
class ReadBoards(Command):
    """Read the clue board in each picture. One with no legible board gives null."""

    input: Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="INPUT")]
    """A picture, a folder, a video or a bag. A picture may be cropped to the plate."""
    topic: str | None = None
    """Which of a bag's pictures. The default is its only colour topic."""
    policy: str = "detective"
    """Whose reader to use."""

    def run(self) -> dict[str, Any]:
        reader, boards = load_reader(self.policy), {}
        for name, picture in named_pictures(self.input, self.topic, with_suffixes=True):
            reading = reader(picture[None])[0]
            boards[name] = reading and {"context": reading.context, "clue": reading.clue}
        return boards


@dataclass(kw_only=True)
class Inspect(Command):
    """Describe a bundle, a recording, a .demo, a bag, a picture or a video."""

    file: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="FILE")]

    def run(self) -> dict[str, Any]:
        path = Path(self.file)
        if (path / "data" / "metadata.json").is_file():
            return import_extra("sim2real_agents.recording", "teleop").describe(path)
        if is_bag(path) or (path.is_file() and path.suffix.lower() != ".json"):
            return describe(path)
        bundle = load_bundle(self.file)
        networks = {
            name: {"input": network.input.shape, "bytes": len(network.data)}
            for name, network in bundle.networks.items()
        }
        return (
            {"kind": "bundle", "uses_truth": bundle.uses_truth}
            | bundle.manifest()
            | {"networks": networks}
        )
