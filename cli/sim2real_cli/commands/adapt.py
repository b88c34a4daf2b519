"""The `adapt` command."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import tyro

from sim2real_agents.evaluation.masks import NamedPictures, outside, with_labels
from sim2real_agents.policies.loading import load_bundle
from sim2real_bridges.recordings.inputs import named_pictures
from sim2real_envs.command_line import command_line
from sim2real_envs.errors import UsageError, import_extra
from sim2real_envs.files import require_unused

from ..options import Assignments, Command, parse_assignments, resumable, run_folder


@dataclass(kw_only=True)
class Adapt(Command):
    """Teach the campus segmenter your own streets, from pictures with no labels."""

    input: Annotated[Path | None, tyro.conf.Positional, tyro.conf.arg(metavar="INPUT")] = None
    """A folder of pictures, a video or a bag, from where the robot will drive."""
    topic: str | None = None
    """Which of a bag's pictures. The default is its only colour topic."""
    out: Path | None = None
    """A new folder for the bundle and the contact sheet. The default is under runs/."""
    labels: Path | None = None
    """To score on, and never to learn from: masks named as some of INPUT's pictures, or a folder
    with images/ and masks/."""
    policy: str = "campus"
    """Whose actor the new bundle keeps."""
    source: Path | None = None
    """A GTA5 or Cityscapes folder to learn the classes from, in place of our campus."""
    source_only: bool = False
    """Take no INPUT, and learn from the source alone."""
    recipe: Assignments = field(default_factory=list)
    """A setting, such as gray_world=true or steps=6000. Repeatable."""
    seed: int = 0
    resume: bool = False
    """Go on with the run in --out, given the same command."""

    def run(self) -> dict[str, Any]:
        if self.source_only == (self.input is not None):
            raise UsageError("give either INPUT, which is your footage, or --source-only")
        if self.source_only and self.topic:
            raise UsageError("--topic would do nothing, because --source-only reads no bag")
        folder = run_folder(self.out, self.resume, "adapt")
        if not self.resume:
            require_unused(folder)
        footage = self.input and self._footage(self.input)
        adaptation = import_extra("sim2real_agents.adaptation.adapt", "train")
        with resumable(folder):
            return adaptation.adapt(
                footage,
                load_bundle(self.policy),
                folder,
                parse_assignments(self.recipe),
                self.source,
                self.labels and self._labelled,
                self.seed,
                self.resume,
                self._command(),
            )

    def _footage(self, path: Path) -> NamedPictures:
        """Less any masks that lie within its folder."""
        labels = self.labels or path / "masks"
        masks = labels / "masks" if (labels / "images").is_dir() else labels
        return outside(masks, path, named_pictures(path, self.topic))

    def _labelled(self) -> Iterator[Any]:
        labels: Any = self.labels
        if (labels / "images").is_dir():
            return with_labels(named_pictures(labels / "images"), labels / "masks")
        return with_labels(self._footage(self.input) if self.input else [], labels)

    def _command(self) -> str:
        return command_line(
            "sim2real",
            "adapt",
            self.input.name if self.input else "--source-only",
            source=self.source and self.source.name,
            seed=self.seed or None,
            recipe=self.recipe,
        )
