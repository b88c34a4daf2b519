"""Changes that make a rendered picture more like a photograph. Pictures are RGB `uint8`."""

import cv2
import numpy as np

Rng = np.random.Generator


def paste(foreground: np.ndarray, background: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """`coverage` is `float32`, from 0 to 1."""
    return cv2.blendLinear(foreground, background, coverage, 1 - coverage)


def brighten(picture: np.ndarray, rng: Rng) -> np.ndarray:
    return cv2.convertScaleAbs(picture, alpha=rng.uniform(0.5, 1.5))


def shift_hue(picture: np.ndarray, rng: Rng) -> np.ndarray:
    """By up to half the colour wheel, which is what RARA's factor of 0.5 means."""
    hsv = cv2.cvtColor(picture, cv2.COLOR_RGB2HSV_FULL)
    hsv[..., 0] += np.uint8(rng.integers(256))
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)


def blur(picture: np.ndarray, rng: Rng) -> np.ndarray:
    return cv2.GaussianBlur(picture, (9, 9), rng.uniform(0.1, 2))


def cast_shadow(picture: np.ndarray, coverage: np.ndarray, rng: Rng) -> np.ndarray:
    """Darken the floor beside the line, as the renderer does not."""
    shift = np.c_[np.eye(2), rng.normal(0, 2.5, 2)]
    shadow = cv2.GaussianBlur(
        cv2.warpAffine(coverage, shift, coverage.shape[::-1]), (0, 0), rng.uniform(0.7, 3)
    )
    return paste(
        np.zeros_like(picture), picture, shadow * (1 - coverage) * np.float32(rng.uniform(0.2, 0.9))
    )


def photograph(picture: np.ndarray, rng: Rng) -> np.ndarray:
    """Uneven light, a tone curve, focus, sharpening, noise and compression."""
    size = picture.shape[1::-1]
    if rng.random() < 0.6:
        light = cv2.resize(np.exp(rng.normal(0, 0.25, (3, 3))).astype(np.float32), size)
        picture = cv2.multiply(picture, cv2.cvtColor(light, cv2.COLOR_GRAY2RGB), dtype=cv2.CV_8U)
    haze = 0.15 * rng.random() ** 3
    curve = 255 * (haze + (1 - haze) * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.2)))
    picture = cv2.LUT(picture, curve.round().astype(np.uint8))
    focus = rng.random()
    if focus < 0.3:
        picture = cv2.GaussianBlur(picture, (5, 5), rng.uniform(0.4, 1.1))
    elif focus < 0.55:
        amount = rng.uniform(0.2, 0.9)
        picture = cv2.addWeighted(
            picture, 1 + amount, cv2.GaussianBlur(picture, (5, 5), 1.0), -amount, 0
        )
    if rng.random() < 0.4:
        reach = int(rng.integers(2, 12))
        picture = cv2.add(
            picture, rng.integers(-reach, reach + 1, picture.shape, np.int8), dtype=cv2.CV_8U
        )
    if rng.random() < 0.35:
        _, data = cv2.imencode(
            ".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 98))]
        )
        picture = cv2.imdecode(data, cv2.IMREAD_COLOR)[..., ::-1]
    return picture


def spoil_masks(masks: np.ndarray, always: np.ndarray, rng: Rng) -> np.ndarray:
    """Give half of N × H × W × 1 grey masks a segmenter's faults: gaps, specks and false scraps."""
    masks = masks.copy()
    height, width = masks.shape[1:3]
    for index in np.flatnonzero(always | (rng.random(len(masks)) < 0.5)):
        mask = masks[index]
        for y, x, tall, wide, kind in rng.random((rng.integers(1, 9), 5)).tolist():
            top, left = int(y * height), int(x * width)
            if kind < 0.25:
                mask[top : top + 1 + int(tall * height / 4)] = 0
            elif kind < 0.65:
                speck = mask[top : top + 1 + int(tall**2 * 4), left : left + 1 + int(wide**2 * 4)]
                speck |= int(600 * (kind - 0.25))
            else:
                end = left + int((wide - 0.5) * width / 3), top + int((tall - 0.5) * height / 2)
                cv2.line(mask, (left, top), end, int(100 + 440 * (kind - 0.65)), 1, cv2.LINE_AA)
    return masks


def recolour_and_cover(pictures: np.ndarray, rng: Rng) -> None:
    """In place: shift the colours, and cover a patch in some, so that no one landmark matters."""
    count, height, width, _ = pictures.shape
    saturations = rng.uniform(0.7, 1.25, (count, 1, 1))
    mixes = (saturations * np.eye(3) + (1 - saturations) / 3) * rng.normal(1, 0.07, (count, 1, 1))
    mixes = np.dstack([mixes, rng.normal(0, 7, (count, 1)) + rng.normal(0, 3, (count, 3))])
    for picture, mix, (chance, y, x, tall, wide) in zip(
        pictures, mixes.astype(np.float32), rng.random((count, 5)).tolist(), strict=True
    ):
        if chance < 0.25:
            top, left = int(y * height), int(x * width)
            patch = picture[top : top + int(tall * height / 3), left : left + int(wide * width / 5)]
            patch[:] = picture[top, int(4 * chance * width)]
        cv2.transform(picture, mix, picture)
