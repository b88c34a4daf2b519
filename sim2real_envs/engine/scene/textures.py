"""What procedural textures are made from. Pictures are floats from 0 to 255 until finished."""

from typing import Any

import cv2
import numpy as np


def noise(rng: np.random.Generator, side: int, *cells: tuple[int, int] | int) -> np.ndarray:
    """It tiles, has unit variance, and is a sum of grids with so many cells a side."""
    total = np.zeros((side, side), np.float32)
    for count in cells:
        shape = np.broadcast_to(np.minimum(count, side), 2)
        grid = np.pad(rng.standard_normal(shape, np.float32), 2, "wrap")
        margins = 2 * side // shape
        fine = cv2.resize(grid, (side + 2 * margins)[::-1].tolist(), interpolation=cv2.INTER_CUBIC)
        total += fine[margins[0] : margins[0] + side, margins[1] : margins[1] + side]
    return (total / total.std())[..., None]


def blend(picture: np.ndarray, rgb: Any, share: np.ndarray) -> np.ndarray:
    """Paint a colour over the picture, covering that share of each pixel."""
    return picture + (np.array(rgb, np.float32) - picture) * share.clip(0, 1)


def finished(picture: np.ndarray) -> np.ndarray:
    """As the `uint8` that a `Scene` takes."""
    return picture.clip(0, 255).astype(np.uint8)
