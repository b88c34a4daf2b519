"""`bench line-masks`: RARA's Table I and Figure 6, beside a colour threshold and our default."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from matplotlib.figure import Figure

from sim2real_agents import load_segmenter
from sim2real_agents.evaluation.masks import iou, read_line_label
from sim2real_agents.jobs.workers import Workers
from sim2real_agents.training.fit import mixed_precision, tensor
from sim2real_agents.training.job import Job
from sim2real_agents.training.learners.cue import CueLearner
from sim2real_agents.training.learners.recipes import RARA
from sim2real_agents.training.networks import as_planes
from sim2real_envs.errors import UsageError
from sim2real_envs.files import find_pictures, pictures_by_name, read_picture

from .common.models import cue_learner
from .common.rara_rows import BASELINE, BEST, DEEP, rara_job, rara_switches, trained
from .common.report import Results, Table

Labelled = tuple[np.ndarray, np.ndarray]
Chances = Callable[[np.ndarray], np.ndarray]

_PAPER_IOUS = [
    (34.38, 34.95), (34.18, 45.74), (33.99, 36.75), (34.20, 38.44), (34.20, 53.53),
    (34.11, 23.63), (34.46, 33.52), (89.83, 39.62), (87.66, 53.69),
]  # fmt: skip
_THRESHOLDS = np.linspace(0.1, 0.9, 9).round(1).tolist()
_VALIDATION_FRAMES = 100
_SHIPPED = "Ours, shipped"


def measure(
    out: Path, workers: Workers, photos: Path, backgrounds: Path, budget: str = "cpu"
) -> Results:
    real = _read_photos(photos)
    for kind in ("photos", "textures"):
        find_pictures(backgrounds / kind)  # refuse now, and not after the first row has trained
    rows, curves = [], {}

    def score(
        name: str, chances: Chances, validation: Labelled, paper: tuple[Any, Any] = (None, None)
    ) -> None:
        on_frames, on_photos = _ious(chances(validation[0]), validation[1], 0.5), chances(real[0])
        ious = _ious(on_photos, real[1], 0.5)
        curves[name] = [
            float(_ious(on_photos, real[1], threshold).mean()) for threshold in _THRESHOLDS
        ]
        rows.append(
            {
                "model": name,
                "validation_iou": float(on_frames.mean()),
                "paper's_validation": paper[0],
                "photo_iou": float(ious.mean()),
                "photo_sd": float(ious.std()),
                "paper's_photos": paper[1],
            }
        )

    jobs = {name: rara_job(each, budget) for name, each in rara_switches(backgrounds).items()}
    recipe = replace(RARA, **jobs[BEST].changes)
    same_budget = {key: vars(recipe)[key] for key in ("mask_steps", "mask_batch", "crop_px")}
    ours = Job("line", changes=same_budget)
    folders = trained(jobs | {"Ours": ours}, out, workers, head=False)
    for (name, job), paper in zip(jobs.items(), _PAPER_IOUS, strict=True):
        with cue_learner(job, folders[name]) as learner:
            frames = learner.frames.validation(_VALIDATION_FRAMES)
            validation = frames.observations, frames.masks > 0
            score(name, _chances_of(learner), validation, paper)

    shipped = load_segmenter("line")
    score("Colour threshold", _colour_threshold, validation)
    with cue_learner(ours, folders["Ours"]) as learner:
        score("Ours, same budget", _chances_of(learner), validation)
    score(
        _SHIPPED,
        lambda pictures: torch.from_numpy(shipped.outputs(pictures)[:, 0]).sigmoid().numpy(),
        validation,
    )

    shown = {name: curves[name] for name in (BASELINE, DEEP, BEST, _SHIPPED)}
    crops = f"{recipe.crop_px}-pixel crops" if recipe.crop_px else "whole frames"
    tables = [
        Table(
            "Masks (the paper's Table I)",
            rows,
            "IoU in percent at 200×200 and threshold 0.5, averaged over pictures. Each row but "
            f"the shipped one trains for {recipe.mask_steps} steps of {recipe.mask_batch} "
            f"{crops}, with one seed; the paper trains for about 25,000 steps of whole frames. "
            f"Our {len(real[0])} photos are not the paper's six, so compare the order of the rows "
            "and not their values. Validation frames come from held-out flights, with each row's "
            "own augmentation; the last three rows take the best paper model's.",
        ),
        Table(
            "Photo IoU against the threshold (the paper's Figure 6)",
            [
                {"model": name} | dict(zip(map(str, _THRESHOLDS), curve, strict=True))
                for name, curve in shown.items()
            ],
            "The paper's baseline peaks at about 60 at 0.3, and its deeply supervised models at "
            "about 70.",
        ),
    ]
    return Results(tables, _plot(shown, curves["Colour threshold"][0]))


def _read_photos(folder: Path) -> Labelled:
    pictures, labels = pictures_by_name(folder / "images"), pictures_by_name(folder / "masks")
    if missing := sorted(pictures.keys() - labels.keys()):
        raise UsageError(f"{folder / 'masks'} has no mask for {missing[0]}")
    shrink = partial(cv2.resize, dsize=(200, 200), interpolation=cv2.INTER_AREA)
    masks = [shrink(read_line_label(labels[name]) * np.uint8(255)) > 127 for name in pictures]
    return np.stack([shrink(read_picture(path)) for path in pictures.values()]), np.stack(masks)


def _chances_of(learner: CueLearner) -> Chances:
    learner.learn_masks()  # which only loads the last checkpoint
    return partial(_network_chances, learner.model.network)


def _network_chances(network: Any, pictures: np.ndarray) -> np.ndarray:
    with torch.no_grad(), mixed_precision():
        logits = [network(as_planes(part))[0][-1][:, 0] for part in tensor(pictures).split(8)]
    return torch.cat(logits).float().sigmoid().cpu().numpy()


def _colour_threshold(pictures: np.ndarray) -> np.ndarray:
    hsv = (cv2.cvtColor(picture, cv2.COLOR_RGB2HSV) for picture in pictures)
    return np.stack([cv2.inRange(each, (100, 90, 50), (116, 255, 255)) / 255 for each in hsv])


def _ious(chances: np.ndarray, true: np.ndarray, threshold: float) -> np.ndarray:
    return 100 * np.array(
        [iou(chance > threshold, mask) for chance, mask in zip(chances, true, strict=True)]
    )


def _plot(curves: dict[str, list[float]], colour_iou: float) -> Figure:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(_THRESHOLDS, curve, marker="o", label=name)
    axes.axhline(colour_iou, color="grey", linestyle="--", label="Colour threshold")
    axes.set(
        xlabel="Threshold on the line's probability", ylabel="IoU on real photos (%)", ylim=(0, 100)
    )
    figure.legend(loc="outside upper center", ncols=3)
    return figure
