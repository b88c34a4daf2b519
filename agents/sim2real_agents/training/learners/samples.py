"""Batches of pictures and masks for the first phase of training."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from .. import augment
from ..augment import Rng
from ..fit import training_seed
from .recipes import CueRecipe
from .rollouts import Rollouts

Frame = tuple[np.ndarray, np.ndarray]
"""An RGB picture, and its `uint8` mask of 0 and 1."""

_TRIPLET_GAP_FRAMES = 10


def fresh_frames(envs: Any, rng: Rng) -> Iterator[Frame]:
    """Every frame from a new world."""
    envs.reset(seed=training_seed(rng))
    while True:
        yield from zip(envs.reset()[0], envs.unwrapped.draw("labels"), strict=True)


def shuffled_frames(rollouts: Rollouts, rng: Rng) -> Iterator[Frame]:
    """Each frame once an epoch. Neighbours in the stream lie far apart in the data set."""
    last = -_TRIPLET_GAP_FRAMES
    while True:
        for index in rng.permutation(len(rollouts.masks)):
            if abs(index - last) >= _TRIPLET_GAP_FRAMES:
                last = index
                yield rollouts.observations[index], rollouts.masks[index]


class Sampler:
    """Applies a recipe's switches to frames that are `zoom` times the policy's size."""

    def __init__(
        self, recipe: CueRecipe, backgrounds: Sequence[np.ndarray], rng: Rng, zoom: int = 1
    ) -> None:
        self._recipe, self._backgrounds, self._rng, self._zoom = recipe, backgrounds, rng, zoom
        switches = recipe.foreground_brightness, recipe.foreground_hue, recipe.foreground_blur
        changes = augment.brighten, augment.shift_hue, augment.blur
        self._changes: list[Callable[[np.ndarray, Rng], np.ndarray]] = [
            change for change, on in zip(changes, switches, strict=True) if on
        ]

    def batch(self, frames: Iterator[Frame]) -> tuple[np.ndarray, np.ndarray]:
        """Pictures and the line's coverage. With a triplet loss: anchors, positives, negatives."""
        rows = []
        for _ in range(self._recipe.mask_batch):
            anchor, background = self._cut(next(frames)), self.background()
            if self._recipe.photographic and self._rng.random() < 0.3:
                anchor = _overlay(self._cut(next(frames)), anchor)
            scenes = [(anchor, background)]
            if self._recipe.triplet_weight:
                scenes += [(anchor, self.background()), (self._cut(next(frames)), background)]
            rows.append([(self.dress(*frame, behind), frame[1]) for frame, behind in scenes])
        pictures, coverage = zip(
            *(sample for role in zip(*rows, strict=True) for sample in role), strict=True
        )
        return np.stack(pictures), np.stack(coverage)

    def background(self) -> np.ndarray | None:
        if not self._backgrounds:
            return None
        picture = self._backgrounds[int(self._rng.integers(len(self._backgrounds)))]
        return (
            augment.brighten(picture, self._rng) if self._recipe.foreground_brightness else picture
        )

    def dress(
        self, picture: np.ndarray, coverage: np.ndarray, background: np.ndarray | None
    ) -> np.ndarray:
        rng = self._rng
        for change in self._changes:
            picture = change(picture, rng)
        if background is not None:
            behind = cv2.resize(background, picture.shape[1::-1], interpolation=cv2.INTER_AREA)
            picture = augment.paste(picture, behind, coverage)
        if self._recipe.photographic and rng.random() < 0.85:
            if rng.random() < 0.6:
                picture = augment.cast_shadow(picture, coverage, rng)
            picture = augment.photograph(picture, rng)
        return picture

    def _cut(self, frame: Frame) -> Frame:
        """A crop at the policy's scale, most often on the line. Its mask becomes a coverage."""
        (picture, mask), rng, recipe = frame, self._rng, self._recipe
        whole = np.array(mask.shape)
        size = np.minimum(recipe.crop_px or whole, whole // self._zoom)
        window = size * self._zoom
        spots = cv2.findNonZero(mask[::4, ::4])
        centre = rng.random(2) * whole
        # Two crops with no line would make an anchor and its negative the same picture.
        if spots is not None and (rng.random() < 0.85 or recipe.triplet_weight):
            centre = (
                4 * spots.reshape(-1, 2)[rng.integers(len(spots)), ::-1]
                + rng.uniform(-0.4, 0.4, 2) * window
            )
        top, left = np.clip(centre - window / 2, 0, whole - window).astype(int)
        picture, mask = (a[top : top + window[0], left : left + window[1]] for a in (picture, mask))
        # Averaging softens edges as a lens does. Picking keeps the simulator's own hard ones.
        shrinking = cv2.INTER_AREA if rng.random() < 0.75 else cv2.INTER_NEAREST
        cut = [
            cv2.resize(a, size[::-1], interpolation=shrinking)
            for a in (picture, mask.astype(np.float32))
        ]
        if recipe.photographic:
            if size[0] == size[1] and rng.random() < 0.5:
                cut = [cv2.transpose(a) for a in cut]
            flip = int(rng.integers(-1, 3))
            cut = [cv2.flip(a, flip) if flip < 2 else a for a in cut]
        return cut[0], cut[1]


def _overlay(top: Frame, bottom: Frame) -> Frame:
    """Lay one frame's line across another's."""
    return augment.paste(top[0], bottom[0], top[1]), top[1] + bottom[1] * (1 - top[1])
