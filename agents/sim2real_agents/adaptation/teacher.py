"""The teacher: a small head on frozen features, which learns from the source and from itself."""

import copy
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from sim2real_envs.campus.scenery.surfaces import CLASSES

from ..jobs.progress import progress_bar
from ..training.augment import Rng
from ..training.fit import (
    DEVICE,
    fastest_dtype,
    fit,
    mixed_precision,
    require_memory,
    run_generator,
)
from ..training.networks import as_planes
from ..training.run import Run
from .backbones import Features
from .colour import gray_world, quantized
from .mixing import half_of_the_classes, relit
from .recipe import AdaptRecipe
from .sources import Source

_CELLS = 4  # that the head labels along each side of a patch
_HIDDEN, _BATCH, _DROPOUT = 48, 8, 0.2
_LEARNING_RATE, _WEIGHT_DECAY = 5e-3, 2.0  # so much decay keeps it from fitting the source's look
_EMA_RATE, _TARGET_WEIGHT, _EDGE_WEIGHT, _RARITY_POWER = 0.98, 0.5, 0.5, 0.7
_COMMON_SHARE = 0.04

View = dict[str, torch.Tensor]
"""What is kept of one picture, or stacked for several."""


class _Head(nn.Module):
    """Class logits, then one for edges."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.steps = nn.Buffer(torch.zeros((), dtype=torch.long))  # so that a checkpoint has it
        self.narrow = nn.Conv2d(channels, _HIDDEN, 1)
        outputs = (len(CLASSES) + 1) * _CELLS**2
        self.out = nn.Conv2d(_HIDDEN, outputs, 3, padding=1, padding_mode="replicate")

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        planes = features.to(DEVICE, fastest_dtype()).permute(0, 3, 1, 2)
        with mixed_precision():
            logits = self.out(self.narrow(functional.dropout2d(planes, _DROPOUT, self.training)))
        return functional.pixel_shuffle(logits.float(), _CELLS)


class Teacher:
    """Called on pictures, it gives class ids, as a segmenter does."""

    def __init__(self, features: Features, recipe: AdaptRecipe) -> None:
        self._features, self._recipe = features, recipe
        self._cells: Any = tuple(_CELLS * side for side in self._patches(1))

    def learn(self, source: Source, footage: list[np.ndarray], run: Run) -> None:
        torch.manual_seed(run.settings["seed"])
        self._head = _Head(self._features.channels)
        self._mean = copy.deepcopy(self._head).requires_grad_(False)
        heads, steps = nn.ModuleList([self._head, self._mean]), self._recipe.teacher_steps

        def losses(rng: Rng) -> Iterator[torch.Tensor]:
            sources, targets = self._views(source, footage, run)
            return self._losses(sources, targets, rng)

        fit(run, "teacher", heads, losses, steps, _LEARNING_RATE, _WEIGHT_DECAY)

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        return np.stack([self.chances(each).argmax(axis=0) for each in pictures]).astype(np.uint8)

    @torch.no_grad()
    def chances(self, picture: np.ndarray) -> np.ndarray:
        """Classes × height × width."""
        total = 0
        for index, scale in enumerate(self._recipe.scales):
            sense = (-1) ** index
            logits = self._mean(self._look(picture[:, ::sense], scale)[None])[:, :-1]
            enlarged = functional.interpolate(logits, picture.shape[:2], mode="bilinear")
            total += enlarged[0].softmax(0).cpu().numpy()[..., ::sense]
        chances = np.divide(total, len(self._recipe.scales), dtype=np.float32)
        return _snapped(chances, picture) if self._recipe.snap else chances

    def _patches(self, scale: float) -> tuple[int, int]:
        rows = round(self._recipe.teacher_rows * scale)
        return rows, rows * 3 // 2

    def _look(self, picture: np.ndarray, scale: float = 1) -> torch.Tensor:
        picture = gray_world(picture) if self._recipe.gray_world else picture
        picture = quantized(picture) if self._recipe.quantize else picture
        # In upright strips, because attention costs the square of the patches that it sees.
        (rows, columns), count = self._patches(scale), max(1, round(scale**2))
        strips = np.array_split(picture, count, axis=1)
        return torch.cat([self._features(s, (rows, round(columns / count))) for s in strips], 1)

    def _views(self, source: Source, footage: list[np.ndarray], run: Run) -> list[list[View]]:
        """Features cost far more than the head, so each picture's are computed once."""
        recipe = self._recipe
        targets = recipe.target_views * (recipe.self_training or recipe.consistency)
        looks = recipe.source_views + targets * (1 + recipe.self_training + recipe.consistency)
        look_bytes = 2 * self._features.channels * int(np.prod(self._patches(1)))
        require_memory("the teacher's features", looks * look_bytes, "source_views")
        views: list[View] = []
        with progress_bar("features", recipe.source_views + targets) as show:
            for index in range(recipe.source_views + targets):
                rng = run_generator(run, "view", index)
                picture, labels = source(rng)
                if index < recipe.source_views:
                    views.append(self._plain(picture) | {"labels": self._shares(labels)})
                else:
                    real = footage[rng.integers(len(footage))]
                    views.append(self._target(real, picture, labels, rng))
                show(len(views))
        return [views[: recipe.source_views], views[recipe.source_views :]]

    def _plain(self, picture: np.ndarray) -> View:
        view = {"features": self._look(picture)}
        if self._recipe.edges:
            view["edges"] = self._pooled(cv2.Canny(picture, 100, 200)[..., None])
        return view

    def _target(self, real: np.ndarray, picture: np.ndarray, labels: np.ndarray, rng: Rng) -> View:
        view, is_pasted = self._plain(real), half_of_the_classes(labels, rng)
        if self._recipe.self_training:
            view["mixed"] = self._look(np.where(is_pasted[..., None], picture, real))
            view["pasted"] = self._shares(np.where(is_pasted, labels, len(CLASSES)))
        if self._recipe.consistency:
            strong, view["warp"] = _strongly_changed(real, rng)
            view["strong"] = self._look(strong)
        return view

    def _shares(self, labels: np.ndarray) -> torch.Tensor:
        """Of each class, in each cell."""
        return self._pooled(np.eye(256, len(CLASSES), dtype=np.uint8)[labels[::2, ::2]] * 255)

    def _pooled(self, planes: np.ndarray) -> torch.Tensor:
        return functional.adaptive_avg_pool2d(
            as_planes(torch.from_numpy(planes)[None]), self._cells
        )[0]

    def _losses(self, sources: list[View], targets: list[View], rng: Rng) -> Iterator[torch.Tensor]:
        shares = torch.stack([view["labels"].mean((1, 2)) for view in sources]).mean(0) + 1e-4
        weights = (shares / _COMMON_SHARE).clamp(max=1) ** -_RARITY_POWER
        weights = weights[:, None, None].to(DEVICE)

        self._mean.eval()
        while True:
            batch, step = _some(sources, rng), int(self._head.steps.add_(1))
            logits = self._head(batch["features"])
            loss = _error(logits, weights * batch["labels"])
            if self._recipe.edges:
                loss = loss + self._edge_error(logits, batch)
            if targets and step > self._recipe.teacher_steps / 4:  # its first labels are noise
                loss = loss + _TARGET_WEIGHT * self._target_error(_some(targets, rng), weights)
            yield loss
            for mean, latest in zip(self._mean.parameters(), self._head.parameters(), strict=True):
                mean.lerp_(latest.detach(), max(1 - _EMA_RATE, 1 / step))

    def _target_error(self, batch: View, weights: torch.Tensor) -> Any:
        """Only true labels favour rare classes. In its own, the favour would feed on itself."""
        chances, loss = self._mean(batch["features"])[:, :-1].softmax(1), torch.zeros(())
        if self._recipe.self_training:
            guessed = (chances == chances.amax(1, True)) * (1 - batch["pasted"].sum(1, True))
            loss = loss + _error(self._head(batch["mixed"]), weights * batch["pasted"] + guessed)
        if self._recipe.consistency:
            loss = loss + _error(self._head(batch["strong"]), _warped(chances, batch["warp"]))
        if self._recipe.edges:
            loss = loss + self._edge_error(self._head(batch["features"]), batch)
        return loss

    def _edge_error(self, logits: torch.Tensor, batch: View) -> torch.Tensor:
        error = functional.binary_cross_entropy_with_logits(logits[:, -1:], batch["edges"])
        return _EDGE_WEIGHT * error


