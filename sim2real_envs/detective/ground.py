"""The land, and the roads painted on it."""

import cv2
import numpy as np

from ..engine.scene.layout import Mesh
from ..engine.scene.shapes import between, drape, faces, join, offset, sheet
from . import course
from .course import HALF_SIZE_M, LAKE_X, LAKE_Y, LINE_WIDTH_M, TILE_M
from .surfaces import M

ROAD_MAP_PX_PER_M = 100
_LAYER_M = 0.0004  # between coats of paint
_PEAK_M, _LAKE_BED_M = 1.82, -0.29
_MOUNTAIN_X = (-3.12, -0.1)
_ROWS_Y = np.linspace(-HALF_SIZE_M[1], HALF_SIZE_M[1], 26)

# The x, y, height, reach along x and reach along y.
_MOUNDS = [(-4.08, -0.55, 0.27, 0.76, 0.66), (-5.04, 1.44, 0.14, 0.75, 0.62)]
_MOUNDS += [(-5.04, -1.89, 0.12, 0.48, 0.5)]
_RIDGES = [(-3.6, -0.55, 0.18, 0.48, 1.0), (-3.12, -0.55, 0.12, 0.48, 1.3)]
_RIDGES += [(-4.56, 1.1, 0.08, 0.48, 0.55)]

# The mountain road's height along each of its four sides, against x or y.
_RAMP = [(-3.6, 0), (-3.12, 0.17), (-2.86, 0.29), (-2.16, 0.56), (-1.68, 0.72), (-1.2, 0.84)]
_RAMP += [(-0.72, 0.9)]
_UNDER_CAP = [(-1.66, 0.9), (-1.44, 0.96), (-1.22, 1.05), (-1.0, 1.12), (-0.78, 1.17)]
_UNDER_CAP += [(-0.55, 1.21), (-0.11, 1.24)]
_ABOVE_LAKE = [(-1.68, 1.44), (-1.2, 1.24)]
_LAST_CLIMB = [(-1.0, 1.82), (-0.56, 1.61), (-0.33, 1.52), (-0.11, 1.44)]


def land(edition: int) -> Mesh:
    """All that carries weight, but for the overhang."""
    (right, top), left = HALF_SIZE_M, _MOUNTAIN_X[0]
    level = [
        (M.LAWN, 4, right, -top, top),
        (M.LAWN, 0, 4, -top, 0),
        (M.DIRT, 0, 4, 0, top),
        (M.DIRT, _MOUNTAIN_X[1], 0, -top, LAKE_Y[0]),
        (M.DIRT, LAKE_X[1], 0, *LAKE_Y),
        (M.DIRT, left, LAKE_X[0], *LAKE_Y),
    ]
    plains = [_level(_rectangle(*box), 0, material) for material, *box in level]
    return join([*plains, *_field(edition), _mountain(edition), *_lake(edition)])


def overhang() -> Mesh:
    """The summit's rim, which juts out above the road."""
    ys = [-1.66, -1.44, -1.22, -0.55, -0.33, -0.11]
    root, rim = [-1.03] * 6, [-0.82, -0.82, -0.48, -0.48, -0.82, -0.82]
    under = [-1.03, -1.03, -0.79, -0.79, -1.03, -1.03]
    rows = (root, 1.8), (rim, 1.79), (under, 1.65), (root, 1.6)
    grid = np.array([[(x, y, z) for x, y in zip(xs, ys, strict=True)] for xs, z in rows])
    return join([sheet(grid, M.DIRT), faces([grid[::-1, 0], grid[:, -1]], M.DIRT)])


def water() -> Mesh:
    return _level(_rectangle(*LAKE_X, *LAKE_Y), -0.05, M.WATER)


def _rectangle(left: float, right: float, bottom: float, top: float) -> np.ndarray:
    return np.array([(left, bottom), (right, bottom), (right, top), (left, top)])


