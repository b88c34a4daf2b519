"""Many maps, built once and packed for compiled code: their road graphs, road masks and trees."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import shapely

from ..engine.kernels.jit import Record, inlined
from ..engine.scene.layout import Detail, Scene, record
from ..engine.scene.paths import distances_along
from .maps import Map
from .scenery.models import all_models
from .scenery.streets import ROAD_PX_PER_M, build_streets
from .scenery.surfaces import textures

_LONGEST_EDGE_M = 70.0  # and no edge is a loop
_JOIN_WITHIN_M = 2.0
_CORNER_RAD = math.radians(60)

# An edge's nodes count from its own map's first. `first` says where a node's are in `touching`.
EDGE = record(nodes=("i8", 2), first_point="i8", end_point="i8", length_m="f8", width_m="f8")
_SHEET = record(
    first_edge="i8", end_edge="i8", first_node="i8", nodes="i8", first_tree="i8", end_tree="i8",
    mesh="i8", first_byte="i8", rows="i8", row_bytes="i8", origin=("f8", 2),
    sure_start="i8",
)  # fmt: skip


class Atlas(NamedTuple):
    sheets: np.ndarray
    edges: np.ndarray
    first: np.ndarray
    touching: np.ndarray
    points: np.ndarray
    along_m: np.ndarray
    trees: np.ndarray
    road_bits: np.ndarray


def build_atlas(campuses: Sequence[Map], seeds: Sequence[int]) -> tuple[Scene, Atlas]:
    """Each map has two meshes: all that is fixed, then its paint."""
    meshes, details = list(all_models()[0]), dict(all_models()[1])
    all_streets = list(map(build_streets, campuses, seeds))
    sheets = np.zeros(len(campuses), _SHEET)
    edges: list[tuple[Any, ...]] = []
    paths: list[np.ndarray] = []
    touching: list[list[int]] = []
    for sheet, campus, streets in zip(sheets, campuses, all_streets, strict=True):
        sheet["first_edge"], sheet["first_node"], sheet["mesh"] = (
            len(edges),
            len(touching),
            len(meshes),
        )
        nodes: dict[tuple[float, ...], int] = {}
        for path, width_m in _graph(campus):
            ends = [nodes.setdefault(tuple(path[i].round(2)), len(nodes)) for i in (0, -1)]
            touching += [[] for _ in range(sheet["first_node"] + len(nodes) - len(touching))]
            for node in ends:
                touching[sheet["first_node"] + node].append(len(edges))
            edges.append((ends, 0, 0, distances_along(path)[-1], width_m))
            paths.append(path)
        sheet["end_edge"], sheet["nodes"], sheet["origin"] = len(edges), len(nodes), streets.origin
        sheet["rows"], sheet["row_bytes"] = streets.road_bits.shape
        details[len(meshes) + 1] = Detail(colour_only=True)
        meshes += [streets.fixed, streets.paint]
    packed_edges = np.array(edges, EDGE)
    points, packed_edges["first_point"], packed_edges["end_point"] = _packed(paths)
    trees, sheets["first_tree"], sheets["end_tree"] = _packed([s.trees for s in all_streets])
    road_bits, sheets["first_byte"], _ = _packed([s.road_bits.ravel() for s in all_streets])
    slots, _, ends = _packed(touching)
    along_m = np.concatenate(list(map(distances_along, paths)))
    atlas = Atlas(sheets, packed_edges, np.r_[0, ends], slots, points, along_m, trees, road_bits)
    return Scene(meshes, textures(), details), atlas


def _packed(parts: Sequence[Any]) -> tuple[np.ndarray, np.ndarray, Any]:
    """End to end, with where each starts and ends."""
    bounds = np.cumsum([0, *map(len, parts)])
    return np.concatenate(parts), bounds[:-1], bounds[1:]


def _graph(campus: Map) -> list[tuple[np.ndarray, float]]:
    """Roads cut where they meet, and where one ends just short of another."""
    lines, widths_m = map(np.array, zip(*campus.roads, strict=True))
    tree, ends = (
        shapely.STRtree(lines),
        np.r_[shapely.get_point(lines, 0), shapely.get_point(lines, -1)],
    )
    end, other = tree.query(ends, "dwithin", _JOIN_WITHIN_M)
    gaps = shapely.get_coordinates(shapely.shortest_line(ends[end], lines[other])).reshape(-1, 2, 2)
    spans = gaps[:, 1] - gaps[:, 0]
    lengths_m = np.linalg.norm(spans, axis=1, keepdims=True)
    gaps[:, 1] += 0.002 * spans / np.maximum(lengths_m, 1e-12)  # so that rounding cannot part them
    links = shapely.linestrings(gaps[lengths_m[:, 0] > 0])
    network = shapely.union_all(np.r_[lines, links], grid_size=0.01)
    pieces = [leg for line in shapely.get_parts(network) for leg in _between_corners(line)]
    middles = shapely.line_interpolate_point(pieces, 0.5, normalized=True)
    edges = []
    for piece, width_m in zip(pieces, widths_m[tree.nearest(middles)], strict=True):
        count = max(math.ceil(piece.length / _LONGEST_EDGE_M), 3 if piece.is_closed else 1)
        steps = max(1, round(piece.length / count / 2))
        shares = np.linspace(0, 1, count * steps + 1)
        points = shapely.get_coordinates(
            shapely.line_interpolate_point(piece, shares, normalized=True)
        )
        edges += [(points[i * steps : (i + 1) * steps + 1], width_m) for i in range(count)]
    return edges


def _between_corners(line: Any) -> list[Any]:
    """A corner needs a node, so that nothing is put in the way of a robot that turns there."""
    points = shapely.get_coordinates(line)
    spans = np.diff(points @ (1, 1j))
    corners = 1 + np.flatnonzero(abs(np.angle(spans[1:] * spans[:-1].conj())) > _CORNER_RAD)
    return [shapely.LineString(points[a : b + 1]) for a, b in pairwise([0, *corners, len(spans)])]


@inlined
def is_road(atlas: Atlas, sheet: Record, x: float, y: float) -> bool:
    column, row = (x - sheet.origin[0]) * ROAD_PX_PER_M, (y - sheet.origin[1]) * ROAD_PX_PER_M
    if not (0 <= column < 8 * sheet.row_bytes and 0 <= row < sheet.rows):
        return False
    byte = atlas.road_bits[sheet.first_byte + int(row) * sheet.row_bytes + int(column) // 8]
    return (byte >> (7 - int(column) % 8)) & 1 == 1
