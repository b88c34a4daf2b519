"""Whether the pictures show what is there now."""

import math
from collections import deque

import cv2
import numpy as np

from sim2real_envs import Camera
from sim2real_envs.engine.kernels.geometry import rotation_matrix

from ..faults import StuckFault

_LOOK_EVERY_S = 0.06
_BLANK_S, _FROZEN_S = 0.3, 0.55
_BARE_FLOOR_S = 4.0  # as a line's corner passes out of view, say
_DARK_LEVEL, _BRIGHT_LEVEL, _LEAST_EDGE_LEVELS, _SAME_LEVELS = 24, 244, 3.0, 8.0
_NOISY_SHARE, _CAPTION_SHARE = 0.3, 0.005  # of the pixels. A stream may draw the time over itself
_LEAST_MOTION = 0.01  # in metres, or radians
_FLYING_HEIGHT_M, _FAR_M = 1.0, 1e3


class PictureWatch:
    """Notices a camera that has frozen or gone blank, or whose view ignores the robot's motion.

    `travel` is the sum of all commanded motion: forward, left, up and yaw.
    """

    def __init__(self, camera: Camera, flies: bool, latency_s: float, name: str) -> None:
        self._camera, self._name = camera.resized((96, 96)), name
        self._height_m = camera.mount.z_m + flies * _FLYING_HEIGHT_M
        self._frozen_s = max(_FROZEN_S, 2 * latency_s + 0.2)
        self._last, self._travel = np.zeros((0, 0, 3), np.uint8), np.zeros(4)
        self._looked_s = self._moved_s = -math.inf
        self._has_shown_noise = False
        self._unchanged_from = -math.inf, self._travel
        self._details: deque[np.ndarray] = deque(maxlen=8)  # the last thumbnails that had any
        self._blank_for_s = 0.0

    def look(self, picture: np.ndarray, now_s: float, travel: np.ndarray) -> StuckFault | None:
        elapsed_s = min(now_s - self._looked_s, 1.0)
        if elapsed_s < _LOOK_EVERY_S:
            return None
        if np.abs(travel - self._travel).max() > 1e-3 * elapsed_s:
            self._moved_s = now_s
        blank = self._blankness(picture, elapsed_s, is_moving=now_s - self._moved_s < 2 * _BLANK_S)
        is_frozen = self._is_frozen(picture, now_s, travel)
        self._last, self._looked_s, self._travel = picture.copy(), now_s, travel
        if blank:
            return StuckFault(f"the frames from {self._name} are blank: {blank}")
        if is_frozen:
            return StuckFault(
                f"the frames from {self._name} are frozen while the robot is told to move: the "
                "camera has stopped, or the robot is blocked"
            )
        return None

    def _blankness(self, picture: np.ndarray, elapsed_s: float, is_moving: bool) -> str | None:
        small = thumbnail(picture)
        middle = small[2:-2]  # a camera may draw a caption along the top or the bottom
        is_dark, is_bright = middle.max() < _DARK_LEVEL, middle.min() > _BRIGHT_LEVEL
        # Second differences pass over the smooth shading of a lens cap or a finger.
        edge_levels = max(np.abs(np.diff(small, 2, axis)).max() for axis in (0, 1))
        if not (is_dark or is_bright or edge_levels < _edge_by_noise(picture)):
            self._details.append(small)
            self._blank_for_s = 0.0
            return None
        was_s, self._blank_for_s = self._blank_for_s, self._blank_for_s + elapsed_s * is_moving
        if self._is_bare_floor(small):
            return "there is nothing in view" if is_moving and was_s > _BARE_FLOOR_S else None
        if not (is_moving and was_s and self._blank_for_s > _BLANK_S):
            return None
        return "is the camera dazzled?" if is_bright else "is the lens covered?"

    def _is_bare_floor(self, small: np.ndarray) -> bool:
        """Whether the last detail left by the edge, from a floor of this very colour."""
        if not self._details:
            return False
        change = np.abs(self._details[-1] - small)[4:-4, 4:-4].max()
        return bool(max(change, np.median(np.abs(self._details[0] - small))) < _SAME_LEVELS)

    def _is_frozen(self, picture: np.ndarray, now_s: float, travel: np.ndarray) -> bool:
        changed_share = 1.0
        if picture.shape == self._last.shape:
            changed_share = int(np.count_nonzero(cv2.absdiff(picture, self._last))) / picture.size
            self._has_shown_noise |= now_s - self._moved_s > 1 and changed_share > _NOISY_SHARE
        if changed_share > _CAPTION_SHARE * self._has_shown_noise or self._moved_s < now_s:
            self._unchanged_from = now_s, travel
        since_s, motion = self._unchanged_from[0], travel - self._unchanged_from[1]
        if now_s - since_s < self._frozen_s or np.abs(motion).max() < _LEAST_MOTION:
            return False
        return self._has_shown_noise or self._would_change(picture, motion)

    def _would_change(self, picture: np.ndarray, motion: np.ndarray) -> bool:
        """Taking all below the horizon for floor. Going along a straight line changes nothing."""
        camera, height_m = self._camera, max(self._height_m, 0.02)
        # Only the first part of a long motion leaves the two views much in common.
        motion = motion / max(1, np.linalg.norm(motion[:3]) / height_m / 0.3, abs(motion[3]) / 0.2)
        pixels = np.dstack([*np.indices(camera.size)[::-1], np.ones(camera.size)])
        rays = pixels @ np.linalg.inv(camera.matrix @ camera.optical_from_body).T
        points = rays * height_m / np.maximum(-rays[..., 2:], height_m / _FAR_M)
        turn = np.array(rotation_matrix(np.array([0, 0, motion[3]])))
        sources = camera.project((points + camera.mount.position_m) @ turn.T + motion[:3])
        before = cv2.resize(picture, camera.size, interpolation=cv2.INTER_AREA)
        after = cv2.remap(before, sources.astype(np.float32), None, cv2.INTER_LINEAR).astype(int)
        # A pixel's shift is no evidence, since edges blur and mounts are not exact.
        excess = np.maximum(after - cv2.dilate(before, None), cv2.erode(before, None) - after)
        was_in_view = ((sources >= 0) & (sources <= camera.size[0] - 1)).all(axis=2)
        return ((excess.max(axis=2) > _SAME_LEVELS) & was_in_view).mean() > 0.002


def _edge_by_noise(picture: np.ndarray) -> float:
    """The most that grain alone leaves in a thumbnail's second differences, at five sigma."""
    rows = picture[:: max(len(picture) // 8, 1), :, 1].astype(np.float32)
    sigma = float(np.abs(np.diff(rows)).mean())
    return max(_LEAST_EDGE_LEVELS, 5 * sigma * math.sqrt(6 * 256 / picture[..., 0].size))


def differ(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two pictures differ by more than a sensor's noise."""
    return bool(np.abs(thumbnail(one) - thumbnail(other)).max() > _SAME_LEVELS)


def thumbnail(picture: np.ndarray) -> np.ndarray:
    """16 × 16, which averages a sensor's noise away. Whole multiples are the quickest to shrink."""
    height, width = (side - side % 16 or side for side in picture.shape[:2])
    small = cv2.resize(picture[-height:, :width], (16, 16), interpolation=cv2.INTER_AREA)
    return small.astype(np.float32)
