"""The meshes of all that stands on the ground, and the walls that stop the robot."""

from itertools import pairwise
from typing import Any

import numpy as np

from ..engine.scene.layout import Mesh
from ..engine.scene.shapes import ball, block, faces, join, lathe, placed, rod, sheet, two_sided
from ..engine.vehicles.terrain import WALL
from . import course, plate
from .surfaces import M

_UPRIGHT_UVS = np.array([(0.0, 1), (1, 1), (1, 0), (0, 0)])
_FENCE = [(-6, -2.745), (-6, 2.745), (6, 2.745), (6, -2.745), (-6, -2.745)]


def fence() -> Mesh:
    """Its picture is about three times as wide as it is tall."""
    ends = np.array(_FENCE)
    corners = [[(*a, -0.1), (*b, -0.1), (*b, 0.5), (*a, 0.5)] for a, b in pairwise(ends)]
    repeats = np.array([4, 8, 4, 8])[:, None, None] ** np.array([1, 0])
    return faces(corners, M.FOREST, _UPRIGHT_UVS * repeats * (1, 1.2))


def tunnel() -> Mesh:
    """A ring, drawn out along the ramp. In Gazebo its mouth shines, though it faces the shade."""
    around, across = np.meshgrid(np.linspace(-1.2, np.pi + 1.2, 13), np.linspace(-np.pi, np.pi, 9))
    radii = 0.22 + 0.06 * np.cos(across)
    grid = np.dstack([0.47 * np.sin(across), radii * np.cos(around), radii * np.sin(around)])
    grid[..., 2] *= np.where(grid[..., 2] > 0, 0.86, 1.25)
    ring = sheet(grid.transpose(1, 0, 2), M.BRICK, np.dstack([around.T * 0.6, across.T * 0.64]))
    ring.materials[ring.corners[..., 0].max(axis=1) < 0.01] = M.BRIGHT_BRICK
    return placed(ring, (-3.2, -2.3, 0.29), (0, -0.46, 0))


def board() -> Mesh:
    """Its materials count from the board's own: the frame, the plate, then each cell."""
    size_px = np.array([plate.WIDTH_PX, plate.HEIGHT_PX])

    def panel(corner_px: np.ndarray, panel_px: np.ndarray, lift_m: float, material: int) -> Mesh:
        left, up = ((0.5 - (corner_px + _UPRIGHT_UVS * panel_px) / size_px) * course.PLATE_M).T
        corners = np.c_[left, np.full(4, lift_m), up] + course.PLATE_CENTRE_M
        return faces(corners, material, _UPRIGHT_UVS)

    cell_px = np.array([plate.CELL_WIDTH_PX, plate.CELL_HEIGHT_PX])
    cells = (panel(at, cell_px, 2e-4, 2 + i) for i, at in enumerate(plate.CELL_CORNERS_PX))
    frame = block((0, 0, -course.FRAME_M[2] / 2), course.FRAME_M, 0)
    return join([frame, panel(np.zeros(2), size_px, 0, 1), *cells])


def fir(rng: np.random.Generator) -> Mesh:
    """Tiers of drooping boughs, with sky between them."""
    boughs = []
    for height in np.linspace(0.11, 0.5, 9):
        reach = 0.19 * (0.55 - height) / 0.44
        bough = [(0, 0, 0.012), (0.55 * reach, -0.3 * reach, -0.03), (reach, 0, -0.045)]
        blade = faces([*bough, (0.55 * reach, 0.3 * reach, -0.005)], M.NEEDLES)
        turns = rng.uniform(0, 7) + np.arange(4) * np.pi / 2
        boughs += [placed(blade, (0, 0, height), (0, 0, turn)) for turn in turns]
    return join([lathe([(0.01, 0), (0, 0.52)], 3, M.BARK), two_sided(join(boughs))])


def oak(rng: np.random.Generator) -> Mesh:
    turns = rng.uniform(0, 7) + np.arange(4) * np.pi / 2
    clumps = [(0.105 * np.cos(a), 0.075 * np.sin(a), rng.uniform(0.18, 0.28)) for a in turns]
    crown = [ball(at, (0.09, 0.085, 0.06), M.OAK_LEAVES) for at in clumps]
    crown += [ball((*rng.normal(0, 0.015, 2), 0.37), (0.125, 0.11, 0.115), M.OAK_LEAVES)]
    return join([lathe([(0.035, 0), (0.018, 0.32)], 4, M.BARK), *crown])


