"""Tells which axes of a segmenter's output are the picture's."""

import numpy as np

from sim2real_envs.errors import UsageError

_MOST_CLASSES = 256
_MOST_STRETCH = 4  # by a network that resizes pictures itself

Shape = tuple[int, ...]


def as_planes(outputs: np.ndarray, seen: Shape, name: str) -> np.ndarray:
    """N × classes × rows × columns, for pictures that were N × height × width when `seen`."""
    size, planes = seen[1:], outputs[:, None] if outputs.ndim == 3 else outputs
    if outputs.ndim == 4 and len(axes := _class_axes(outputs.shape[1:], size)) == 1:
        planes = np.moveaxis(outputs, 1 + axes.pop(), 1)
    elif outputs.ndim != 3:
        planes = np.empty(0)
    if len(planes) != seen[0] or planes.shape[1] > _MOST_CLASSES or not _shows(planes, size):
        raise UsageError(
            f"{name} gave the shape {outputs.shape} for pictures of {seen}, which is not clearly "
            "N×H×W, N×classes×H×W or N×H×W×classes"
        )
    return planes


def _class_axes(shape: Shape, size: Shape) -> set[int]:
    """Those that the evidence points to: one, unless it is lacking or at odds."""
    others = {0: shape[1:], 2: shape[:2]}
    if exact := {axis for axis, sides in others.items() if sides == size}:
        return exact
    fitting = {axis for axis, sides in others.items() if _is_scaled(sides, size)}
    shortest = {axis for axis, sides in others.items() if shape[axis] < min(sides)}
    return fitting & shortest or fitting | shortest


def _shows(planes: np.ndarray, size: Shape) -> bool:
    """Whether they are the picture, and not its transpose or a list of its pixels."""
    sides = planes.shape[2:]
    if _is_scaled(sides, size):
        return True
    scales = sides[0] / size[0], sides[1] / size[1]
    return not _is_scaled(sides[::-1], size) and max(scales) <= _MOST_STRETCH * min(scales)


def _is_scaled(sides: Shape, size: Shape) -> bool:
    """By one factor, but for each side's rounding."""
    return abs(sides[0] * size[1] - sides[1] * size[0]) < max(size)