def _error(logits: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    return -(logits[:, :-1].log_softmax(1) * wanted).sum(1).mean()


def _some(views: list[View], rng: Rng) -> View:
    chosen = [views[index] for index in rng.integers(len(views), size=_BATCH)]
    return {key: torch.stack([view[key] for view in chosen]).to(DEVICE) for key in chosen[0]}


def _warped(planes: torch.Tensor, warps: torch.Tensor) -> torch.Tensor:
    grid = functional.affine_grid(warps, list(planes.shape), align_corners=False)
    return functional.grid_sample(planes, grid, align_corners=False)


def _strongly_changed(picture: np.ndarray, rng: Rng) -> tuple[np.ndarray, torch.Tensor]:
    """Mirrored, turned, zoomed, relit and with a grey square. Also gives the warp."""
    turn = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 5), rng.uniform(0.65, 1))
    warp = torch.tensor(turn * (rng.choice([-1, 1]), 1, 0), dtype=torch.float32)
    planes = _warped(as_planes(torch.from_numpy(picture)[None]), warp[None])
    changed = relit((255 * planes[0]).permute(1, 2, 0).byte().contiguous().numpy(), rng)
    side = len(picture) // 3
    top, left = rng.integers(np.subtract(picture.shape[:2], side))
    changed[top : top + side, left : left + side] = 127
    return changed, warp


def _snapped(chances: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """He's guided filter: near each pixel, a chance becomes a linear function of the brightness."""

    def mean(plane: np.ndarray) -> np.ndarray:
        return cv2.blur(plane, (len(picture) // 30,) * 2)

    guide = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) / np.float32(255)
    local = mean(guide)
    variance, snapped = mean(guide * guide) - local**2 + 3e-4, []
    for chance in chances:
        usual = mean(chance)
        slope = (mean(chance * guide) - local * usual) / variance
        snapped.append(mean(slope) * guide + mean(usual - slope * local))
    return np.array(snapped)
