"""From a robot's own pictures to those that the policy trained on."""

import math
from typing import Any

import numpy as np

from sim2real_envs import Camera
from sim2real_envs.errors import UsageError
from sim2real_wrappers.stages.camera_match import Lens, Reprojection

from ..driver import Frame
from ..faults import RobotFault, ViewFault
from ..supervision.pictures import thumbnail
from ..supervision.settings import Settings
from .lenses import lens_for

_DRONE_MOUNT_REACH_M = 0.15  # its height varies by more than this in training
_BLANK_BELOW_LEVELS = 0.75


class Matcher:
    """Reprojects each frame into the policy's camera, and follows any change of lens."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._key: Any = None

    def __call__(self, frame: Frame) -> np.ndarray:
        size, lens = frame.picture.shape[:2], frame.lens
        key = size, lens and (lens.size, lens.matrix.tobytes(), np.array(lens.distortion).tobytes())
        if key != self._key:
            lens = lens_for(size, lens, self._settings.profile.camera)
            self._reproject, self._key = match_camera(self._settings, lens), key
        return self._reproject(frame.picture)

    def require_usable(self, frame: Frame, name: str) -> None:
        picture = self(frame)
        if thumbnail(picture).std(axis=(0, 1)).max() < _BLANK_BELOW_LEVELS:
            raise RobotFault(f"the frames from {name} are blank: is the lens covered?")
        if self._settings.needs_colour and not np.ptp(frame.picture, axis=2).any():
            raise RobotFault(
                f"the frames from {name} have no colour, and this policy knows its line or road "
                "by colour: use a colour camera"
            )


def match_camera(settings: Settings, lens: Lens) -> Reprojection:
    """From the robot's picture to the policy's, if the view and the mount allow it."""
    robot, wanted, spread = settings.profile.robot, settings.camera, settings.spread
    mount = robot.camera.mount
    reach_m = _DRONE_MOUNT_REACH_M if robot.flies else spread.mount_shift_m
    gap_m = np.abs(mount.position_m - wanted.mount.position_m).max()
    try:
        if gap_m > reach_m + 1e-9:
            raise UsageError(
                f"the camera's mount is {gap_m:.2f} m from where the policy's was, and training "
                f"covered {reach_m:g} m"
            )
        if np.abs(mount.angles_rad - wanted.mount.angles_rad).max() <= spread.mount_twist_rad:
            mount = wanted.mount  # training covered this much, so the view need not
        return Reprojection(lens, mount, wanted)
    except UsageError as error:
        widest_deg = [math.floor(angle) for angle in lens.widest_fov_deg()]
        raise ViewFault(str(error), None if _fits(lens, robot.camera) else widest_deg) from error


def _fits(lens: Lens, camera: Camera) -> bool:
    try:
        return bool(Reprojection(lens, camera.mount, camera))
    except UsageError:
        return False
