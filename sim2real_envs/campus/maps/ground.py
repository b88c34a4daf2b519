"""What a map holds, in metres."""

from typing import Any, NamedTuple

import numpy as np
import shapely

_FILLET_M = 3.0


class Road(NamedTuple):
    """A Shapely line down its middle, and the width between its kerbs."""

    line: Any
    width_m: float


class Building(NamedTuple):
    """A Shapely polygon on the ground, and the height of its walls."""

    outline: Any
    height_m: float


class Green(NamedTuple):
    """A Shapely polygon of grass, perhaps with a hedge around it."""

    outline: Any
    has_hedge: bool


class Map(NamedTuple):
    """One campus, with x and y in metres."""

    roads: list[Road]
    buildings: list[Building]
    greens: list[Green]


def road_surface(roads: list[Road]) -> Any:
    """All that lies between the kerbs, which are rounded where roads meet."""
    lines, widths_m = map(np.array, zip(*roads, strict=True))
    rough = shapely.union_all(shapely.buffer(lines, widths_m / 2 + _FILLET_M, quad_segs=3))
    return rough.buffer(-_FILLET_M, quad_segs=3)
