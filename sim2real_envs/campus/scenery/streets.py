"""Turns a map into what is drawn, and into where its road is."""

from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely

from ...engine.scene.layout import Mesh
from ...engine.scene.shapes import join
from ..maps import Map, road_surface
from . import surfaces

ROAD_PX_PER_M = 8
KERB_M = 0.12
MOST_TREES = 1500
_TOLERANCE_M, _BEYOND_M = 0.1, 400.0
_HEDGE_M = (0.8, 1.3)  # thick and high


class Streets(NamedTuple):
    fixed: Mesh
    paint: Mesh
    trees: np.ndarray
    road_bits: np.ndarray
    """By y then x from `origin`, packed eight to a byte."""
    origin: np.ndarray


def build_streets(campus: Map, seed: int) -> Streets:
    """The road is the floor, and all the rest stands a kerb's height above it."""
    rng = np.random.default_rng([seed, 1])
    road = road_surface(campus.roads).simplify(_TOLERANCE_M)
    street = road.buffer(rng.uniform(1.5, 3), quad_segs=1).simplify(3 * _TOLERANCE_M)
    things = [shape for shape, _ in (*campus.buildings, *campus.greens)]
    town = shapely.box(*shapely.total_bounds([street, *things])).buffer(5, join_style="mitre")
    world = town.buffer(_BEYOND_M, join_style="mitre")
    lawns = shapely.difference([green.outline for green in campus.greens], street)
    hedged = [lawn for lawn, green in zip(lawns, campus.greens, strict=True) if green.has_hedge]
    parts = [
        _floor(town, 0, surfaces.ASPHALT),
        _floor(town - road, KERB_M, surfaces.PAVING),
        _floor([*lawns, world - town], KERB_M + 0.02, surfaces.GRASS),
        _walls(_sides(road)[:, ::-1], KERB_M, surfaces.KERB),
        _hedges(hedged, street, rng),
        *(
            _building(outline, height_m, surfaces.FIRST_FACADE + index % surfaces.FACADES)
            for index, (outline, height_m) in enumerate(campus.buildings)
        ),
    ]
    trees = _trees(campus, road, lawns, rng)
    return Streets(join(parts), _paint(campus, road, rng), trees, *_rasterised(road))


def _flat(plans: np.ndarray, height_m: float, material: int) -> Mesh:
    return Mesh(np.insert(plans, 2, height_m, axis=2), plans, np.full(len(plans), material))


def _floor(areas: Any, height_m: float, material: int) -> Mesh:
    triangles = shapely.orient_polygons(
        shapely.get_parts(shapely.constrained_delaunay_triangles(areas))
    )
    return _flat(
        shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, [0, 1, 2, 2]], height_m, material
    )


def _sides(areas: Any) -> np.ndarray:
    """The start and end of each side, with the area on its left."""
    rings = shapely.get_rings(shapely.orient_polygons(shapely.get_parts(areas)))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    return np.stack([points[:-1], points[1:]], axis=1)[ring[:-1] == ring[1:]]


def _walls(sides: np.ndarray, height_m: float, material: int) -> Mesh:
    """They face to the right of each side."""
    heights = np.broadcast_to([0, 0, height_m, height_m], (len(sides), 4))
    along_m = np.linalg.norm(sides[:, 1] - sides[:, 0], axis=1)[:, None] * (0, 1, 1, 0)
    corners = np.dstack([sides[:, [0, 1, 1, 0]], heights])
    return Mesh(corners, np.dstack([along_m, -heights]), np.full(len(sides), material))


def _building(outline: Any, height_m: float, material: int) -> Mesh:
    return join([_walls(_sides(outline), height_m, material), _floor(outline, height_m, material)])


def _strips(sides: np.ndarray, right_m: float, left_m: float) -> np.ndarray:
    spans = sides[:, 1] - sides[:, 0]
    lefts = spans[:, ::-1] * (-1, 1) / np.maximum(np.linalg.norm(spans, axis=1)[:, None], 1e-9)
    return sides[:, [0, 1, 1, 0]] + lefts[:, None] * np.c_[[-right_m, -right_m, left_m, left_m]]


def _hedges(lawns: list[Any], street: Any, rng: np.random.Generator) -> Mesh:
    """Along the edges of lawns that border the sidewalk, with gaps."""
    sides = _sides(shapely.segmentize(np.array(lawns, object), 25))
    borders = shapely.dwithin(street, shapely.points(sides.mean(axis=1)), 0.5)
    plans = _strips(sides[borders & (rng.random(len(sides)) < 0.75)], 0, _HEDGE_M[0])
    faces = np.stack([plans, np.roll(plans, -1, axis=1)], axis=2).reshape(-1, 2, 2)
    return join(
        [_walls(faces, _HEDGE_M[1], surfaces.HEDGE), _flat(plans, _HEDGE_M[1], surfaces.HEDGE)]
    )


def _trees(campus: Map, road: Any, lawns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Thickest near the roads: on lawns, and a few on paving."""
    kerbs = road.boundary
    count = min(MOST_TREES, int(kerbs.length * rng.uniform(0.1, 0.3)))
    spots = shapely.get_coordinates(
        shapely.line_interpolate_point(kerbs, rng.random(count) * kerbs.length)
    )
    points = shapely.points(spots + rng.normal(0, 7, (count, 2)))
    outlines = shapely.STRtree([building.outline for building in campus.buildings])
    is_kept = rng.random(count) < 0.2
    is_kept[shapely.STRtree(lawns).query(points, "within")[0]] = True
    is_kept[outlines.query(points, "dwithin", 1.5)[0]] = False
    shapely.prepare(road)
    return shapely.get_coordinates(points[is_kept & ~shapely.dwithin(road, points, 1.2)])


def _paint(campus: Map, road: Any, rng: np.random.Generator) -> Mesh:
    """Lines along the kerbs, dashes down the wider roads, and a zebra crossing on some."""
    marks = [np.zeros((0, 4, 2))]
    for line, width_m in campus.roads:
        starts_m = np.arange(8, line.length - 10, 6) if width_m > 5.5 else np.zeros(0)
        ends = shapely.line_interpolate_point(line, (starts_m[:, None] + (0, 2.5)).ravel())
        dashes = shapely.get_coordinates(ends).reshape(-1, 2, 2)
        marks.append(_strips(dashes, 0.06, 0.06))
        if len(dashes) and rng.random() < 0.3:
            lefts_m = np.arange(1, width_m / 2 - 0.6)
            marks += [
                _strips(dashes[:1], 0.25 - left, 0.25 + left) for left in (*-lefts_m, 0, *lefts_m)
            ]
    edges = _flat(_strips(_sides(road), -0.25, 0.37), 0.004, surfaces.EDGE_PAINT)
    return join([edges, _flat(np.concatenate(marks), 0.004, surfaces.WHITE_PAINT)])


def _rasterised(road: Any) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.reshape(road.bounds, (2, 2))
    picture = np.zeros(((high - low)[::-1] * ROAD_PX_PER_M + 1).astype(int), np.uint8)
    rings = map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(road)))
    corners = [(16 * ((ring - low) * ROAD_PX_PER_M - 0.5)).astype(np.int32) for ring in rings]
    return np.packbits(cv2.fillPoly(picture, corners, 1, shift=4), axis=1), low
