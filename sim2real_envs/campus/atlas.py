"""Many maps, built once and packed for compiled code: their road graphs, road masks and trees."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from ..engine.jit import Record, inlined
from ..engine.paths import distances_along
from ..engine.scene import Detail, Scene, record
from .figures import figures
from .maps import Map
from .streets import ROAD_PX_PER_M, build_streets
from .surfaces import textures

_LONGEST_EDGE_M = 70.0  # and no edge is a loop
_JOIN_WITHIN_M = 2.0

# An edge's nodes count from its own map's first. Node n has edges `touching[first[n]:first[n + 1]]`.
EDGE = record(nodes=("i8", 2), first_point="i8", end_point="i8", length_m="f8", width_m="f8")
_SHEET = record(
    first_edge="i8", end_edge="i8", first_node="i8", nodes="i8", first_tree="i8", end_tree="i8",
    mesh="i8", first_byte="i8", rows="i8", row_bytes="i8", origin=("f8", 2),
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
    meshes, details = (part.copy() for part in figures())
    sheets, edges, paths, touching, trees, bits = [], [], [], [], [], []
    tree_count = byte_count = point_count = 0
    for campus, seed in zip(campuses, seeds, strict=True):
        streets, first_edge, nodes = build_streets(campus, seed), len(edges), {}
        for path, width_m in _graph(campus):
            ends = [nodes.setdefault(tuple(path[i].round(2)), len(nodes)) for i in (0, -1)]
            edges.append(
                (ends, point_count, point_count + len(path), distances_along(path)[-1], width_m)
            )
            paths.append(path)
            point_count += len(path)
        first_node = len(touching)
        touching += [[] for _ in nodes]
        for index in range(first_edge, len(edges)):
            for node in edges[index][0]:
                touching[first_node + node].append(index)
        counts = (
            first_edge,
            len(edges),
            first_node,
            len(nodes),
            tree_count,
            tree_count + len(streets.trees),
        )
        sheets.append((*counts, len(meshes), byte_count, *streets.road_bits.shape, streets.origin))
        details[len(meshes) + 1] = Detail(colour_only=True)
        meshes += [streets.fixed, streets.paint]
        trees.append(streets.trees)
        bits.append(streets.road_bits.ravel())
        tree_count, byte_count = tree_count + len(trees[-1]), byte_count + len(bits[-1])
    atlas = Atlas(
        np.array(sheets, _SHEET),
        np.array(edges, EDGE),
        np.cumsum([0, *map(len, touching)]),
        np.concatenate(touching),
        np.concatenate(paths),
        np.concatenate(list(map(distances_along, paths))),
        np.concatenate(trees),
        np.concatenate(bits),
    )
    return Scene(meshes, textures(), 30.0, details), atlas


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
    pieces = shapely.get_parts(shapely.union_all(np.r_[lines, links], grid_size=0.01))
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


@inlined
def is_road(atlas: Atlas, sheet: Record, x: float, y: float) -> bool:
    column, row = (x - sheet.origin[0]) * ROAD_PX_PER_M, (y - sheet.origin[1]) * ROAD_PX_PER_M
    if not (0 <= column < 8 * sheet.row_bytes and 0 <= row < sheet.rows):
        return False
    byte = atlas.road_bits[sheet.first_byte + int(row) * sheet.row_bytes + int(column) // 8]
    return (byte >> (7 - int(column) % 8)) & 1 == 1
