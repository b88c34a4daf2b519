"""A scene's sensors as Gymnasium observations: RGB `uint8` pictures, class ids and vectors."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from gymnasium import spaces

from sim2real_envs.errors import UsageError, check_choice

from .specs import ObservationSpec, UnityError, is_channels_first

SEGMENTATION = "segmentation"
_UNKNOWN, _FRAMES_TO_CHANGE = 255, 20


class Sensor:
    """Takes one of an agent's observations out of all of them."""

    def __init__(self, index: int, spec: ObservationSpec) -> None:
        self.name, self._index = spec.name or f"sensor{index}", index
        self.is_picture = len(spec.shape) == 3 and "grid" not in self.name.lower()
        self._order = (1, 2, 0) if is_channels_first(spec) else tuple(range(len(spec.shape)))
        self.shape = tuple(spec.shape[axis] for axis in self._order)
        self._first, self._alike = np.zeros(0), 0

    @property
    def is_rgb(self) -> bool:
        return self.shape[2:] == (3,)

    @property
    def space(self) -> spaces.Box:
        if self.is_picture:
            return spaces.Box(0, 255, self.shape, np.uint8)
        return spaces.Box(-np.inf, np.inf, self.shape, np.float32)

    def __call__(self, observations: Sequence[np.ndarray]) -> np.ndarray:
        values = observations[self._index].transpose(self._order)
        if not self.is_picture:
            return values / np.float32(255 if values.dtype == np.uint8 else 1)
        if values.dtype != np.uint8:
            if values.min() < 0 or values.max() > 1.001:
                raise UnityError(
                    f"{self.name} has values outside 0 to 1, so it is not a picture. "
                    f"Put grid in its name to get floats"
                )
            values = np.rint(values * 255).astype(np.uint8)
        return values

    def watch(self, observations: Sequence[np.ndarray]) -> None:
        """Notice a camera that shows nothing, as each does when graphics are off."""
        if not self.is_picture or self._alike >= _FRAMES_TO_CHANGE:
            return
        picture = self(observations)
        self._first = self._first if self._alike else picture
        if not np.array_equal(picture, self._first):
            self._alike = _FRAMES_TO_CHANGE
        elif (alike := self._alike + 1) < _FRAMES_TO_CHANGE:
            self._alike = alike
        elif 0 < picture.min() == picture.max():
            raise UnityError(f"{self.name} shows one flat grey: run the build with graphics on")
        else:
            self._alike = alike
            warnings.warn(f"{self.name} has shown the same picture for {alike} steps", stacklevel=1)


def sensors_of(
    specs: Sequence[ObservationSpec], segmentation: str | None = None
) -> tuple[list[Sensor], Sensor | None]:
    """Those that a robot might have, and the camera that shows classes, if there is one."""
    sensors = [Sensor(index, spec) for index, spec in enumerate(specs) if math.prod(spec.shape)]
    for index, sensor in enumerate(sensors):
        if any(other.name == sensor.name for other in sensors[:index]):
            sensor.name += str(index)
    cameras = {sensor.name: sensor for sensor in sensors if sensor.is_rgb}
    if segmentation is None:
        segmentation = next((name for name in cameras if SEGMENTATION in name.lower()), None)
    labels = segmentation and cameras[check_choice("segmentation", segmentation, cameras)]
    return [sensor for sensor in sensors if sensor is not labels], labels or None


class Palette:
    """Gives each pixel the class whose colour is nearest."""

    def __init__(self, colours: Any, classes: int) -> None:
        if np.shape(colours) != (classes, 3):
            raise UsageError(f"palette needs an RGB colour for each of {classes} classes")
        self._colours = np.array(colours, int)
        self._class_of = np.full(2**24, _UNKNOWN, np.uint8)  # filled in as colours turn up

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        packed = cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA).view("<u4")[..., 0] & 0xFFFFFF
        ids = self._class_of[packed]
        if ids.max() == _UNKNOWN:
            new = np.unique(packed[ids == _UNKNOWN])
            rgb = (new[:, None] >> np.array([0, 8, 16]) & 255)[:, None]
            self._class_of[new] = ((rgb - self._colours) ** 2).sum(axis=2).argmin(axis=1)
            ids = self._class_of[packed]
        return ids
