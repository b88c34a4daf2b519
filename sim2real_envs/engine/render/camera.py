"""A pinhole camera and its place on the robot."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

import cv2
import numpy as np

from ...errors import UsageError, check_count, check_range
from ..kernels.geometry import rotation_matrix

MIN_SIDE_PX, MAX_SIDE_PX = 16, 4096

# Rows: the optical axes (right, down, forward) in the mount's frame (forward, left, up).
OPTICAL_FROM_MOUNT = ((0.0, -1.0, 0.0), (0.0, 0.0, -1.0), (1.0, 0.0, 0.0))


def check_size(size: Any, smallest_px: int) -> tuple[int, int]:
    """A user's image size as a height and a width, or else a `UsageError`."""
    if np.shape(size) != (2,) or np.asarray(size).dtype.kind not in "iu":
        raise UsageError(f"an image size is (height, width) in whole pixels, got {size!r}")
    height, width = (check_count("an image side", side, smallest_px, MAX_SIDE_PX) for side in size)
    return height, width


def tan_half(angle_deg: Any) -> Any:
    """Of one field of view or several: half the width that is seen at a distance of 1."""
    return np.tan(np.radians(angle_deg) / 2)


def resized(picture: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Of RGB, or of class ids, which are never averaged."""
    smooth = cv2.INTER_AREA if size[1] < picture.shape[1] else cv2.INTER_LINEAR
    how = cv2.INTER_NEAREST_EXACT if picture.ndim == 2 else smooth
    return cv2.resize(picture, size[::-1], interpolation=how)


def spoil(picture: np.ndarray, exposure: float, blur: float) -> None:
    """In place. `blur` is the side of a box filter, as a share of the picture's width."""
    side_px = 2 * round(blur * picture.shape[1] / 2) + 1
    cv2.convertScaleAbs(cv2.blur(picture, (side_px, side_px)), picture, exposure)


@dataclass(frozen=True)
class Mount:
    """A pose in the body frame: x forward, y left, z up. Positive pitch looks down."""

    x_m: float = 0.0
    y_m: float = 0.0
    z_m: float = 0.0
    roll_deg: float = 0.0
    pitch_deg: float = 0.0
    yaw_deg: float = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_range(f"mount {name}", value, -360, 360)

    @property
    def position_m(self) -> np.ndarray:
        """The x, y and z."""
        return np.array(astuple(self)[:3], float)

    @property
    def angles_rad(self) -> np.ndarray:
        """The roll, pitch and yaw."""
        return np.radians(astuple(self)[3:])


@dataclass(frozen=True, init=False)
class Camera:
    """A pinhole camera whose axis passes through the middle of the picture.

    Args:
        size: height and width in pixels.
        fov_deg: the horizontal and vertical field of view, or the horizontal one alone for
            square pixels.
        mount: a `Mount`, or its six numbers in order.
    """

    size: tuple[int, int]
    fov_deg: tuple[float, float]
    mount: Mount

    def __init__(self, size: Any, fov_deg: Any, mount: Any = ()) -> None:
        height, width = check_size(size, MIN_SIDE_PX)
        if np.shape(fov_deg) not in ((), (2,)):
            raise UsageError(f"fov_deg is one angle or (horizontal, vertical), got {fov_deg!r}")
        angles = [check_range("fov_deg", angle, 1, 170) for angle in np.atleast_1d(fov_deg)]
        if len(angles) == 1:
            half_height = tan_half(angles[0]) * height / width
            angles.append(math.degrees(2 * math.atan(half_height)))
        if not isinstance(mount, Mount):
            mount = Mount(**mount) if isinstance(mount, dict) else Mount(*mount)
        vars(self).update(size=(height, width), fov_deg=tuple(angles), mount=mount)

    def resized(self, size: tuple[int, int]) -> "Camera":
        """The same view at another resolution."""
        return replace(self, size=size)

    def zoomed(self, factors: Any) -> "Camera":
        """With a view so many times as wide, at any distance."""
        slopes = factors * self.tan_half_fov
        return replace(self, fov_deg=tuple(np.degrees(2 * np.arctan(slopes)).tolist()))

    def moved_as(self, before: "Camera", after: "Camera") -> "Camera":
        """Shifted, turned and zoomed by as much as those two differ."""
        if (before.mount, before.fov_deg) == (after.mount, after.fov_deg):
            return self
        change = np.subtract(astuple(after.mount), astuple(before.mount))
        zoomed = self.zoomed(after.tan_half_fov / before.tan_half_fov)
        return replace(zoomed, mount=Mount(*(change + astuple(self.mount)).tolist()))

    @property
    def tan_half_fov(self) -> np.ndarray:
        """Half the width and half the height of what is seen at a distance of 1."""
        return tan_half(self.fov_deg)

    @property
    def aspect_ratio(self) -> float:
        """The view's width over its height, which is the picture's only if pixels are square."""
        return float(np.divide(*self.tan_half_fov))

    @property
    def matrix(self) -> np.ndarray:
        """The intrinsic matrix, as in OpenCV and ROS: pixel centres lie at whole coordinates."""
        sides = np.array(self.size[::-1])
        fx, fy = sides / 2 / self.tan_half_fov
        cx, cy = (sides - 1) / 2
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    @property
    def optical_from_body(self) -> np.ndarray:
        """The rotation that turns a body-frame direction into right, down and forward."""
        return OPTICAL_FROM_MOUNT @ np.array(rotation_matrix(self.mount.angles_rad)).T

    def project(self, points_m: np.ndarray) -> np.ndarray:
        """The column and row of body-frame points that lie in front of the camera."""
        pixels = (points_m - self.mount.position_m) @ (self.matrix @ self.optical_from_body).T
        return pixels[..., :2] / pixels[..., 2:]
