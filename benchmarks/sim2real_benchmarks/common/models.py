"""Trains the policies that a benchmark compares, and scores their masks on photos."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from sim2real_agents.evaluation.masks import segment_files
from sim2real_agents.policies.onnx_model import Segmenter
from sim2real_agents.training.data import PlannedData
from sim2real_agents.training.job import Job
from sim2real_agents.training.learners.cue import CueLearner
from sim2real_agents.training.learners.recipes import CueRecipe
from sim2real_agents.training.run import has_begun
from sim2real_agents.training.train import learn, open_run
from sim2real_bridges.recordings.inputs import named_pictures


def learn_in(job: Job, folder: Path) -> None:
    """Leave the job's `bundle/` in a new folder, with no evaluation.

    Its log starts with a success rate of 0 and ends with `finished`, which together time it.
    """
    with open_run(job, folder) as (plan, run):
        run.log("rollout/success_rate", 0, 0)
        learn(plan, run)
        run.log("finished", 1, 0)


@contextmanager
def cue_learner(job: Job, folder: Path) -> Iterator[CueLearner]:
    """The job's learner, to run phase by phase. It takes up any checkpoints in the folder."""
    with open_run(job, folder, has_begun(folder)) as (plan, run), PlannedData(plan) as data:
        yield CueLearner(cast(CueRecipe, plan.recipe), data, run)


def photo_iou(segmenter: Segmenter, photos: Path) -> float:
    """In percent, on a folder with `images/` and `masks/` of lines."""
    pictures = named_pictures(photos / "images")
    return 100 * segment_files(segmenter, pictures, None, photos / "masks")["mean_iou"]
