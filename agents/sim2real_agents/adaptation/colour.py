"""The paper's two ways to bring the domains' colours together. Pictures are RGB `uint8`."""

import cv2
import numpy as np

_COLOURS, _SAMPLED_PIXELS = 16, 2000


def gray_world(picture: np.ndarray) -> np.ndarray:
    means = np.maximum(cv2.mean(picture)[:3], 1)
    return cv2.transform(picture, np.diag(means.mean() / means))


def quantized(picture: np.ndarray) -> np.ndarray:
    """Each pixel takes the nearest of the colours that k-means finds in a sample."""
    pixels = picture.reshape(-1, 3).astype(np.float32)
    sample = np.random.default_rng(0).choice(pixels, _SAMPLED_PIXELS)
    cv2.setRNGSeed(0)
    until = cv2.TERM_CRITERIA_MAX_ITER, 10, 0
    colours = cv2.kmeans(sample, _COLOURS, None, until, 1, cv2.KMEANS_PP_CENTERS)[2]
    nearest = ((colours**2).sum(axis=1) - 2 * pixels @ colours.T).argmin(axis=1)
    return colours.round().astype(np.uint8)[nearest].reshape(picture.shape)