def great_tree() -> Mesh:
    clumps = [(0, 0.25, 0.62, 0.19), (-0.2, -0.05, 0.46, 0.2), (0.1, 0.31, 0.36, 0.12)]
    clumps += [(0.1, 0.02, 0.56, 0.09), (0.15, -0.06, 0.27, 0.07), (-0.25, 0.12, 0.4, 0.15)]
    parts = [rod((0, 0, 0), (0, 0, 0.15), 0.028, M.BARK)]
    for *centre, radius in clumps:
        parts += [ball(centre, radius, M.LEAVES), rod((0, 0, 0.12), centre, 0.012, M.BARK)]
    return placed(join(parts), scale=1.12)


def cactus() -> Mesh:
    stems = [((0, 0, 0), (0, 0, 0.22)), ((0, -0.05, 0.09), (0, 0.05, 0.09))]
    stems += [((0, side, 0.08), (0, side, 0.17)) for side in (-0.05, 0.05)]
    return join(rod(*ends, 0.016, M.CACTUS) for ends in stems)


def wind_sock() -> Mesh:
    return join(ball((0.01 * (-1) ** i, 0, -0.04 * i), 0.022, M.SOCK) for i in range(9))


def pickup(paint: int, trim: int) -> Mesh:
    """It faces +x, as the other movers do."""
    wheel = placed(
        lathe([(0, -0.05), (0.02, -0.05), (0.02, 0.05), (0, 0.05)], 6, trim),
        0,
        (np.pi / 2, 0, 0),
    )
    return join(
        [
            block((0, 0, 0.016), (0.25, 0.092, 0.04), paint),
            block((0.012, 0, 0.056), (0.085, 0.08, 0.02), trim),
            block((0.005, 0, 0.076), (0.08, 0.08, 0.007), paint),
            block((-0.02, 0, 0.056), (0.02, 0.082, 0.02), paint),
            block((0, 0, 0.014), (0.256, 0.07, 0.014), trim),
            *(placed(wheel, (x, 0, 0.02)) for x in (-0.07, 0.085)),
        ]
    )


def pedestrian() -> Mesh:
    legs = [rod((0.005 * s, -0.01 * s, 0), (0.005 * s, 0, 0.047), 0.0045, M.JEANS) for s in (-1, 1)]
    arms = [block((0.012 * s, 0, 0.044), (0.004, 0.004, 0.032), M.SKIN) for s in (-1, 1)]
    body = block((0, 0, 0.045), (0.019, 0.011, 0.034), M.SHIRT)
    return join([*legs, *arms, body, ball((0, 0, 0.087), 0.007, M.SKIN)])


def baby_yoda() -> Mesh:
    robe = lathe([(0.05, 0), (0.027, 0.075), (0.036, 0.11), (0, 0.115)], 7, M.ROBE)
    ears = ball((0, 0, 0.13), (0.008, 0.075, 0.011), M.GREEN_SKIN, 4)
    arms = rod((0.02, -0.05, 0.08), (0.02, 0.05, 0.08), 0.011, M.ROBE)
    return join([robe, arms, ears, ball((0, 0, 0.125), (0.028, 0.033, 0.022), M.GREEN_SKIN)])


def walls() -> np.ndarray:
    """The fence, the tunnel's sides, the boards, and the trunks. Foliage stops nothing."""
    rows: list[Any] = [(a, b, 0.005, -1, 0.5) for a, b in pairwise(_FENCE)]
    for y in (-2.3 - 0.213, -2.3 + 0.213):
        rows += [((-3.45, y), (-2.85, y), 0.058, -1, 0.6)]
    for x, y, z, yaw in course.BOARDS:
        half = course.FRAME_M[0] / 2 * np.array([np.cos(yaw), np.sin(yaw)])
        rows += [(np.subtract((x, y), half), np.add((x, y), half), 0.005, z - 0.2, z + 0.08)]
    posts = *course.FIRS, *course.OAKS, course.GREAT_TREE, course.CACTUS, course.PARKED_CAR
    return np.array(rows + [(at, at, 0.02, -1, 0.3) for at in posts], WALL)