def _level(outlines: np.ndarray, height_m: float, material: int) -> Mesh:
    return faces(np.insert(outlines, 2, height_m, axis=-1), material)


def _along(profile: list[tuple[float, float]], at: np.ndarray) -> np.ndarray:
    return np.interp(at, *np.transpose(profile))


def _field_heights(x: np.ndarray, y: np.ndarray, edition: int) -> np.ndarray:
    heights = np.where((y > -2.6) & (y < -1.8) & (x > -3.6), _along(_RAMP, x), 0)
    for centre_x, centre_y, height, reach_x, reach_y in _MOUNDS + _RIDGES * (edition == 2025):
        rise = height * (1 - ((y - centre_y) / reach_y) ** 2 - np.abs(x - centre_x) / reach_x)
        heights = np.maximum(heights, np.where((rise > 0.045) & (abs(y - 0.6) > 0.1), rise, 0))
    return heights


def _field(edition: int) -> list[Mesh]:
    """In strips along y, whose level stretches are single faces."""
    xs, strips = np.linspace(-HALF_SIZE_M[0], _MOUNTAIN_X[0], 7), []
    x, y = np.meshgrid(xs, _ROWS_Y, indexing="ij")
    grid = np.dstack([x, y, _field_heights(x, y, edition)])
    for index in range(len(xs) - 1):
        strip = grid[index : index + 2]
        is_needed = np.convolve(strip[..., 2].any(axis=0), [1, 1, 1], "same") > 0
        is_needed[[0, -1]] = True
        strips.append(sheet(strip[:, is_needed], M.DIRT))
    return strips


def _mountain(edition: int) -> Mesh:
    """A ledge that spirals round a core. The 2025 ledge is narrower on two sides."""
    outer_x, outer_y = (-2.86, 0.77) if edition == 2024 else (-2.76, 0.68)
    xs = [_MOUNTAIN_X[0], outer_x, -2.16, -1.92, -1.68, -1.2, -1.03, -0.72, -0.24, _MOUNTAIN_X[1]]
    ys = [*_ROWS_Y[:2], *_ROWS_Y[4:14], outer_y, LAKE_Y[0]]
    x, y = np.meshgrid(xs, ys, indexing="ij")
    z = np.select(
        [y < -1.8, x > -0.8, y > 0, x < -2],
        [_along(_RAMP, x), _along(_UNDER_CAP, y), _along(_ABOVE_LAKE, x), _along(_LAST_CLIMB, y)],
        np.minimum(_PEAK_M, 1.8 - 0.12 * (x + 1.03)),
    )
    z[:, 0] = z[:, -1] = z[-1] = 0
    z[0] = np.interp(ys, _ROWS_Y, _field_heights(np.full(26, xs[0]), _ROWS_Y, edition))
    return sheet(np.dstack([x, y, z]), M.DIRT)


def _lake(edition: int) -> list[Mesh]:
    """The causeway and its banks, and the lake's own. The water hides that there is no bed."""
    ends = np.array(LAKE_X[::-1])
    sides = [course.over_causeway(np.c_[ends, [y, y]], edition) for y in (1.71, 1.11)]
    rows = [
        np.c_[side + np.array([0, shift]), np.full(len(side), z)]
        for side, shift, z in (
            (sides[0], 0.17, _LAKE_BED_M),
            (sides[0], 0, 0),
            (sides[1], 0, 0),
            (sides[1], -0.12, _LAKE_BED_M),
        )
    ]
    shore = np.insert(_rectangle(*LAKE_X, *LAKE_Y), 2, 0, axis=1)
    banks = np.stack([shore, shore + np.array([0, 0, _LAKE_BED_M])], axis=1)[[3, 0, 1, 2]]
    return [sheet(np.stack(rows, axis=1), M.DIRT), sheet(banks, M.DIRT)]


