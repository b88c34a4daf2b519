"""One world from above, in the classes' colours."""

import cv2
import numpy as np

from ...engine.render.camera import Camera, Mount
from ...engine.render.renderer import BODY, Renderer
from ...engine.scene.layout import Layout, Scene
from ...engine.task import Worlds
from ..actors import HUSKY_HALF_M

_SIDE_PX, _SIDE_M, _HEIGHT_M = 288, 36.0, 150.0
_ROBOT_COLOUR = (255, 220, 0)
_ARROW = (1, 1, 0), (1.6, 0, 0), (1, -1, 0), (-1, -1, 0), (-1, 1, 0)  # in half the robot's sides


class Overhead:
    """The robot is below the middle, and faces up."""

    def __init__(self, scene: Scene, palette: np.ndarray) -> None:
        fov_deg = np.degrees(2 * np.arctan(_SIDE_M / 2 / _HEIGHT_M))
        self._camera = Camera((_SIDE_PX,) * 2, fov_deg, Mount(_SIDE_M / 4, 0, _HEIGHT_M, 0, 90))
        self._renderer, self._palette = Renderer(scene, self._camera), palette

    def draw(self, worlds: Worlds, index: int) -> np.ndarray:
        """An RGB picture of one world, with an arrow for the robot."""
        layout = Layout(*(part[index : index + 1] for part in worlds.layout))
        body = np.zeros(1, BODY)
        body["position"] = worlds.bodies["position"][index]
        body["angles"][:, 2] = worlds.bodies["angles"][index, 2]
        labels = self._renderer.draw(layout, body, "labels", np.arange(1))[0]
        arrow = self._camera.project(np.multiply(_ARROW, (*HUSKY_HALF_M, 0)))
        picture = self._palette.take(labels, 0)
        return cv2.fillPoly(picture, [arrow.round().astype(np.int32)], _ROBOT_COLOUR)
