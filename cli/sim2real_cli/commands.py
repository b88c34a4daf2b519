"""The commands. A class's docstring and fields are its help."""

import shlex
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import tyro

from sim2real_agents import Bundle, evaluate, load_policy
from sim2real_agents.evaluation import EVALUATION_SEED
from sim2real_agents.inputs import named_pictures
from sim2real_agents.loading import load_bundle
from sim2real_agents.masks import segment_files
from sim2real_agents.onnx_model import OnnxModel, Segmenter
from sim2real_agents.progress import console
from sim2real_agents.video import film, write_video
from sim2real_envs.errors import UsageError, check_count, import_extra
from sim2real_envs.files import require_unused

from .options import Assignments, Command, EnvCommand, PolicyCommand, parse_assignments


def _new_name(stem: str, suffix: str = "") -> Path:
    return Path("runs", f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}{suffix}")


@dataclass(kw_only=True)
class Train(EnvCommand):
    """Train and evaluate a policy, and write its bundle, a video and TensorBoard logs."""

    task: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="TASK")]
    """line"""
    algo: str = "cue"
    """cue (a mask, then a waypoint), rara, ppo, sac, bc or dagger."""
    recipe: Assignments = field(default_factory=list)
    """A setting of the algorithm, such as mask_steps=10000. Repeatable."""
    seed: int = 0
    episodes: int = 200
    """How many unseen episodes to evaluate on."""
    out: Path | None = None
    """A new folder for the run. The default is under runs/."""
    resume: bool = False
    """Go on with the run in --out, given the same command."""

    def run(self) -> dict[str, Any]:
        if self.resume and self.out is None:
            raise UsageError("--resume needs --out, the folder of the run")
        jobs = import_extra("sim2real_agents.training.job", "train")
        job = jobs.Job(
            self.task, self.algo, self.seed, self.keywords, parse_assignments(self.recipe)
        )
        folder, command = self.out or _new_name(self.task), shlex.join(["sim2real", *sys.argv[1:]])
        try:
            return jobs.train(job, folder, self.episodes, self.resume, command)
        except KeyboardInterrupt:
            if folder.exists():
                console.print(
                    f"To go on, repeat the command with: --out {shlex.quote(str(folder))} --resume"
                )
            raise


@dataclass(kw_only=True)
class Play(PolicyCommand):
    """Film a policy, with the mask and waypoint that it sees."""

    video: Path | None = None
    """A new .mp4, .webm or .gif file. The default is under runs/."""
    episodes: int = 1
    seed: int = EVALUATION_SEED

    def run(self) -> dict[str, Any]:
        policy, path = self.load(), self.video or _new_name("play", ".mp4")
        require_unused(path)
        first = check_count("seed", self.seed, 0, 2**62)
        with policy.make_env(**self.keywords) as env:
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
    """A picture, a folder or a video."""
    out: Path | None = None
    """A new folder for the masks."""
    labels: Path | None = None
    """A folder of true masks, named as the pictures are, to score against."""
    segmenter: Path | None = None
    """Your own ONNX segmenter, in place of the policy's."""

    def run(self) -> dict[str, Any]:
        file = self.segmenter or (self.policy if self.policy.lower().endswith(".onnx") else None)
        if file:
            return segment_files(
                Segmenter(OnnxModel.from_file(file)), self.input, self.out, self.labels
            )
        policy = load_policy(self.policy)
        if not isinstance(policy, Bundle) or policy.segmenter is None:
            raise UsageError(f"{self.policy} has no segmenter")
        return segment_files(policy.segmenter, self.input, self.out, self.labels)


@dataclass(kw_only=True)
class Inspect(Command):
    """Describe a bundle, a picture or a video."""

    file: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="FILE")]

    def run(self) -> dict[str, Any]:
        path = Path(self.file)
        if path.is_file() and path.suffix.lower() != ".json":
            sizes = [picture.shape[:2] for _, picture in named_pictures(path)]
            return {"kind": "pictures", "frames": len(sizes), "sizes": sorted(set(sizes))}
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
