"""A map's roads, buildings and greens, read from GeoJSON. `docs/campus.md` describes it."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.geometry import shape

from ..errors import UsageError, check_range
from ..files import read_limited

MAX_SIDE_M, MAX_ROAD_M = 2000.0, 30_000.0
_MAX_BYTES, _MAX_FEATURES = 20_000_000, 10_000
_METRES_PER_DEGREE = 111_320.0
_WIDEST_DEGREES = 1.0  # a map whose coordinates span less cannot be in metres
_OSM_KINDS = {"highway": "road", "building": "building", "landuse": "green", "leisure": "green"}
_OSM_PATHS = ("footway", "path", "steps", "cycleway", "corridor")
_SIZES_M = {"width": (6.0, 2, 30), "height": (10.0, 1, 300)}  # the default, least and most
_GEOMETRIES = {"road": "LineString", "building": "Polygon", "green": "Polygon"}

AnyMap = Mapping[str, Any] | str | os.PathLike[str]


class Road(NamedTuple):
    line: Any
    width_m: float


class Building(NamedTuple):
    outline: Any
    height_m: float


class Green(NamedTuple):
    outline: Any
    has_hedge: bool


class Map(NamedTuple):
    """In metres."""

    roads: list[Road]
    buildings: list[Building]
    greens: list[Green]


def read_map(source: AnyMap) -> Map:
    """From a file, or from GeoJSON as Python holds it."""
    name = "the map" if isinstance(source, Mapping) else f"the map {source}"
    try:
        if not isinstance(source, Mapping):
            source = json.loads(read_limited(Path(source).expanduser(), _MAX_BYTES))
        return _from_features(source)
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise UsageError(f"in {name}: {error}") from error


def _from_features(collection: Any) -> Map:
    features = collection.get("features") if isinstance(collection, Mapping) else None
    if not isinstance(features, list) or len(features) > _MAX_FEATURES:
        raise UsageError(f"it must be a FeatureCollection of up to {_MAX_FEATURES:,} features")
    parts = [part for index, feature in enumerate(features) for part in _parts(index, feature)]
    if not any(kind == "road" for kind, *_ in parts):
        raise UsageError('there is no road: add a LineString whose "kind" is "road"')
    shapes = _in_metres(np.array([geometry for _, geometry, _ in parts]))
    found = Map([], [], [])
    for (kind, _, value), geometry in zip(parts, shapes, strict=True):
        if kind == "road":
            found.roads.append(Road(geometry, value))
        elif kind == "building":
            found.buildings.append(Building(geometry, value))
        else:
            found.greens.append(Green(geometry, bool(value)))
    if not 1 <= (total_m := sum(road.line.length for road in found.roads)) <= MAX_ROAD_M:
        raise UsageError(f"it has {total_m:,.0f} m of road, and may have 1 to {MAX_ROAD_M:,.0f} m")
    return found


def _parts(index: int, feature: Any) -> list[tuple[str, Any, float]]:
    """The kind, shape and one number of each. Features of no known kind are left out."""
    name = f"feature {index}"
    try:
        properties = {key.lower(): value for key, value in (feature["properties"] or {}).items()}
        name += f" ({str(properties['name'])[:40]!r})" if properties.get("name") else ""
        kind = str(properties.get("kind") or "").strip().lower()
        if not kind:
            kind = next((_OSM_KINDS[key] for key in _OSM_KINDS if properties.get(key)), "")
            is_drawn = (
                kind and feature["geometry"] and _GEOMETRIES[kind] in feature["geometry"]["type"]
            )
            if not is_drawn or properties.get("highway") in _OSM_PATHS:
                return []
            properties = _usable_osm_sizes(properties)
        if kind not in _GEOMETRIES:
            raise UsageError(f"its kind is {kind!r:.40}, and must be road, building or green")
        geometry = shapely.force_2d(shape(feature["geometry"]))
        if _GEOMETRIES[kind] not in geometry.geom_type:
            raise UsageError(f"a {kind} is a {_GEOMETRIES[kind]}, not a {geometry.geom_type}")
        if geometry.is_empty or not geometry.is_valid:
            raise UsageError(f"its shape is not valid: {shapely.is_valid_reason(geometry)}")
        value = {
            "road": lambda: _metres(properties, "width"),
            "building": lambda: _metres(properties, "height"),
            "green": lambda: str(properties.get("hedge")).lower() in ("true", "yes", "1"),
        }[kind]()
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from error
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        shapely.errors.ShapelyError,
    ) as error:
        raise UsageError(f"{name} is not a GeoJSON feature: {error!r}") from error
    return [(kind, part, value) for part in shapely.get_parts(geometry)]


def _usable_osm_sizes(properties: dict[str, Any]) -> dict[str, Any]:
    """OpenStreetMap's are free text, and the user did not write them. Defaults replace odd ones."""
    usable = dict(properties)
    for key in _SIZES_M:
        try:
            _metres(properties, key)
        except UsageError:
            del usable[key]
    return usable


def _metres(properties: dict[str, Any], key: str) -> float:
    value, (default, low, high) = properties.get(key), _SIZES_M[key]
    if (
        isinstance(value, str)
        and (text := value.removesuffix("m").strip()).replace(".", "", 1).isdigit()
    ):
        value = float(text)
    return default if value is None else check_range(f"{key} in metres", value, low, high)


def _in_metres(shapes: np.ndarray) -> np.ndarray:
    """Longitude and latitude become metres east and north of the map's middle."""
    low, high = shapely.total_bounds(shapes).reshape(2, 2)
    middle, scale = (low + high) / 2, np.ones(2)
    if (high - low).max() < _WIDEST_DEGREES and (np.abs(middle) <= (180, 90)).all():
        scale = _METRES_PER_DEGREE * np.array([math.cos(math.radians(middle[1])), 1])
    elif np.abs(middle).max() < MAX_SIDE_M:
        middle = np.zeros(2)  # a projection's large offsets would cost the renderer its precision
    if (side_m := ((high - low) * scale).max()) > MAX_SIDE_M:
        raise UsageError(f"it is {side_m:,.0f} m across, and the limit is {MAX_SIDE_M:,.0f} m")
    return shapely.transform(shapes, lambda points: (points - middle) * scale)
