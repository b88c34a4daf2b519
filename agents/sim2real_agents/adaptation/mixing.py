"""Changes to labelled streets, which the teacher and the student share."""

import cv2
import numpy as np

from sim2real_envs.campus.scenery.surfaces import BIKE, CAR, PERSON

from ..evaluation.masks import IGNORED
from ..training.augment import Rng, photograph

ACTORS = (BIKE, CAR, PERSON)


def half_of_the_classes(labels: np.ndarray, rng: Rng) -> np.ndarray:
    """Where to paste this picture onto another, as in DACS."""
    classes = np.setdiff1d(labels[::4, ::4], IGNORED)
    return np.isin(labels, rng.permutation(classes)[: (len(classes) + 1) // 2])


def relit(picture: np.ndarray, rng: Rng) -> np.ndarray:
    """Another exposure, white balance and saturation, through another camera."""
    saturation = rng.uniform(0.5, 1.4)
    gains = np.exp(rng.normal(-0.05, 0.25) + rng.normal(0, 0.05, (3, 1)))
    mix = gains * (saturation * np.eye(3) + (1 - saturation) / 3)
    return np.ascontiguousarray(photograph(cv2.transform(picture, mix), rng))
