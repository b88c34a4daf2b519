"""Cuts a map to the limits, and its buildings back from its roads."""

from collections import Counter
from typing import Any

import numpy as np
import shapely

from ...errors import UsageError
from .ground import Road, road_surface
from .pieces import Piece

MAX_SIDE_M, _MAX_ROAD_M, _MAX_PIECES = 2000.0, 30_000.0, 10_000
_SIDES_M = np.arange(MAX_SIDE_M, 0, -100)
_SURROUNDINGS_M, _SIDEWALK_M = 200.0, 1.5
_LEAST_M = 0.01  # and square metres


def shapes_of(pieces: list[Piece], kind: str | None = None) -> np.ndarray:
    return np.array([piece.shape for piece in pieces if kind in (None, piece.kind)], object)


def road_m(pieces: list[Piece]) -> float:
    return shapely.length(shapes_of(pieces, "road")).sum()


def is_too_much(pieces: list[Piece]) -> bool:
    return road_m(pieces) > _MAX_ROAD_M or len(pieces) > _MAX_PIECES


def reshaped(piece: Piece, shape: Any) -> list[Piece]:
    """A piece for each part of the shape that is of its own sort, and more than a sliver."""
    return [
        piece._replace(shape=part)
        for part in shapely.get_parts(shape)
        if part.geom_type == piece.shape.geom_type
        and (part.length if piece.kind == "road" else part.area) > _LEAST_M
    ]


def cut_to_limits(
    pieces: list[Piece], middle: np.ndarray, left_out: Counter[str]
) -> tuple[list[Piece], float]:
    """What lies in the largest square that keeps within the limits, and that square's side."""
    for side_m in _SIDES_M:
        square = shapely.box(*(middle - side_m / 2), *(middle + side_m / 2))
        roads = _clipped([piece for piece in pieces if piece.kind == "road"], square, left_out)
        if not roads:
            raise UsageError(
                f"no road is within {side_m / 2:,.0f} m of map_center, which is x then y, or "
                "longitude then latitude, as in the map"
            )
        near = shapely.box(*shapely.total_bounds(shapes_of(roads))).buffer(
            _SURROUNDINGS_M, join_style="mitre"
        )
        scenery = [piece for piece in pieces if piece.kind != "road"]
        pieces = [
            *roads,
            *_clipped([piece for piece in scenery if not piece.is_exported], square, left_out),
            *_clipped([piece for piece in scenery if piece.is_exported], square & near, left_out),
        ]
        if not is_too_much(pieces):
            return pieces, side_m
    raise UsageError(
        f"even {_SIDES_M[-1]:g} m of it is over the limit of {_MAX_ROAD_M:,.0f} m of road and "
        f"{_MAX_PIECES:,} features"
    )


def _clipped(pieces: list[Piece], box: Any, left_out: Counter[str]) -> list[Piece]:
    shapely.prepare(box)
    kept = []
    for piece, is_inside in zip(pieces, shapely.covers(box, shapes_of(pieces)), strict=True):
        parts = [piece] if is_inside else reshaped(piece, piece.shape & box)
        left_out["too far away"] += not parts
        kept += parts
    return kept


def clear_roads(pieces: list[Piece], left_out: Counter[str]) -> list[Piece]:
    """A building that stands on a road makes way for it and its sidewalks."""
    if not any(piece.kind == "building" for piece in pieces):
        return pieces
    road = road_surface([Road(p.shape, p.value) for p in pieces if p.kind == "road"])
    street = road.buffer(_SIDEWALK_M, quad_segs=1)
    shapely.prepare(road)
    kept = []
    for piece in pieces:
        is_in_the_way = (
            piece.kind == "building"
            and road.intersects(piece.shape)
            and not road.touches(piece.shape)
        )
        parts = reshaped(piece, piece.shape - street) if is_in_the_way else [piece]
        left_out["standing on a road"] += not parts
        kept += parts
    return kept
