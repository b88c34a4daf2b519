"""Sorts features into roads, buildings and greens.

One with a `kind` was drawn by the user, and is refused if it is wrong. One with OpenStreetMap's
tags was not, so it is mended or left out.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.geometry import shape

from ...errors import UsageError, check_range
from .tags import Tags, metres_in

_GEOMETRIES = {"road": "LineString", "building": "Polygon", "green": "Polygon"}
# The property, and its default, least and most.
_SIZES_M = {"road": ("width", 6.0, 2, 30), "building": ("height", 10.0, 1, 300)}
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, shapely.errors.ShapelyError)
_LONGEST_BRIDGE_M = 60.0
_OFF_THE_GROUND, BROKEN = "above or below the ground", "without a usable shape"


class Piece(NamedTuple):
    kind: str
    shape: Any
    value: float
    """A road's width, a building's height, or whether a green has a hedge."""
    is_exported: bool = False
    is_on_another_layer: bool = False


class _LeftOut(Exception):
    """Its text is the reason, worded to follow a count."""


def sort_features(features: list[Any], left_out: Counter[str]) -> list[Piece]:
    pieces, seen = [], set()
    for index, feature in enumerate(features):
        try:
            for piece in _pieces(index, feature):
                # Exporters list a two-way road, or a closed way, twice.
                identity = piece._replace(shape=piece.shape.normalize().wkb)
                if piece.is_exported and identity in seen:
                    left_out["repeated"] += 1
                else:
                    seen.add(identity)
                    pieces.append(piece)
        except _LeftOut as reason:
            left_out[str(reason)] += 1
    return pieces


def on_one_level(pieces: list[Piece], left_out: Counter[str]) -> list[Piece]:
    """Only a short bridge over no road can be laid flat. Any other would make false junctions."""
    lines = [piece.shape for piece in pieces if piece.kind == "road"]
    tree = shapely.STRtree(lines)

    def lies_flat(line: Any) -> bool:
        near = tree.geometries[tree.query(line)]
        meets_only_at_ends = shapely.relate_pattern(line, near, "FF*******")
        return line.length <= _LONGEST_BRIDGE_M and (~meets_only_at_ends).sum() == 1  # itself

    kept = [piece for piece in pieces if not piece.is_on_another_layer or lies_flat(piece.shape)]
    left_out[_OFF_THE_GROUND] += len(pieces) - len(kept)
    return kept


def _pieces(index: int, feature: Any) -> list[Piece]:
    name = f"feature {index}"
    try:
        given = feature.get("properties") or {}
        properties = {key.lower(): value for key, value in given.items()}
        name += f" ({str(properties['name'])[:40]!r})" if properties.get("name") else ""
        tags = Tags(properties)
        kind = ";".join(sorted(tags["kind"]))
        if kind in _GEOMETRIES:
            return _drawn(kind, feature["geometry"], properties, tags)
        if kind and not str(tags):
            raise UsageError(f"its kind is {kind!r:.40}, and must be road, building or green")
        return _exported(feature.get("geometry"), tags)
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from error
    except _MALFORMED as error:
        raise UsageError(f"{name} is not a GeoJSON feature: {error!r}") from error


def _drawn(kind: str, geometry: Any, properties: Mapping[str, Any], tags: Tags) -> list[Piece]:
    whole = shapely.force_2d(shape(geometry))
    if _GEOMETRIES[kind] not in whole.geom_type:
        raise UsageError(f"a {kind} is a {_GEOMETRIES[kind]}, not a {whole.geom_type}")
    if whole.is_empty or not whole.is_valid:
        raise UsageError(f"its shape is not valid: {shapely.is_valid_reason(whole)}")
    value: float = _has_hedge(tags)
    if kind in _SIZES_M:
        key, default, low, high = _SIZES_M[kind]
        size = default if properties.get(key) is None else properties[key]
        size = (isinstance(size, str) and metres_in(size)) or size
        value = check_range(f"{key} in metres", size, low, high)
    return [Piece(kind, part, value) for part in shapely.get_parts(whole)]


def _exported(geometry: Any, tags: Tags) -> list[Piece]:
    if not (kind := tags.kind()):
        raise _LeftOut(str(tags) or "of no known kind")
    if tags.is_off_the_ground(kind):
        raise _LeftOut(_OFF_THE_GROUND)
    if not (parts := _usable_parts(kind, geometry)):
        raise _LeftOut(BROKEN)
    value: float = _has_hedge(tags)
    if kind in _SIZES_M:
        key, default, low, high = _SIZES_M[kind]
        size = tags.height_m() if kind == "building" else tags.metres(key)
        value = size if size and low <= size <= high else default
    is_on_another_layer = kind == "road" and tags.is_on_another_layer()
    return [Piece(kind, part, value, True, is_on_another_layer) for part in parts]


def _usable_parts(kind: str, geometry: Any) -> list[Any]:
    """Exporters write a closed way as a line or as a polygon, whatever it stands for."""
    try:
        with np.errstate(invalid="ignore"):
            parts = shapely.get_parts(shapely.get_parts(shapely.force_2d(shape(geometry))))
            if kind == "road":
                parts = [p.boundary if p.geom_type == "Polygon" else p for p in parts]
            else:
                parts = [shapely.Polygon(p.coords) if p.is_closed else p for p in parts]
            return [p for p in parts if p.geom_type == _GEOMETRIES[kind] and 0 < p.length < np.inf]
    except _MALFORMED:
        return []


def _has_hedge(tags: Tags) -> bool:
    return bool(tags["hedge"] & {"true", "yes", "1"})
