"""Finds the grey plates of clue boards in a picture, to a fraction of a pixel."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from sim2real_envs.detective.plate import HEIGHT_PX, WIDTH_PX

_SEARCH_PX = 350  # pictures are thinned to between this and twice this, to look for plates
_SMALLEST_PX = (30, 20)
_MOST_CANDIDATES = 3
_GREY_WITHIN, _BLUE_FROM = 24, 36  # levels of blue less green, which does not see the red logo
_CONTEXT_ROWS_PX, _CONTEXT_START_PX = slice(45, 110), 253.5
_TEMPLATE = np.array([(0, 0), (WIDTH_PX, 0), (WIDTH_PX, HEIGHT_PX), (0, HEIGHT_PX)]) - 0.5
_TOP, _RIGHT, _BOTTOM, _LEFT = range(4)


class Plate(NamedTuple):
    """Where a board's plate lies in a picture."""

    picture_from_template: np.ndarray
    visible_px: tuple[float, float]
    """The columns of the template that are in the picture."""


def blueness(picture: np.ndarray) -> np.ndarray:
    """Blue less green, which is high on a board's frame and its letters."""
    return picture[..., 2].astype(np.int16) - picture[..., 1]


def find_plates(picture: np.ndarray) -> Iterator[Plate]:
    """The largest first. The picture's own border may stand for any of a plate's edges."""
    step = max(1, max(picture.shape) // _SEARCH_PX)
    size = picture.shape[1] // step, picture.shape[0] // step
    if min(size) == 0:
        return
    whole = picture[: size[1] * step, : size[0] * step]
    red, green, blue = cv2.split(cv2.resize(whole, size, interpolation=cv2.INTER_NEAREST))
    is_grey = (cv2.absdiff(blue, green) < _GREY_WITHIN) & (red > 45)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(is_grey.view(np.uint8), connectivity=4)
    widths, heights, areas = stats[:, 2:].T
    fits = (widths * step >= _SMALLEST_PX[0]) & (heights * step >= _SMALLEST_PX[1])
    fits &= (areas > 0.45 * widths * heights) & (widths < 4 * heights) & (heights < 3 * widths)
    tried = 0
    for label in sorted(np.flatnonzero(fits[1:]) + 1, key=lambda label: -areas[label]):
        left, top, width, height, _ = stats[label]
        box = slice(top, top + height), slice(left, left + width)
        if (cv2.subtract(blue[box], green[box]) > _GREY_WITHIN).mean() < 0.004:  # no ink
            continue
        region = (labels[box] == label).view(np.uint8)
        hull = cv2.convexHull(
            cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
        )
        outline = cv2.approxPolyN(hull, 4).reshape(-1, 2) if len(hull) >= 4 else hull
        if len(outline) == 4 and (
            plate := _fitted(picture, np.add(outline, (left, top)) * step, step)
        ):
            yield plate
        if (tried := tried + 1) == _MOST_CANDIDATES:
            return


def _fitted(picture: np.ndarray, outline: np.ndarray, step: int) -> Plate | None:
    x, y = (outline - outline.mean(axis=0)).T
    corners = outline[np.argsort(np.arctan2(y, x))].astype(float)  # clockwise from the top left
    sides = np.roll(corners, -1, axis=0) - corners
    first = np.argmax(sides[:, 0] / np.maximum(np.linalg.norm(sides, axis=1), 1e-9))
    corners = np.roll(corners, -first, axis=0)
    lines, is_cut = [], []
    for side in range(4):
        start, end, across = corners[side], corners[(side + 1) % 4], corners[side - 1]
        edge = _frame_edge(picture, start, end, step + 1 + 0.02 * np.linalg.norm(across - start))
        is_cut.append(edge is None)
        edge = _border(picture, side, np.array([start, end]), step) if edge is None else edge
        if edge is None:
            return None
        lines.append(edge)
    crossings = np.cross(np.roll(lines, 1, axis=0), lines)
    if np.abs(crossings[:, 2]).min() < 0.1:  # neighbouring edges are nearly parallel
        return None
    homography = _homography(_TEMPLATE, crossings[:, :2] / crossings[:, 2:])
    if is_cut[_LEFT] == is_cut[_RIGHT]:
        return Plate(homography, (0, WIDTH_PX))
    return _completed(picture, homography, is_cut[_LEFT])


def _homography(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))


def _frame_edge(
    picture: np.ndarray, start: np.ndarray, end: np.ndarray, reach_px: float
) -> np.ndarray | None:
    """The line, near a side, at which grey turns blue."""
    outwards = (end - start)[::-1] * (1, -1) / max(np.linalg.norm(end - start), 1e-9)
    bases = start + np.linspace(0.06, 0.94, 20)[:, None] * (end - start)
    offsets = np.linspace(-reach_px, 1.5 * reach_px, 24)
    points = (bases[:, None] + offsets[:, None] * outwards).astype(np.float32)
    profiles = blueness(cv2.remap(picture, points, None, cv2.INTER_LINEAR))
    peaks = profiles.max(axis=1)
    half = np.median(peaks) / 2
    found = np.flatnonzero((peaks > max(_BLUE_FROM, 1.4 * half)) & (profiles[:, 0] < half))
    if len(found) < 7:
        return None
    after = (profiles[found] >= half).argmax(axis=1)
    low, high = profiles[found, after - 1], profiles[found, after]
    crossed = np.interp(after - (high - half) / (high - low), range(len(offsets)), offsets)
    spots = (bases[found] + crossed[:, None] * outwards).astype(np.float32)
    dx, dy, x, y = cv2.fitLine(spots, cv2.DIST_L1, 0, 0.01, 0.01).ravel()
    return np.array([-dy, dx, dy * x - dx * y], float)


def _border(picture: np.ndarray, side: int, ends: np.ndarray, step: int) -> np.ndarray | None:
    """The picture's own edge, if the side lies along it."""
    axis = int(side in (_TOP, _BOTTOM))
    position = -0.5 if side in (_TOP, _LEFT) else picture.shape[1 - axis] - 0.5
    is_near = np.abs(ends[:, axis] - position).max() <= 2 * step + 0.03 * np.ptp(ends, axis=0).max()
    return np.array([1 - axis, axis, -position], float) if is_near else None


def _completed(picture: np.ndarray, homography: np.ndarray, left_is_cut: bool) -> Plate | None:
    """Every context starts at the same column, which tells how much of a plate is missing."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    top = cv2.warpPerspective(picture, homography, (WIDTH_PX, _CONTEXT_ROWS_PX.stop), flags=flags)
    ink = blueness(top[_CONTEXT_ROWS_PX, 20:-20]).max(axis=0)
    start_px = 20 + np.argmax(ink > 0.45 * ink.max())
    share = (
        (WIDTH_PX - _CONTEXT_START_PX) / (WIDTH_PX - start_px)
        if left_is_cut
        else _CONTEXT_START_PX / start_px
    )
    if not 0.5 < share < 1.05:
        return None
    first_px = WIDTH_PX * (1 - share) * left_is_cut
    visible_from_whole = np.array([[1 / share, 0, -first_px / share], [0, 1, 0], [0, 0, 1]])
    return Plate(homography @ visible_from_whole, (first_px, first_px + WIDTH_PX * share))
