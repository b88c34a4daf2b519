"""Makes up campuses: a warped grid of curving roads with no dead end, and what lies between."""

from itertools import pairwise
from typing import Any

import numpy as np
import shapely
from shapely.geometry import mapping

from .maps import Building, Green, Map, Road

_BLOCK_M, _JITTER_M = (46.0, 60.0), 6.0
_WIDTHS_M = (4.6, 9.0)
_CURVE = np.linspace(0, 1, 7)[:, None]


def generate(seed: int) -> Map:
    rng = np.random.default_rng([seed, 0])
    roads = _roads(rng)
    lines = shapely.multilinestrings([road.line for road in roads])
    blocks = shapely.get_parts(shapely.polygonize([road.line for road in roads]))
    outskirts = shapely.envelope(lines).buffer(28, join_style="mitre") - shapely.union_all(blocks)
    greenness, density = rng.uniform(0.25, 1), rng.uniform(0.2, 1)
    greens = [
        Green(block, bool(rng.random() < 0.4))
        for block in (*blocks, outskirts)
        if rng.random() < greenness
    ]
    return Map(roads, _buildings(rng, roads, density), greens)


def generate_map(seed: int) -> dict[str, Any]:
    """A campus as GeoJSON, in metres."""
    campus: Any = generate(seed)
    features = [
        {"type": "Feature", "geometry": mapping(shape), "properties": {"kind": kind, key: value}}
        for kind, key, parts in zip(
            ("road", "building", "green"), ("width", "height", "hedge"), campus, strict=True
        )
        for shape, value in parts
    ]
    return {"type": "FeatureCollection", "features": features}


def _roads(rng: np.random.Generator) -> list[Road]:
    axes = [np.array([-1, 0, 1]) * rng.uniform(*_BLOCK_M, 3) for _ in range(2)]
    nodes = np.dstack(np.meshgrid(*axes)).reshape(9, 2) + rng.uniform(-1, 1, (9, 2)) * _JITTER_M
    ring, spokes = [0, 1, 2, 5, 8, 7, 6, 3], rng.permutation([1, 3, 5, 7])[: rng.integers(2, 5)]
    ends, paths = [*zip(ring, np.roll(ring, -1), strict=True), *((4, s) for s in spokes)], []
    for a, b in nodes[np.array(ends)]:
        bulge, wiggle = rng.uniform(-1, 1, 2) * (0.11, 0.05) * (rng.random() < 0.7)
        sway = bulge * np.sin(np.pi * _CURVE) + wiggle * np.sin(2 * np.pi * _CURVE)
        paths.append([*(a + _CURVE * (b - a) + sway * (b - a)[::-1] * (-1, 1))[:-1], b])
    for node, corner in enumerate(nodes):
        meeting = [(i, pair.index(node)) for i, pair in enumerate(ends) if node in pair]
        if len(meeting) == 2:
            _round_off(corner, [(paths[index], end) for index, end in meeting])
    widths_m = rng.uniform(*_WIDTHS_M, len(paths)).round(1).tolist()
    return [
        Road(shapely.LineString(p).simplify(0.01), w) for p, w in zip(paths, widths_m, strict=True)
    ]


def _round_off(corner: np.ndarray, roads: list[tuple[list[np.ndarray], int]]) -> None:
    """Two roads that meet alone become a bend. Each is given with which of its ends meets."""
    before, after = (path[-2 if end else 1] for path, end in roads)
    share = np.array([[0.25], [0.5], [0.75]])
    bend = (1 - share) ** 2 * before + 2 * share * (1 - share) * corner + share**2 * after
    for (path, end), nearer in zip(roads, bend[::2], strict=True):
        path[slice(-1, None) if end else slice(1)] = [nearer, bend[1]] if end else [bend[1], nearer]


def _buildings(rng: np.random.Generator, roads: list[Road], density: float) -> list[Building]:
    """In rows along both sides of each road, wherever they are clear of every road."""
    outlines = []
    for line, width_m in roads:
        for side in (-1, 1):
            edges_m = np.cumsum([rng.uniform(0, 6), *rng.uniform(9, 22, 5)])
            stops = shapely.get_coordinates(
                shapely.line_interpolate_point(line, edges_m[edges_m < line.length])
            )
            setback_m = width_m / 2 + 3 + rng.exponential(3)
            for a, b in pairwise(stops):
                outwards = side * (b - a)[::-1] * (-1, 1) / np.linalg.norm(b - a)
                near, far = (setback_m + rng.uniform((0, 9), (1.5, 15)))[:, None] * outwards
                b = a + (b - a) * rng.choice([1, 0.8])
                if rng.random() < density:
                    outlines.append([a + near, b + near, b + far, a + far])
    shapes = shapely.polygons(np.reshape(outlines, (-1, 4, 2)))
    lines, widths_m = map(np.array, zip(*roads, strict=True))
    is_clear = (shapely.distance(shapes[:, None], lines) > widths_m / 2 + 2.5).all(axis=1)
    return [Building(shape, 3.5 * int(rng.integers(2, 5))) for shape in shapes[is_clear]]