def _edges(corners: list[tuple[float, float]], edition: int) -> list[np.ndarray]:
    """The middles of a road's left and right lines."""
    reach_m = course.EDGE_LINE_TILES * TILE_M
    edges = [course.chamfered(offset(np.array(corners), side * reach_m)) for side in (1, -1)]
    is_causeway = corners is course.DIRT_ROAD
    return [course.over_causeway(edge, edition) if is_causeway else edge for edge in edges]


def _road(corners: list[tuple[float, float]], edition: int, margin_m: float) -> np.ndarray:
    left, right = _edges(corners, edition)
    return between(offset(left, margin_m), offset(right, -margin_m))


def _stroke(path: np.ndarray) -> np.ndarray:
    return between(offset(path, LINE_WIDTH_M / 2), offset(path, -LINE_WIDTH_M / 2))


def _bar(x: float, y: float, size_m: tuple[float, float]) -> np.ndarray:
    return _rectangle(-0.5, 0.5, -0.5, 0.5) * size_m + (x, y)


_PAVED = course.PAVED_ROAD, course.FAR_SIDE_OF_LOOP, *course.JUNCTIONS
_UNPAVED = course.DIRT_ROAD, course.MOUNTAIN_ROAD


def markings(edition: int, ground: Mesh, cap: Mesh) -> Mesh:
    """Paved roads are a white strip under a narrower dark one, so that junctions merge."""
    inside, (x, y) = -LINE_WIDTH_M / 2, course.CROSSWALK
    coats = [
        (M.PAINT, 1, np.concatenate([_road(road, edition, -inside) for road in _PAVED])),
        (M.ASPHALT, 2, np.concatenate([_road(road, edition, inside) for road in _PAVED])),
        (M.PAINT, 3, [_bar(x + 0.0645 * i, y, (0.032, 0.3)) for i in range(-2, 3)]),
        (M.RED, 3, [_bar(x, y + side * 0.268, (0.32, 0.03)) for side in (-1, 1)]),
        (M.PINK, 3, [_bar(*course.PINK_LINES[0][:2], (0.32, 0.03))]),
        (M.PINK, 3, [_bar(*line[:2], (0.032, 0.3)) for line in course.PINK_LINES[1:]]),
    ]
    edges = [edge for road in _UNPAVED for edge in _edges(road, edition)]
    strokes = np.concatenate([_stroke(edge) for edge in edges])
    summit_strokes = np.concatenate([_stroke(np.array(line)) for line in course.SUMMIT_LINES])
    both = join([ground, cap])
    is_summit = both.corners[..., 2].min(axis=1) > course.SUMMIT_M
    summit = Mesh(both.corners[is_summit], both.uvs[is_summit], both.materials[is_summit])
    tracks = np.concatenate([_road(road, edition, inside) for road in _UNPAVED])
    return join(
        [
            *(_level(np.array(bars), coat * _LAYER_M, material) for material, coat, bars in coats),
            drape(tracks, ground, _LAYER_M, M.DIRT_ROAD),
            drape(strokes, ground, 2 * _LAYER_M, M.CHALK),
            drape(summit_strokes, summit, 2 * _LAYER_M, M.CHALK),
        ]
    )


def road_map(edition: int) -> np.ndarray:
    """1 where a wheel may be, by x then y from the lowest corner: on a road, or in the field."""
    roads = [_road(road, edition, LINE_WIDTH_M / 2) for road in (*_PAVED, *_UNPAVED)]
    field = [_rectangle(-6, -4, -2.77, 2.77), _rectangle(-4, _MOUNTAIN_X[0], -2.13, 0.46)]
    picture = np.zeros(np.multiply(HALF_SIZE_M, 2 * ROAD_MAP_PX_PER_M).astype(int), np.uint8)
    for outline in np.concatenate([*roads, field]):
        pixels = ((outline + HALF_SIZE_M) * ROAD_MAP_PX_PER_M - 0.5)[:, ::-1]
        cv2.fillConvexPoly(picture, (16 * pixels).round().astype(np.int32), 1, shift=4)
    return picture
