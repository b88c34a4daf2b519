"""`bench campus-segmentation`: what each of the paper's techniques adds, and the students."""

import hashlib
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sim2real_agents import load_segmenter
from sim2real_agents.adaptation.adapt import open_source, sample_footage
from sim2real_agents.adaptation.backbones import Features
from sim2real_agents.adaptation.recipe import PICTURE_SIZE, AdaptRecipe
from sim2real_agents.adaptation.teacher import Teacher
from sim2real_agents.evaluation.masks import StreetScore, with_labels
from sim2real_agents.jobs.workers import Workers
from sim2real_agents.training.run import Run
from sim2real_bridges.recordings.inputs import named_pictures
from sim2real_envs.engine.render.camera import resized
from sim2real_wrappers.stages.stage import Model

from .common.report import Results, Table, bars


class _Budget(NamedTuple):
    sizes: dict[str, int]
    seeds: int
    stride: int  # through the labelled pictures


_BUDGETS = {
    "smoke": _Budget(
        {"teacher_rows": 4, "source_views": 2, "target_views": 2, "teacher_steps": 2}, 1, 50
    ),
    "cpu": _Budget(
        {"teacher_rows": 18, "source_views": 80, "target_views": 40, "teacher_steps": 200}, 3, 4
    ),
    "paper": _Budget({}, 3, 1),
}
_SWITCHES = "self_training", "consistency", "edges", "quantize", "gray_world", "snap"
_TECHNIQUES = dict.fromkeys(_SWITCHES[:5], True)
_BASE = {"self_training": True}
# The paper's mIoU is from GTA5 to Cityscapes, where DACS is the base and CorDA has the edges.
_ROWS: list[tuple[str, dict[str, Any], str]] = [
    ("source only", {}, ""),
    ("self-training with class mixing: the base", _BASE, "52.1"),
    ("base and consistency", _BASE | {"consistency": True}, "55.8"),
    ("base and edges", _BASE | {"edges": True}, "56.5, from 56.6"),
    ("base and quantisation", _BASE | {"quantize": True}, "52.8"),
    ("base and gray world", _BASE | {"gray_world": True}, "53.1"),
    ("base and all four", _TECHNIQUES, ""),
    ("base and a second scale", _BASE | {"scales": AdaptRecipe.scales}, ""),
    ("base and snapping", _BASE | {"snap": True}, ""),
]


class _Remembered(Features):
    """Rows of one seed look at many of the same pictures."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.seen: dict[Any, Any] = {}

    def __call__(self, picture: np.ndarray, patches: tuple[int, int]) -> Any:
        key = hashlib.sha256(picture.tobytes()).digest(), patches
        if key not in self.seen:
            self.seen[key] = super().__call__(picture, patches)
        return self.seen[key]


def measure(
    workers: Workers, footage: Path, photos: Path, policy: str | None = None, budget: str = "cpu"
) -> Results:
    sizes, seeds, stride = _BUDGETS[budget]
    labelled = list(with_labels(named_pictures(photos / "images"), photos / "masks"))
    students = [("student, source only, as shipped", "campus", "29.9")]
    students += [("student, adapted", policy, "65.4")] if policy else []
    rows = [_student(title, name, paper, labelled) for title, name, paper in students]
    notes = "All labelled pictures. The paper's are on its own campus. Time is one core's."
    jobs = [(footage, labelled[::stride], sizes, seed) for seed in range(seeds)]
    scores = list(zip(*workers.map("seeds", _teachers, jobs), strict=True))
    means = 100 * np.array([[score["mean_iou"] for score in row] for row in scores])
    return Results(
        [
            _techniques(scores, means, len(labelled[::stride]), sizes),
            Table("Students", rows, notes),
        ],
        bars(
            {row[0]: each for row, each in zip(_ROWS, means, strict=True)}, "mIoU, over the seeds"
        ),
    )


def _teachers(
    footage: Path, labelled: list[Any], sizes: dict[str, Any], seed: int
) -> list[dict[str, Any]]:
    """One seed's score for each row."""
    off: dict[str, Any] = dict.fromkeys(_SWITCHES, False)
    plain, scores = AdaptRecipe(scales=(1.0,), **sizes, **off), []
    features, source = _Remembered(plain.teacher), open_source(None, plain)
    pictures = sample_footage(named_pictures(footage), plain.pictures, np.random.default_rng(0))
    for _, changes, _ in _ROWS:
        teacher = Teacher(features, replace(plain, **changes))
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(Run(Path(folder), {"seed": seed})) as run,
        ):
            teacher.learn(source, pictures, run)
        scores.append(StreetScore.of(_at_own_size(teacher), labelled))
    return scores


def _techniques(scores: list[Any], means: np.ndarray, pictures: int, sizes: Any) -> Table:
    rows = [
        {"teacher": name, "mIoU": mean.mean(), "spread": float(np.ptp(mean))}
        | {"against_the_base": f"{gain.min():+.1f} to {gain.max():+.1f}", "paper's": paper}
        | _by_class(row)
        for (name, _, paper), row, mean, gain in zip(
            _ROWS, scores, means, means - means[1], strict=True
        )
    ]
    notes = (
        f"Means of {means.shape[1]} seeds on {pictures} labelled pictures, with "
        f"{', '.join(f'`{k}={v}`' for k, v in sizes.items()) or 'the default sizes'}. The spread "
        "is the best seed's less the worst's, and the gains are each seed's own. The paper's are "
        "from GTA5 to Cityscapes."
    )
    return Table("Techniques", rows, notes)


def _at_own_size(teacher: Model) -> Model:
    return lambda batch: resized(
        teacher(resized(batch[0], PICTURE_SIZE)[None])[0], batch.shape[1:3]
    )[None]


def _student(title: str, name: str, paper: str, labelled: list[Any]) -> dict[str, Any]:
    segmenter, times_s = load_segmenter(name), []
    for picture, _ in labelled:
        started_s = time.thread_time()
        segmenter(picture[None])
        times_s.append(time.thread_time() - started_s)
    score = StreetScore.of(segmenter, labelled)
    row = {"model": title, "mIoU": 100 * score["mean_iou"], "paper's": paper}
    return row | {"ms_a_frame": 1e3 * float(np.median(times_s))} | _by_class([score])


def _by_class(scores: list[dict[str, Any]]) -> dict[str, float]:
    return {
        name: 100 * float(np.mean([s["iou"][name] for s in scores])) for name in scores[0]["iou"]
    }
