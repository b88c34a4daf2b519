"""From a map's own coordinates to metres."""

from collections.abc import Callable
from contextlib import suppress
from statistics import median_low
from typing import Any

import numpy as np
import pyproj
import shapely

from ...errors import UsageError

# A map that spans less, or whose usual road does, cannot be in metres.
_WIDEST_MAP_DEG, _WIDEST_ROAD_DEG = 1.0, 0.1


def find_system(member: Any, roads: np.ndarray) -> pyproj.CRS | None:
    """What a GeoJSON's `crs` member names, or else what its roads suggest. None is plain metres."""
    boxes = shapely.bounds(roads).reshape(-1, 2, 2)
    usual_span = median_low(np.ptp(boxes, axis=1).max(axis=1))
    is_small = usual_span < _WIDEST_ROAD_DEG or np.ptp(boxes, axis=(0, 1)).max() < _WIDEST_MAP_DEG
    in_degrees = is_small and (np.abs(np.median(boxes, axis=(0, 1))) <= (360, 90)).all()
    if member is None:
        return pyproj.CRS("EPSG:4326") if in_degrees else None
    system = _named(member)
    if system.is_geographic and not in_degrees:
        raise UsageError(
            f"its crs is {system.name}, but its roads are not in longitude and latitude: "
            "correct the crs, or remove it if they are in metres"
        )
    return system


def _named(member: Any) -> pyproj.CRS:
    match member:
        case {"type": authority, "properties": {"code": code}}:
            name = f"{authority}:{code}"
        case {"properties": {"name": name}} | name:
            name = str(name)
    with suppress(pyproj.exceptions.CRSError):
        system = pyproj.CRS(name)
        if system.is_geographic or system.is_projected:
            return system
    raise UsageError(f"its crs {name!r:.80} is not known: name one such as EPSG:3857")


def to_metres(system: pyproj.CRS, center: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from points to their true metres east and north of `center`."""
    to_degrees = pyproj.Transformer.from_crs(system, "EPSG:4326", always_xy=True).transform
    longitude, latitude = to_degrees(*center)
    if not abs(latitude) <= 90:
        raise UsageError(f"{center.tolist()} is not on the Earth in {system.name}")
    local = pyproj.Proj(proj="aeqd", lon_0=longitude, lat_0=latitude, ellps="WGS84")
    return lambda points: np.column_stack(local(*to_degrees(*points.T)))
