"""The student: a MobileNet that learns the teacher's labels for the footage, and the source's."""

from collections import deque
from collections.abc import Iterator

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from sim2real_envs.campus import surfaces as s
from sim2real_envs.engine.camera import resized

from ..masks import IGNORED
from ..onnx_model import OnnxModel
from ..training.augment import Rng
from ..training.export import to_onnx
from ..training.fit import DEVICE, fit, mixed_precision, tensor
from ..training.networks import convolution
from ..training.run import Run
from .backbones import Normalised, pretrained
from .mixing import half_of_the_classes, relit
from .recipe import PICTURE_SIZE, STUDENT_SIZE, AdaptRecipe
from .sources import Labelled, Source

_CROP = (192, 256)
_RARE = (s.PERSON, s.PERSON, s.BIKE, s.CAR)
_SOURCE_SHARE, _KEPT_SOURCES = 0.25, 200


class Student(nn.Module):
    """Class logits, at a quarter of the picture's size."""

    def __init__(self, backbone: str) -> None:
        super().__init__()
        self.backbone = pretrained(backbone, features_only=True, out_indices=(1, 2, 3, 4))
        self.normalised = Normalised(self.backbone)
        widths = 32, 64, 64, 64
        levels = zip(self.backbone.feature_info.channels(), widths, strict=True)
        self.sides = nn.ModuleList(convolution(given, width, kernel=1) for given, width in levels)
        self.ups = nn.ModuleList([convolution(32, 24), convolution(64, 32), convolution(64, 64)])
        self.out = nn.Conv2d(24, len(s.CLASSES), 1)

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        levels = self.backbone(self.normalised(pictures))
        *skips, features = (side(level) for side, level in zip(self.sides, levels, strict=True))
        for up, skip in zip(self.ups[::-1], skips[::-1], strict=True):  # type: ignore[call-overload]
            features = up(skip + functional.interpolate(features, skip.shape[2:], mode="bilinear"))
        return self.out(features)


def distil(
    student: Student, source: Source, taught: list[Labelled], recipe: AdaptRecipe, run: Run
) -> OnnxModel:
    """With nothing `taught`, it learns from the source alone."""

    def losses(rng: Rng) -> Iterator[torch.Tensor]:
        for pictures, labels in _batches(source, taught, recipe, rng):
            with mixed_precision():
                logits = student(tensor(pictures))
            yield _error(logits.float(), tensor(labels).long())

    paces = {student.backbone: recipe.backbone_pace}
    fit(run, "student", student, losses, recipe.steps, recipe.learning_rate, 0.05, paces=paces)
    rng = np.random.default_rng(0)
    samples = np.array([resized(source(rng)[0], STUDENT_SIZE) for _ in range(3)])
    return to_onnx(student, samples, "segmenter")


def _error(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, and Dice's loss, to which a rare class matters as much as a common one."""
    shares = torch.eye(256, len(s.CLASSES), device=DEVICE)[labels].permute(0, 3, 1, 2)
    wanted, logs = functional.avg_pool2d(shares, 2), logits.log_softmax(1)
    chances, axes = logs.exp() * wanted.sum(1, True), (0, 2, 3)
    dice = (2 * (chances * wanted).sum(axes) + 50) / ((chances + wanted).sum(axes) + 50)
    return -(logs * wanted).sum(1).mean() + 0.5 * (1 - dice.mean())


def _batches(
    source: Source, taught: list[Labelled], recipe: AdaptRecipe, rng: Rng
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Crops, and their labels at half their size. Each source picture serves a few times."""
    sources = deque((source(rng) for _ in range(recipe.batch)), _KEPT_SOURCES)

    def crop(is_real: bool) -> Labelled:
        pool = taught if is_real else sources
        return _cropped(*pool[rng.integers(len(pool))], recipe.rare_classes, rng)

    def sample(is_real: bool) -> Labelled:
        (picture, labels), chance = crop(is_real), rng.random()
        if chance < 0.4:
            over, over_labels = crop(is_real and chance < 0.2)
            is_rare = np.isin(over_labels, _RARE)
            where = is_rare if rng.random() < 0.6 else half_of_the_classes(over_labels, rng)
            cv2.copyTo(over, where.view(np.uint8), picture)
            np.copyto(labels, over_labels, where=where)
        return relit(picture, rng), resized(labels, (_CROP[0] // 2, _CROP[1] // 2))

    while True:
        sources.extend(source(rng) for _ in range(1 if taught else 1 + recipe.batch // 8))
        are_real = np.arange(recipe.batch) >= recipe.batch * (_SOURCE_SHARE if taught else 1)
        pictures, labels = zip(*map(sample, are_real), strict=True)
        yield np.array(pictures), np.array(labels)


def _cropped(picture: np.ndarray, labels: np.ndarray, seeks_rare: bool, rng: Rng) -> Labelled:
    zooms = (
        STUDENT_SIZE[0]
        / PICTURE_SIZE[0]
        * np.exp(rng.uniform(-0.35, 0.45) + rng.normal(0, 0.08, 2))
    )
    halves = np.minimum(np.divide(_CROP, 2 * zooms), np.divide(PICTURE_SIZE, 2))
    centre = rng.uniform(0, PICTURE_SIZE)
    if seeks_rare and rng.random() < 0.5:
        places = 4 * np.argwhere(labels[::4, ::4] == rng.choice(_RARE))
        centre = rng.choice(places) + rng.uniform(-0.7, 0.7, 2) * halves if len(places) else centre
    (y, x), (tall, wide) = centre.clip(halves, PICTURE_SIZE - halves), zooms
    wide *= rng.choice([-1, 1])
    warp = np.array([[wide, 0, _CROP[1] / 2 - wide * x], [0, tall, _CROP[0] / 2 - tall * y]])
    return (
        cv2.warpAffine(picture, warp, _CROP[::-1], borderMode=cv2.BORDER_REPLICATE),
        cv2.warpAffine(labels, warp, _CROP[::-1], flags=cv2.INTER_NEAREST, borderValue=IGNORED),
    )
