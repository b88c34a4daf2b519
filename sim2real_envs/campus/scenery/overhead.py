"""One world from above, in the classes' colours."""

import cv2
import numpy as np

from ...engine.render.camera import Camera, Mount
from ...engine.render.renderer import BODY, Renderer
from ...engine.scene.layout import Scene
from ...engine.task import Worlds
from ..actors import HUSKY_HALF_M
from .surfaces import CLASSES

PALETTE = np.array(list(CLASSES.values()), np.uint8)
_SIDE_PX, _SIDE_M, _HEIGHT_M = 288, 36.0, 150.0
_ROBOT = (255, 220, 0)


class Overhead:
    """The robot is below the middle, and faces up."""

    def __init__(self, scene: Scene) -> None:
        fov_deg = np.degrees(2 * np.arctan(_SIDE_M / 2 / _HEIGHT_M))
        self._camera = Camera((_SIDE_PX,) * 2, fov_deg, Mount(_SIDE_M / 4, 0, _HEIGHT_M, 0, 90))
        self._renderer = Renderer(scene, self._camera)

    def draw(self, worlds: Worlds, index: int) -> np.ndarray:
        layout = type(worlds.layout)(*(part[index : index + 1] for part in worlds.layout))
        body = np.zeros(1, BODY)
        body["position"], body["angles"][:, 2] = (
            worlds.bodies["position"][index],
            worlds.bodies["angles"][index, 2],
        )
        picture = PALETTE.take(self._renderer.draw(layout, body, "labels", np.arange(1))[0], 0)
        corners = np.array([(1, 1, 0), (1.6, 0, 0), (1, -1, 0), (-1, -1, 0), (-1, 1, 0)]) * (
            *HUSKY_HALF_M,
            0,
        )
        return cv2.fillPoly(
            picture, [self._camera.project(corners).round().astype(np.int32)], _ROBOT
        )
