"""The course's measurements, in metres and radians, in the frame of its Gazebo world."""

import math

import numpy as np

from ..engine.vehicles.terrain import Chassis

EDITIONS = (2024, 2025)
TILE_M = np.array([1.0, 0.9226])
HALF_SIZE_M = (6.0, 2.77)
CHASSIS = Chassis(0.06, 0.09, 0.1, 0.105)

# Where a road's centre line turns. Paving ends at the first pink line, and the field lies between
# the second and the third.
PAVED_ROAD = [
    (5.5, 2.77), (5.5, 1.384), (4.5, 1.384), (4.5, -0.461), (5.5, -0.461), (5.5, -2.307),
    (4.5, -2.307), (4.5, -1.384), (3.5, -1.384), (3.5, -2.307), (1.5, -2.307), (1.5, -1.384),
    (0.5, -1.384), (0.5, 0.0),
]  # fmt: skip
FAR_SIDE_OF_LOOP = [
    (4.0, -1.384), (3.5, -1.384), (3.5, -0.461), (1.5, -0.461), (1.5, -1.384), (1.0, -1.384),
]  # fmt: skip
JUNCTIONS = [[(x, -1.9), (x, -0.9)] for x in (3.5, 1.5)]
DIRT_ROAD = [
    (0.5, 0.0), (0.5, 0.461), (2.5, 0.461), (2.5, 2.307), (0.5, 2.307), (0.5, 1.384),
    (-3.5, 1.384), (-3.5, 0.461), (-4.0, 0.461),
]  # fmt: skip
ACROSS_FIELD = [(-4.35, 0.3), (-4.65, -0.4), (-4.65, -0.9), (-4.2, -1.5), (-4.2, -2.307)]
MOUNTAIN_ROAD = [
    (-4.0, -2.307), (-0.5, -2.307), (-0.5, 0.461), (-2.5, 0.461), (-2.5, -1.384), (-1.68, -1.384),
]  # fmt: skip
SUMMIT_LINES = [
    [(-1.68, -1.563), (-1.5, -1.563), (-0.78, -1.25), (-0.7, -0.7), (-1.0, -0.35), (-1.0, -0.11)],
    [(-1.86, -1.2), (-1.68, -1.03), (-1.68, -0.11)],
]
FINISH = (-1.3, -1.384)
SUMMIT_M = 1.77
"""All above this height is the summit, which has no road to keep to."""
EDGE_LINE_TILES, CHAMFER_TILES, LINE_WIDTH_M = 0.1935, 0.227, 0.031

START = (5.5, 2.5, -math.pi / 2)
PINK_LINES = [(0.5, 0.015, math.pi / 2), (-3.984, 0.461, math.pi), (-3.984, -2.307, 0.0)]
CROSSWALK = (4.5, 0.463)
TUNNEL_X, TUNNEL_Y = (-3.66, -2.75), (-2.5, -2.1)
LAKE_X, LAKE_Y = (-2.86, -0.24), (0.85, 2.77)

BOARDS = np.array([
    (5.81, 1.64, 0.04, 0.0), (5.16, -1.35, 0.04, 0.0), (4.0, -1.67, 0.04, -1.57),
    (0.83, -0.54, 0.04, 3.14), (0.83, 1.5, 0.04, 0.0), (-3.41, 1.71, 0.04, -1.57),
    (-3.8, -2.01, 0.04, 1.57), (-0.9, -1.2, 1.86, 1.57),
])  # fmt: skip
"""The centre of each frame, and its yaw. It faces along its own +y."""
FRAME_M = (0.2, 0.01, 0.16)
PLATE_M, PLATE_CENTRE_M = (0.15, 0.1), (0.0, 0.01, 0.02)

FIRS = [(5, 2), (4.2, 1.4), (5, 0.9), (5, 0), (4.1, -0.3), (5, -1.8), (5, -0.9), (1, -1.8)]
OAKS = [
    (2.8, 0.4), (3, 1), (3, 2), (2.8, 2.5), (1, 1), (2, 1), (2, 1.8), (1, 1.8), (0.2, 0.8), (0, 2),
    (0.92, -0.92),
]  # fmt: skip
GREAT_TREE, CACTUS, PARKED_CAR = (2.5, -1.5), (-5.3, 0.5), (-4.14, -2.56)


def chamfered(corners: np.ndarray, cut_tiles: float = CHAMFER_TILES) -> np.ndarray:
    """A path along the grid, with each corner cut straight across."""
    cuts = np.sign(np.diff(corners, axis=0).round(3)) * cut_tiles * TILE_M
    inner = np.stack([corners[1:-1] - cuts[:-1], corners[1:-1] + cuts[1:]], axis=1)
    return np.r_[corners[:1], inner.reshape(-1, 2), corners[-1:]]


def over_causeway(path: np.ndarray, edition: int) -> np.ndarray:
    """A path that crosses the lake straight towards -x, bent and narrowed as in that edition."""
    if edition == 2024:
        return path
    xs = np.array([-0.24, -0.72, -1.2, -1.68, -2.16, -2.64, -2.86])
    centres = np.array([1.384, 1.55, 1.92, 1.775, 1.545, 1.384, 1.384])
    narrowing = np.array([1, 0.64, 0.64, 0.64, 0.64, 0.64, 0.9])
    crossing = np.flatnonzero((path[:-1, 0] >= xs[0]) & (path[1:, 0] <= xs[-1]))[0]
    ys = centres + narrowing * (path[crossing, 1] - centres[0])
    return np.r_[path[path[:, 0] > xs[0]], np.c_[xs, ys], path[path[:, 0] < xs[-1]]]


def centre_line(edition: int) -> np.ndarray:
    """The route, from the start to the last board."""
    paved, dirt, mountain = (
        chamfered(np.array(road)) for road in (PAVED_ROAD, DIRT_ROAD, MOUNTAIN_ROAD)
    )
    dirt = over_causeway(dirt, edition)
    return np.r_[[START[:2]], paved[1:-1], dirt, ACROSS_FIELD, mountain, [FINISH]]
