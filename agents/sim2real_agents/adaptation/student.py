"""The student: a MobileNet that learns the teacher's labels for the footage, and the source's."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from sim2real_envs.campus.scenery import surfaces as s
from sim2real_envs.engine.render.camera import resized

from ..policies.onnx_model import OnnxModel
from ..training.augment import Rng
from ..training.export.graphs import to_onnx
from ..training.fit import DEVICE, fit, mixed_precision, tensor
from ..training.networks import convolution
from ..training.run import Run
from .backbones import Normalised, pretrained
from .batches import batches
from .mixing import ACTORS
from .recipe import STUDENT_SIZE, AdaptRecipe
from .sources import Labelled, Source

_MEASURED_BATCHES, _LEAST_SHARE = 60, 1e-3


class Student(nn.Module):
    """Class logits, at a quarter of the picture's size."""

    def __init__(self, backbone: str) -> None:
        super().__init__()
        self.backbone = pretrained(backbone, features_only=True, out_indices=(1, 2, 3, 4))
        self.normalised = Normalised(self.backbone)
        for layer in self.backbone.modules():
            if getattr(layer, "groups", 1) > 1:  # their gradients would take half of a CPU's time
                layer.requires_grad_(False)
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
        for pictures, labels in batches(source, taught, recipe, rng):
            with mixed_precision():
                logits = student(tensor(pictures))
            yield _error(logits.float(), tensor(labels).long())

    paces = {student.backbone: recipe.backbone_pace}
    fit(run, "student", student, losses, recipe.steps, recipe.learning_rate, 0.05, paces=paces)
    rng = np.random.default_rng(0)
    if taught:
        student.out.bias.data -= tensor(_excess(source, taught, recipe, rng))  # type: ignore[union-attr]
    samples = np.array([resized(source(rng)[0], STUDENT_SIZE) for _ in range(3)])
    return to_onnx(student, samples, "segmenter")


def _excess(source: Source, taught: list[Labelled], recipe: AdaptRecipe, rng: Rng) -> np.ndarray:
    """The logit that each actor gained by being more common in the batches than in the footage.

    Half of it is kept, because a false obstacle costs less than a missed one.
    """

    def shares(pairs: Iterable[Labelled]) -> np.ndarray:
        counts = np.sum([np.bincount(labels.ravel(), minlength=256) for _, labels in pairs], 0)
        return counts[: len(s.CLASSES)] / counts.sum() + _LEAST_SHARE

    ratios = shares(islice(batches(source, taught, recipe, rng), _MEASURED_BATCHES)) / shares(
        taught
    )
    return (np.isin(range(len(ratios)), ACTORS) * np.log(ratios.clip(1, 5)) / 2).astype(np.float32)


def _error(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, and Dice's loss, to which a rare class matters as much as a common one."""
    shares = torch.eye(256, len(s.CLASSES), device=DEVICE)[labels].permute(0, 3, 1, 2)
    wanted, logs = functional.avg_pool2d(shares, 2), logits.log_softmax(1)
    chances, axes = logs.exp() * wanted.sum(1, True), (0, 2, 3)
    dice = (2 * (chances * wanted).sum(axes) + 50) / ((chances + wanted).sum(axes) + 50)
    return -(logs * wanted).sum(1).mean() + 1 - dice.mean()
