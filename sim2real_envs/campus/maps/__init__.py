"""A map's roads, buildings and greens, and how a user's is read. `docs/campus.md` describes it."""

from .files import AnyMap
from .ground import Building, Green, Map, Road, road_surface
from .reading import read_map

__all__ = ["AnyMap", "Building", "Green", "Map", "Road", "read_map", "road_surface"]
