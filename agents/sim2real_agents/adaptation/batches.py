"""The student's batches: crops of footage and source, pasted into one another and relit."""

from collections import deque
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from sim2real_envs.campus.scenery import surfaces as s
from sim2real_envs.engine.render.camera import resized

from ..evaluation.masks import IGNORED
from ..training.augment import Rng
from .mixing import ACTORS, half_of_the_classes, relit
from .recipe import PICTURE_SIZE, STUDENT_SIZE, AdaptRecipe
from .sources import Labelled, Source

_CROP = (160, 224)
_SOUGHT = (s.PERSON, s.PERSON, s.PERSON, s.BIKE, s.BIKE, s.CAR)
_SOURCE_SHARE, _KEPT_SOURCES = 0.25, 300


class _Pool:
    """Labelled pictures to crop. The oldest give way."""

    def __init__(self, labelled: Iterable[Labelled], most: int | None = None) -> None:
        self._labelled: deque[Labelled] = deque(maxlen=most)
        self._areas: deque[np.ndarray] = deque(maxlen=most)
        for each in labelled:
            self.add(each)

    def add(self, labelled: Labelled) -> None:
        self._labelled.append(labelled)
        self._areas.append(
            np.bincount(labelled[1][::4, ::4].ravel(), minlength=256)[: len(s.CLASSES)]
        )

    def crop(self, sought: int | None, rng: Rng) -> Labelled:
        """Around some of the `sought` class, if there is any."""
        chances = np.sqrt([0] if sought is None else [areas[sought] for areas in self._areas])
        if not chances.any():
            picture, labels = self._labelled[rng.integers(len(self._labelled))]
            return _cropped(picture, labels, rng.uniform(0, PICTURE_SIZE), rng)
        picture, labels = self._labelled[rng.choice(len(chances), p=chances / chances.sum())]
        place = 4 * rng.choice(np.argwhere(labels[::4, ::4] == sought))
        return _cropped(picture, labels, place + rng.uniform(-0.3, 0.3, 2) * _CROP, rng)


def batches(
    source: Source, taught: list[Labelled], recipe: AdaptRecipe, rng: Rng
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Crops, and their labels at half their size. Each source picture serves a few times."""
    reals, sources = _Pool(taught), _Pool((source(rng) for _ in range(recipe.batch)), _KEPT_SOURCES)

    def crop(is_real: bool, seeks: bool) -> Labelled:
        sought = rng.choice(_SOUGHT) if seeks and recipe.rare_classes else None
        return (reals if is_real else sources).crop(sought, rng)

    def sample(is_real: bool) -> Labelled:
        picture, labels = crop(is_real, rng.random() < 0.4)
        if rng.random() < 0.6:
            only_actors = rng.random() < 0.75
            over, over_labels = crop(is_real and rng.random() < 0.6, only_actors)
            where = (
                np.isin(over_labels, ACTORS)
                if only_actors
                else half_of_the_classes(over_labels, rng)
            )
            cv2.copyTo(over, where.view(np.uint8), picture)
            np.copyto(labels, over_labels, where=where)
        return relit(picture, rng), resized(labels, (_CROP[0] // 2, _CROP[1] // 2))

    while True:
        sources.add(source(rng))
        are_real = np.arange(recipe.batch) >= recipe.batch * (_SOURCE_SHARE if taught else 1)
        pictures, labels = zip(*map(sample, are_real), strict=True)
        yield np.array(pictures), np.array(labels)


def _cropped(picture: np.ndarray, labels: np.ndarray, centre: np.ndarray, rng: Rng) -> Labelled:
    usual = STUDENT_SIZE[0] / PICTURE_SIZE[0]
    zooms = usual * np.exp(rng.uniform(-0.35, 0.45) + rng.normal(0, 0.08, 2))
    halves = np.minimum(np.divide(_CROP, 2 * zooms), np.divide(PICTURE_SIZE, 2))
    (y, x), (tall, wide) = centre.clip(halves, PICTURE_SIZE - halves), zooms
    wide *= rng.choice([-1, 1])
    warp = np.array([[wide, 0, _CROP[1] / 2 - wide * x], [0, tall, _CROP[0] / 2 - tall * y]])
    return (
        cv2.warpAffine(picture, warp, _CROP[::-1], borderMode=cv2.BORDER_REPLICATE),
        cv2.warpAffine(labels, warp, _CROP[::-1], flags=cv2.INTER_NEAREST, borderValue=IGNORED),
    )
