"""Which boards a robot's stock camera could read now."""

import numpy as np

from ..engine.kernels.geometry import add, apply, rotation, subtract, transpose, turn
from ..engine.kernels.jit import Record, compiled, kernel
from ..engine.render.camera import Camera, Mount
from ..engine.render.renderer import Renderer
from ..engine.scene.layout import Scene
from ..engine.task import Worlds
from .course import BOARDS, FRAME_M, PLATE_CENTRE_M, PLATE_M
from .surfaces import BOARD_LABEL

LEGIBLE_PX = 100
_STOCK_PX, _CHECKED_PX = 800, 200
_STOCK = Camera((_CHECKED_PX, _CHECKED_PX), 80, Mount(x_m=0.1, z_m=0.07))
_FOCAL_PX, _EYE_M = float(_STOCK.matrix[0, 0]), tuple(_STOCK.mount.position_m.tolist())
_PROBES = np.array([(x, z) for x in np.linspace(-0.47, 0.47, 9) for z in (-0.4, -0.25, 0, 0.3)])


class Sight:
    def __init__(self, scene: Scene, worlds: Worlds) -> None:
        self._renderer, self._worlds = Renderer(scene, _STOCK), worlds

    def legible(self, wanted: np.ndarray) -> np.ndarray:
        """Of the worlds × boards that are wanted, those wide enough, whole and unhidden."""
        layout, bodies, _ = self._worlds
        found, probes = wanted.astype(np.uint8), np.zeros((*wanted.shape, *_PROBES.shape), int)
        _find(bodies, found, probes)
        worlds, boards = np.nonzero(found)
        if len(worlds):
            stock = np.zeros_like(bodies)  # with none of this robot's camera errors
            stock["position"], stock["angles"] = bodies["position"], bodies["angles"]
            labels = self._renderer.draw(layout, stock, "labels", np.unique(worlds))
            columns, rows = np.moveaxis(probes[worlds, boards], 2, 0)
            found[worlds, boards] = (labels[worlds[:, None], rows, columns] == BOARD_LABEL).all(1)
        return found.astype(bool)


@kernel
def _find(bodies: np.ndarray, found: np.ndarray, probes: np.ndarray) -> None:
    """Clear the boards that are too small or not in the picture, and write pixels on the rest."""
    for world in range(len(bodies)):
        for board in range(len(BOARDS)):
            if not found[world, board]:
                continue
            body = bodies[world]
            # Seen from the front, its own +x is on the left.
            left, _ = _project(body, board, FRAME_M[0] / 2, 0.0)
            right, _ = _project(body, board, -FRAME_M[0] / 2, 0.0)
            is_legible = (right - left) * _STOCK_PX / _CHECKED_PX >= LEGIBLE_PX
            for index in range(len(_PROBES) * is_legible):
                column, row = _project(
                    body, board, _PROBES[index, 0] * PLATE_M[0], _PROBES[index, 1] * PLATE_M[1]
                )
                if 0 <= column < _CHECKED_PX and 0 <= row < _CHECKED_PX:
                    probes[world, board, index, 0] = int(column)
                    probes[world, board, index, 1] = int(row)
                else:
                    is_legible = False
            found[world, board] = is_legible


@compiled
def _project(body: Record, board: int, across_m: float, up_m: float) -> tuple[float, float]:
    """A point of the plate, in pixels from the picture's corner. NaN if it is behind."""
    x, y = turn(across_m, PLATE_CENTRE_M[1], BOARDS[board, 3])
    point = add(BOARDS[board], (x, y, PLATE_CENTRE_M[2] + up_m))
    local = apply(transpose(rotation(body.angles)), subtract(point, body.position))
    ahead, left, up = subtract(local, _EYE_M)
    zoom = _FOCAL_PX / ahead if ahead > 0.02 else np.nan
    return _CHECKED_PX / 2 - zoom * left, _CHECKED_PX / 2 - zoom * up
