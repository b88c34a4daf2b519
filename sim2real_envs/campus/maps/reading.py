"""Reads a user's map, and says what became of it."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import shapely

from ...errors import UsageError, check_range
from .cutting import (
    MAX_SIDE_M,
    clear_roads,
    cut_to_limits,
    is_too_much,
    reshaped,
    road_m,
    shapes_of,
)
from .files import AnyMap, read_features
from .ground import Building, Green, Map, Road
from .pieces import BROKEN, Piece, on_one_level, sort_features
from .projection import find_system, to_metres

_FARTHEST = 1e9  # in any map's units
_REASONS_SHOWN = 8


def read_map(source: AnyMap, center: Sequence[float] | None = None) -> Map:
    """From a file, or from JSON as Python holds it. `center` is in the map's own coordinates."""
    name = "the map" if isinstance(source, Mapping) else f"the map {source}"
    try:
        pieces, account = _read(source, None if center is None else _point(center))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise UsageError(f"in {name}: {error}") from error
    _say_once(f"{name}, {account}")
    return Map(
        [Road(piece.shape, piece.value) for piece in pieces if piece.kind == "road"],
        [Building(piece.shape, piece.value) for piece in pieces if piece.kind == "building"],
        [Green(piece.shape, bool(piece.value)) for piece in pieces if piece.kind == "green"],
    )


def _point(center: Any) -> np.ndarray:
    if np.shape(center) != (2,):
        raise UsageError(f"map_center must be two numbers, such as 11.57,48.15; got {center!r:.60}")
    return np.array([check_range("map_center", each, -_FARTHEST, _FARTHEST) for each in center])


def _read(source: AnyMap, center: np.ndarray | None) -> tuple[list[Piece], str]:
    """The pieces in metres, and an account of them."""
    left_out: Counter[str] = Counter()
    features, member = read_features(source)
    pieces = sort_features(features, left_out)
    roads = _roads(pieces, left_out)
    system = find_system(member, roads)
    chosen = middle = _amid(roads) if center is None else center
    if system:
        pieces, middle = _moved(pieces, to_metres(system, chosen)), np.zeros(2)
    pieces = on_one_level(_mended(pieces, left_out), left_out)
    roads = _roads(pieces, left_out)
    if center is None and not is_too_much(pieces):
        # All of the map is kept if it fits, or else all of its roads.
        boxes = [shapely.total_bounds(each).reshape(2, 2) for each in (shapes_of(pieces), roads)]
        fitting = (box for box in boxes if max(box[1] - box[0]) <= MAX_SIDE_M)
        middle = next((box.mean(axis=0) for box in fitting), middle)
    whole_m = road_m(pieces)
    pieces, side_m = cut_to_limits(pieces, middle, left_out)
    if system or np.abs(middle).max() >= MAX_SIDE_M:  # offsets cost the renderer its precision
        pieces = _moved(pieces, lambda points: points - middle)
    pieces = clear_roads(pieces, left_out)

    kinds = Counter(piece.kind for piece in pieces)
    account = (
        f"in {system.name if system else 'metres'}: kept {road_m(pieces):,.0f} m of road, "
        f"{_counted(kinds['building'], 'building')} and {_counted(kinds['green'], 'green')}"
    )
    if side_m < MAX_SIDE_M or road_m(pieces) < whole_m - 1:
        around = "the roads' middle" if center is None else "map_center"
        account += f"; cut from {whole_m:,.0f} m of road to a square of {side_m:,.0f} m around "
        account += around + ", which map_center moves" * (center is None)
    return pieces, account + _listed(left_out)


def _roads(pieces: list[Piece], left_out: Counter[str]) -> np.ndarray:
    if not len(roads := shapes_of(pieces, "road")):
        raise UsageError(
            'there is no road: add a LineString whose "kind" is "road", or whose "highway" is one '
            f"for cars{_listed(left_out)}"
        )
    return roads


def _amid(roads: np.ndarray) -> np.ndarray:
    """The point of a road that has about half of all the road to each side."""
    lengths = shapely.length(roads)
    ends = lengths.cumsum()
    evenly = (np.arange(1001) + 0.5) / 1001 * ends[-1]
    which = np.searchsorted(ends, evenly)
    points = shapely.get_coordinates(
        shapely.line_interpolate_point(roads[which], evenly - (ends - lengths)[which])
    )
    return points[np.linalg.norm(points - np.median(points, axis=0), axis=1).argmin()]


def _moved(pieces: list[Piece], move: Any) -> list[Piece]:
    shapes = shapely.transform(shapes_of(pieces), move)
    return [piece._replace(shape=shape) for piece, shape in zip(pieces, shapes, strict=True)]


def _mended(pieces: list[Piece], left_out: Counter[str]) -> list[Piece]:
    kept = []
    for piece in pieces:
        parts = [piece] if np.isfinite(piece.shape.bounds).all() else []
        if parts and not piece.shape.is_valid:
            parts = reshaped(piece, shapely.make_valid(piece.shape, method="structure"))
        left_out[BROKEN] += not parts
        kept += parts
    return kept


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _listed(left_out: Counter[str]) -> str:
    reasons = (+left_out).most_common()
    words = [f"{count:,} {reason}" for reason, count in reasons[:_REASONS_SHOWN]]
    if rest := sum(count for _, count in reasons[_REASONS_SHOWN:]):
        words.append(f"{rest:,} more")
    return f"; left out {', '.join(words)}" if words else ""


@cache
def _say_once(line: str) -> None:
    """A command may build its env several times."""
    logging.getLogger(__name__).warning(line)
