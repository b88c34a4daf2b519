"""A world's picture becomes the picture that a policy was trained on."""

import cv2
import numpy as np
from gymnasium import spaces

from sim2real_envs import Camera
from sim2real_envs.errors import UsageError

from .stage import AnyEnv, Stage, space_of

_MARGIN_PX = 1.0


class CameraMatch(Stage):
    """Turns, crops and shrinks the env's picture into `camera`'s, or refuses if it lacks the view.

    A difference in position cannot be undone without depth, and is left as it is.
    """

    def __init__(self, camera: Camera) -> None:
        self.camera = camera

    def connect(self, env: AnyEnv) -> spaces.Box:
        space, wanted = space_of(env), self.camera
        source = next(iter(env.unwrapped.cameras.values()))
        self._is_ids = len(space.shape) == 2
        self._maps = None
        if source.resized(wanted.size) != wanted:
            # Reproject at about the source's resolution, so that shrinking can then average.
            zoom = np.diag(source.matrix)[1::-1] / np.diag(wanted.matrix)[1::-1]
            fine = wanted.resized(tuple(np.maximum(zoom.round(), 1).astype(int) * wanted.size))
            self._maps = _reprojection(source, fine)
        self._shape = (*wanted.size, *space.shape[2:])
        return spaces.Box(0, int(space.high.max()), self._shape, np.uint8)

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        sampling = cv2.INTER_NEAREST if self._is_ids else cv2.INTER_LINEAR
        shrinking = cv2.INTER_NEAREST_EXACT if self._is_ids else cv2.INTER_AREA
        matched = np.empty((len(batch), *self._shape), np.uint8)
        for picture, out in zip(batch, matched, strict=True):
            if self._maps is not None:
                picture = cv2.remap(picture, *self._maps, sampling, borderMode=cv2.BORDER_REPLICATE)
            cv2.resize(picture, self.camera.size[::-1], out, interpolation=shrinking)
        return matched


def _reprojection(source: Camera, wanted: Camera) -> tuple[np.ndarray, np.ndarray]:
    turn = wanted.optical_from_body @ source.optical_from_body.T
    columns, rows = cv2.initUndistortRectifyMap(
        source.matrix, None, turn, wanted.matrix, wanted.size[::-1], cv2.CV_32FC1
    )
    height, width = source.size
    inside = (np.abs(columns - (width - 1) / 2) <= width / 2 + _MARGIN_PX) & (
        np.abs(rows - (height - 1) / 2) <= height / 2 + _MARGIN_PX
    )
    if turn[2, 2] <= 0 or not inside.all():
        raise UsageError(
            f"the policy needs a view of {_describe(wanted)}, which does not fit in this camera's view of {_describe(source)}"
        )
    return columns, rows


def _describe(camera: Camera) -> str:
    across, down = camera.fov_deg
    return f"{across:.0f}° × {down:.0f}° pitched {camera.mount.pitch_deg:.0f}° down"
