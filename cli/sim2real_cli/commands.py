"""The commands that use a policy. A class's docstring and fields are its help."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from sim2real_agents import evaluate, load_reader, load_segmenter
from sim2real_agents.evaluation.episodes import EVALUATION_SEED, evaluate_on
from sim2real_agents.evaluation.masks import outside, segment_files
from sim2real_agents.evaluation.video import env_to_film, film, write_video
from sim2real_agents.jobs.folders import reserved
from sim2real_agents.jobs.stopping import stoppable
from sim2real_agents.policies.bundle_files import MANIFEST
from sim2real_agents.policies.loading import load_bundle
from sim2real_bridges.profile import check_cameras, load_profile
from sim2real_bridges.recordings.inputs import UnknownKindError, describe, named_pictures
from sim2real_bridges.recordings.kinds import is_bag
from sim2real_envs.errors import UsageError, check_count, import_extra
from sim2real_envs.profiles import SHIPPED
from sim2real_envs.registry import find_task

from .options import ClusterOptions, Command, PolicyCommand, new_name


@dataclass(kw_only=True)
class Play(PolicyCommand):
    """Film a policy, with the mask and waypoint that it sees."""

    video: Path | None = None
    """A new .mp4, .webm or .gif file. The default is under runs/."""
    episodes: int = 1
    seed: int = EVALUATION_SEED

    def run(self) -> dict[str, Any]:
        policy, path = self.load_to_score(), self.video or new_name("play", ".mp4")
        first = check_count("seed", self.seed, 0, 2**62)
        with stoppable(), reserved(path), env_to_film(policy, **self.keywords) as env:
            frames = film(policy, env, range(first, first + check_count("episodes", self.episodes)))
            write_video(path, frames, env.metadata["render_fps"])
        return {"video": str(path)}


@dataclass(kw_only=True)
class Eval(PolicyCommand, ClusterOptions):
    """Measure a policy's success rate, with its 95% interval."""

    episodes: int = 100
    seed: int = EVALUATION_SEED
    """Episode i has this seed plus i."""

    def run(self) -> dict[str, Any]:
        policy = self.load_to_score()
        if self.ray:
            return evaluate_on(self.workers(), policy, self.episodes, self.seed, self.keywords)
        return evaluate(policy, self.episodes, self.seed, **self.keywords)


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
    """A new folder for the masks, or one that this same command left unfinished."""
    labels: Path | None = None
    """A folder of true masks, named as the pictures are, to score against."""
    segmenter: str | None = None
    """Your own ONNX segmenter, in place of the policy's."""
    task: str = "line"
    """Whose classes the labels hold, if POLICY is an ONNX file."""

    def run(self) -> dict[str, Any]:
        is_network = self.policy.lower().endswith(".onnx")
        with stoppable():
            return segment_files(
                load_segmenter(self.segmenter or self.policy),
                outside(self.out, self.input, named_pictures(self.input, self.topic)),
                self.out,
                self.labels,
                find_task(self.task) if is_network else load_bundle(self.policy).task,
                f"{self.input.resolve()} {self.topic or ''}".strip(),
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
    """Describe a bundle, a recording, a .demo, a bag, a picture or a video, or check a profile.

    A shipped profile is printed, to start your own from: sim2real inspect template > mine.toml
    """

    file: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="FILE")]

    def run(self) -> dict[str, Any]:
        path = Path(self.file)
        if self.file in SHIPPED:
            return {"kind": "profile", "report": SHIPPED[self.file].read_text(encoding="utf-8")}
        if path.suffix.lower() == ".toml":
            check_cameras(profile := load_profile(path))
            return {"kind": "profile"} | asdict(profile.robot)
        if (path / "data" / "metadata.json").is_file():
            return import_extra("sim2real_agents.recording", "teleop").describe(path)
        has_bundle = any((folder / MANIFEST).is_file() for folder in (path, path / "bundle"))
        if (is_bag(path) and not has_bundle) or (path.is_file() and path.suffix.lower() != ".json"):
            try:
                return describe(path)
            except UnknownKindError as error:
                raise UsageError(
                    f"{error}, a .demo, a .toml profile, or the unzipped folder of a bundle or a "
                    "recording"
                ) from error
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
