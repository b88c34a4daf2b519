"""A world's picture becomes the picture that a policy was trained on."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from gymnasium import spaces

from sim2real_envs import Camera, Mount
from sim2real_envs.engine.camera_env import camera_env
from sim2real_envs.engine.render.camera import resized, tan_half
from sim2real_envs.errors import UsageError

from .stage import AnyEnv, Stage, space_of, stages_of

_MARGIN = 0.005  # of the picture's side: calibrations of one view differ by this much

_CROP_ERROR = 0.0015  # of the side. Gazebo puts the centre of 800 pixels one off
_WIDEST_DEG = 140.0  # a fisheye sees more, but a pinhole's picture of that would be all edge


@dataclass(frozen=True, eq=False)
class Lens:
    """A calibration, as OpenCV and ROS give it, for pictures of `size` (height, width)."""

    size: tuple[int, ...]
    matrix: np.ndarray
    distortion: np.ndarray | None = None
    is_fisheye: bool = False
    is_cropped: bool = False

    def resized(self, size: tuple[int, ...]) -> "Lens":
        x, y = np.divide(size, self.size)[::-1]
        return replace(
            self,
            size=size,
            matrix=[[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]] @ self.matrix,
        )

    def cropped(self, top: int, left: int, size: tuple[int, ...]) -> "Lens":
        matrix = [[1, 0, -left], [0, 1, -top], [0, 0, 1]] @ self.matrix
        return replace(self, size=size, matrix=matrix, is_cropped=size != self.size)

    def widest_fov_deg(self) -> list[float]:
        """Of an undistorted view that is centred on the axis, and stays inside the picture."""
        slopes = np.full(2, tan_half(_WIDEST_DEG))
        slopes *= [self._largest_share(slopes * axis) for axis in np.eye(2)]
        return np.degrees(2 * np.arctan(slopes * self._largest_share(slopes))).tolist()

    @cached_property
    def valid_slope(self) -> float:
        """How far from the axis the distortion terms hold. Beyond it they turn back, or blow up."""
        slopes = np.tan(np.radians(np.linspace(0, 89, 4000)))
        columns = self._pixels(np.c_[slopes, 0 * slopes])[:, 0]
        return float(slopes[np.argmin(np.r_[np.diff(columns) > 0, False])])

    def _largest_share(self, slopes: np.ndarray) -> float:
        """By how much a view with these tangents must shrink to fit."""
        along = np.linspace(-1, 1, 33)
        edge = np.c_[along, np.ones(33)]
        border = np.r_[edge, -edge, edge[:, ::-1], -edge[:, ::-1]] * slopes
        sides = np.array(self.size[::-1])
        return _bisect(
            lambda share: (
                share * np.hypot(*slopes) <= self.valid_slope
                and (np.abs(self._pixels(share * border) - (sides - 1) / 2) <= sides / 2).all()
            )
        )

    def _pixels(self, slopes: np.ndarray) -> np.ndarray:
        project = cv2.fisheye.projectPoints if self.is_fisheye else cv2.projectPoints
        rays, still = np.c_[slopes, np.ones(len(slopes))][None], np.zeros(3)
        return project(rays, still, still, self.matrix, self.distortion)[0].reshape(-1, 2)


def _bisect(holds: Callable[[float], Any]) -> float:
    """The largest number from 0 to 1 for which it holds."""
    share = 0.0
    for step in 0.5 ** np.arange(1, 25):
        share += step * bool(holds(share + step))
    return share


class Reprojection:
    """Undistorts, turns, crops and shrinks a picture into `wanted`'s, if it covers that view.

    A difference in position cannot be undone without depth, and is left as it is.
    """

    def __init__(self, lens: Lens, mount: Mount, wanted: Camera) -> None:
        self._size = wanted.size
        turn = wanted.optical_from_body @ replace(wanted, mount=mount).optical_from_body.T
        self._maps, self._window = None, (slice(None), slice(None))
        is_plain = lens.distortion is None and np.allclose(turn, np.eye(3))
        if is_plain and (window := _window(lens, wanted)):
            self._window = window
            return
        # Reproject at about the source's resolution, so that shrinking can then average.
        zoom = np.diag(lens.matrix)[1::-1] / np.diag(wanted.matrix)[1::-1]
        fine = wanted.resized(tuple(zoom.round().clip(1, 4).astype(int) * wanted.size))
        make_maps = (
            cv2.fisheye.initUndistortRectifyMap if lens.is_fisheye else cv2.initUndistortRectifyMap
        )
        maps = make_maps(
            lens.matrix, lens.distortion, turn, fine.matrix, fine.size[::-1], cv2.CV_32FC1
        )
        inside = (
            np.abs(m - (side - 1) / 2).max() <= side * (0.5 + _MARGIN)
            for m, side in zip(maps, lens.size[::-1], strict=True)
        )
        slopes = wanted.tan_half_fov
        corners = np.c_[slopes * [[1, 1], [1, -1], [-1, 1], [-1, -1]], np.ones(4)] @ turn
        is_valid = (np.hypot(*corners.T[:2]) <= lens.valid_slope * corners[:, 2]).all()
        if not (is_valid and all(inside)):
            raise UsageError(
                f"the policy needs a view of {_describe(wanted.fov_deg, wanted.mount)}, which "
                f"does not fit in this camera's view of {_describe(lens.widest_fov_deg(), mount)}"
            )
        self._maps = maps

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        """Of RGB, or of class ids, which are never averaged."""
        is_ids = picture.ndim == 2
        picture = picture[self._window]
        if self._maps is not None:
            sampling = cv2.INTER_NEAREST if is_ids else cv2.INTER_LINEAR
            picture = cv2.remap(picture, *self._maps, sampling, borderMode=cv2.BORDER_REPLICATE)
        return resized(picture, self._size)


def _window(lens: Lens, wanted: Camera) -> tuple[slice, slice] | None:
    """The rows and columns that hold the wanted view, if a plain crop is near enough to it."""
    halves = np.diag(lens.matrix)[:2] * wanted.tan_half_fov
    edges = lens.matrix[:2, 2] + 0.5 + [[-1], [1]] * halves
    (left, top), (right, bottom) = whole = edges.round().clip(0, lens.size[::-1]).astype(int)
    is_near = np.abs(whole - edges).max() <= _CROP_ERROR * 2 * halves.max()
    return (slice(top, bottom), slice(left, right)) if is_near else None


class CameraMatch(Stage):
    """Reprojects the env's picture into `camera`'s."""

    def __init__(self, camera: Camera | Mapping[str, Any]) -> None:
        self.camera = camera if isinstance(camera, Camera) else Camera(**camera)

    def connect(self, env: AnyEnv) -> spaces.Box:
        space, source = space_of(env), camera_of(env)
        self._reproject = Reprojection(Lens(source.size, source.matrix), source.mount, self.camera)
        return spaces.Box(0, int(space.high.max()), (*self.camera.size, *space.shape[2:]), np.uint8)

    def settings(self) -> dict[str, Any]:
        return {"camera": asdict(self.camera)}

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        return np.stack([self._reproject(picture) for picture in batch])


def camera_of(env: AnyEnv) -> Camera:
    """The camera whose pictures a wrapped env gives."""
    matched = [stage.camera for stage in stages_of(env) if isinstance(stage, CameraMatch)]
    return [camera_env(env).camera, *matched][-1]


def _describe(fov_deg: tuple[float, float] | list[float], mount: Mount) -> str:
    return f"{fov_deg[0]:.0f}° × {fov_deg[1]:.0f}° pitched {mount.pitch_deg:.0f}° down"
