"""Labelled streets to learn from: our campus, or a GTA5 or Cityscapes folder."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from sim2real_envs.campus.sampler import ViewSampler
from sim2real_envs.campus.scenery import surfaces as s
from sim2real_envs.engine.render.camera import resized
from sim2real_envs.errors import UsageError
from sim2real_envs.files import find_pictures, read_picture

from ..evaluation.masks import IGNORED
from ..training.augment import Rng, photograph
from .weather import weathered

Labelled = tuple[np.ndarray, np.ndarray]
"""An RGB picture and its class ids."""
Source = Callable[[Rng], Labelled]

_CITYSCAPES_IDS = {
    s.SKY: [23], s.ROAD: [7], s.BUILDING: [11], s.BIKE: [32, 33], s.CAR: [26, 27, 28],
    s.TERRAIN: [22], s.VEGETATION: [21], s.SIDEWALK: [8], s.PERSON: [24],
}  # fmt: skip
_CITYSCAPES_RIDER = 25
_PLAIN_SHARE = 0.1  # as the env shows it, where the policy is rehearsed


class CampusSource:
    """A new street at each call."""

    def __init__(self, size: tuple[int, int], riders: int) -> None:
        self._size, self._sampler = size, ViewSampler((size[0] * 5 // 4, size[1] * 5 // 4), riders)

    def __call__(self, rng: Rng) -> Labelled:
        view = self._sampler.sample(rng)
        picture, labels = view[:2] if rng.random() < _PLAIN_SHARE else weathered(view, rng)
        return photograph(resized(picture, self._size), rng), resized(labels, self._size)


class FolderSource:
    """GTA5's `images/` and `labels/`, or Cityscapes' `leftImg8bit/` and `gtFine/`."""

    def __init__(self, folder: Path, size: tuple[int, int], riders: int) -> None:
        self._size, self._pairs = size, _pairs(folder)
        self._classes = np.full(256, IGNORED, np.uint8)
        self._classes[_CITYSCAPES_RIDER] = riders
        for ours, theirs in _CITYSCAPES_IDS.items():
            self._classes[theirs] = ours
        if (self(np.random.default_rng(0))[1] == IGNORED).all():
            raise UsageError(f"the labels in {folder} do not hold Cityscapes' label ids")

    def __call__(self, rng: Rng) -> Labelled:
        picture_path, label_path = self._pairs[rng.integers(len(self._pairs))]
        ids = read_picture(label_path, None)
        if ids.ndim != 2 or ids.dtype != np.uint8:
            raise UsageError(f"{label_path} must hold one byte of label id for each pixel")
        picture = photograph(resized(read_picture(picture_path), self._size), rng)
        return picture, self._classes[resized(ids, self._size)]


def _pairs(folder: Path) -> list[tuple[Path, Path]]:
    if (folder / "leftImg8bit").is_dir():
        pictures, labels = folder / "leftImg8bit" / "train", folder / "gtFine" / "train"
    elif (folder / "images").is_dir():
        pictures, labels = folder / "images", folder / "labels"
    else:
        raise UsageError(
            f"{folder} has neither GTA5's images/ and labels/, nor Cityscapes' leftImg8bit/ and "
            "gtFine/"
        )
    pairs = []
    for picture in find_pictures(pictures):
        name = picture.stem.replace("_leftImg8bit", "_gtFine_labelIds") + ".png"
        label = labels / picture.relative_to(pictures).with_name(name)
        if not label.is_file():
            raise UsageError(f"{picture} has no label {label}")
        pairs.append((picture, label))
    return pairs
