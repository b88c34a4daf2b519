"""Cuts a plate into its letters, and reads them."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from sim2real_envs.detective.plate import (
    ALPHABET,
    CELL_CORNERS_PX,
    CELL_WIDTH_PX,
    CONTEXT_CELLS,
    CONTEXTS,
    WIDTH_PX,
)

from .plates import Plate, blueness, find_plates

LETTER_SIZE = (35, 25)
_CROP_PX = (60, 84)  # of the template, which takes in the neighbours' edges
_INNER = (slice(None), slice(5, 29), slice(5, 20))  # of a crop, where only its own letter is
_MIN_INK_SHARE, _MAX_MARGIN_INK = 0.07, 0.06
_SHORTEST_CONTEXT = 3
_LEAST_PROBABILITY, _SURE_PROBABILITY = 0.5, 0.95
_SHARP_CELL_PX, _SMEARED_CELL_PX = 9.0, 3.5


def _template_points() -> np.ndarray:
    rows, columns = (np.indices(LETTER_SIZE) + 0.5) / np.reshape(LETTER_SIZE, (2, 1, 1))
    crop = np.dstack([columns, rows]) * _CROP_PX - ((_CROP_PX[0] - CELL_WIDTH_PX) / 2 + 0.5, 0.5)
    return (CELL_CORNERS_PX[:, None, None] + crop).reshape(-1, LETTER_SIZE[1], 2).astype(np.float32)


_CELL_POINTS = _template_points()
_BLANK_POINTS = np.dstack(np.meshgrid(np.linspace(280, 440, 12), [140, 180, 220, 370])).astype("f4")


class Reading(NamedTuple):
    """What one board says: its heading and its clue."""

    context: str
    clue: str
    weights: np.ndarray | None = None
    """How far to trust each of the clue's cells, from 0 to 1."""


def sample(picture: np.ndarray, homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The picture's values at these points of a plate's template."""
    spots = cv2.perspectiveTransform(points, homography)
    return cv2.remap(picture, spots, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def cut_cells(picture: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """Every cell's crop. The pitch is fixed, so letters that run together are still parted."""
    return sample(picture, homography, _CELL_POINTS).reshape(-1, *LETTER_SIZE, *picture.shape[2:])


def as_letters(greens: np.ndarray, plate_level: float) -> np.ndarray:
    """What the classifier takes: N × 35 × 25 × 1, with the plate at 200 in any light."""
    return (greens * np.float32(200 / plate_level)).clip(0, 255).astype(np.uint8)[..., None]


class BoardReader:
    """Reads the largest legible board in each of a batch of RGB pictures, or gives None.

    Args:
        network: maps letters, as `as_letters` gives them, to the probability of A to Z and 0 to 9.
    """

    def __init__(self, network: Callable[[np.ndarray], np.ndarray]) -> None:
        self.network = network

    def __call__(self, pictures: np.ndarray) -> list[Reading | None]:
        return [
            next(filter(None, (self._read(picture, plate) for plate in find_plates(picture))), None)
            for picture in map(np.ascontiguousarray, pictures)
        ]

    def _read(self, picture: np.ndarray, plate: Plate) -> Reading | None:
        homography = plate.picture_from_template
        blank = sample(picture, homography, _BLANK_POINTS)
        level = max(float(np.median(blank[..., 1])), 1.0)
        cells = cut_cells(picture, homography)
        inner = cells[_INNER]
        tint = np.median(blueness(blank))
        has_ink = (blueness(inner).mean(axis=(1, 2)) - tint) / level > _MIN_INK_SHARE
        # Blue ink is as bright in blue as the plate is, and nothing on the plate is green.
        is_hidden = (np.abs(inner[..., 2].mean(axis=(1, 2)) / (level + tint) - 1) > 0.22) | (
            (blueness(inner) < tint - 0.15 * level).mean(axis=(1, 2)) > 0.08
        )
        starts_px = CELL_CORNERS_PX[:, 0]
        is_seen = (starts_px + 3 >= plate.visible_px[0]) & (
            starts_px + CELL_WIDTH_PX - 3 <= plate.visible_px[1]
        )
        has_ink &= is_seen
        is_known = is_seen & ~is_hidden
        context, clue = slice(CONTEXT_CELLS), slice(CONTEXT_CELLS, None)
        if not (
            has_ink[:_SHORTEST_CONTEXT].all()
            and np.abs(blank[..., 1] / level - 1).mean() < _MAX_MARGIN_INK
            and _is_whole(has_ink[context], is_known[context], blanks=0)
            and _is_whole(has_ink[clue], is_known[clue], blanks=2)
        ):
            return None
        probabilities = np.asarray(self.network(as_letters(cells[has_ink, ..., 1], level)))
        symbols, certainties = np.full(len(cells), " "), np.ones(len(cells))
        symbols[has_ink] = np.array(list(ALPHABET))[probabilities.argmax(axis=1)]
        certainties[has_ink] = probabilities.max(axis=1)
        sharpness = _sharpness(homography)
        heading, text = ("".join(symbols[part]).rstrip() for part in (context, clue))
        # A heading that the course does not use is a sign that the rest is misread too.
        least = _LEAST_PROBABILITY if heading in CONTEXTS else _SURE_PROBABILITY
        is_legible = certainties.min() >= least and sharpness > 0
        return Reading(heading, text, sharpness * certainties[clue]) if is_legible else None


def _is_whole(has_ink: np.ndarray, is_known: np.ndarray, blanks: int) -> bool:
    """Whether a row is seen from its start to so many cells past its end. One may be a space."""
    return bool(has_ink.any() and is_known[: np.flatnonzero(has_ink)[-1] + 1 + blanks].all())


def _sharpness(homography: np.ndarray) -> float:
    """From 0 for letters too small to tell apart, to 1."""
    ends = cv2.perspectiveTransform(np.array([[(0.0, 300), (WIDTH_PX, 300)]]), homography)[0]
    cell_px = np.linalg.norm(ends[1] - ends[0]) * CELL_WIDTH_PX / WIDTH_PX
    return (
        float(np.clip((cell_px - _SMEARED_CELL_PX) / (_SHARP_CELL_PX - _SMEARED_CELL_PX), 0, 1))
        ** 2
    )
