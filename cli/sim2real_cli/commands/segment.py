"""The `segment` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from sim2real_agents import load_segmenter
from sim2real_agents.evaluation.masks import outside, segment_files
from sim2real_agents.jobs.stopping import stoppable
from sim2real_agents.policies.loading import load_bundle
from sim2real_bridges.recordings.inputs import named_pictures
from sim2real_envs.registry import find_task

from ..options import Command, check_task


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
    """Whose classes the labels hold, if POLICY is an ONNX file; or your own task's .py file."""

    def run(self) -> dict[str, Any]:
        is_network = self.policy.lower().endswith(".onnx")
        given = find_task(self.task)  # which registers a user's task, if the bundle is for one
        task = given if is_network else load_bundle(self.policy).task
        check_task(self.task, task)
        with stoppable():
            return segment_files(
                load_segmenter(self.segmenter or self.policy),
                outside(self.out, self.input, named_pictures(self.input, self.topic)),
                self.out,
                self.labels,
                task,
                f"{self.input.resolve()} {self.topic or ''}".strip(),
            )
