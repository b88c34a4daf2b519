"""What OpenStreetMap's tags mean on flat land."""

import re
from ast import literal_eval
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

_THROUGH_ROADS = ("motorway", "trunk", "primary", "secondary", "tertiary")
_ROADS = {
    *_THROUGH_ROADS, *(f"{road}_link" for road in _THROUGH_ROADS),
    "unclassified", "residential", "living_street", "service", "track", "busway", "road",
}  # fmt: skip
_WITHOUT_WALLS = {
    "roof", "canopy", "carport", "bridge", "proposed", "planned", "demolished", "razed",
    "destroyed", "collapsed",
}  # fmt: skip
_GREENS = {
    "landuse": {
        "grass", "meadow", "forest", "village_green", "recreation_ground", "greenfield", "farmland",
        "orchard", "vineyard", "allotments", "plant_nursery", "flowerbed", "greenery", "cemetery",
    },
    "leisure": {"park", "garden", "pitch", "golf_course", "common", "dog_park", "nature_reserve"},
    "natural": {"wood", "scrub", "shrubbery", "grassland", "heath"},
    "landcover": {"grass", "trees"},
}  # fmt: skip
_GREEN_SURFACES = {"grass", "artificial_turf", "ground", "earth", "dirt", "unpaved"}
_NO = {"no", "false", "0", "0.0"}
_UNSET = {"", "none", "nan"}
_NESTS = ("other_tags", "all_tags", "tags")
_PACKED_TAG = re.compile(r'"([^"]*)"\s*(?:=>|:)\s*"((?:[^"\\]|\\.)*)"')
_LENGTH = re.compile(
    r"(?P<number>\d+(?:[.,]\d+)?)\s*"
    r"(?:m|meters?|metres?|(?P<feet>'|ft|feet)\s*(?:(?P<inches>\d+(?:\.\d+)?)\s*\\?\")?)?"
)
_FOOT_M, _STOREY_M = 0.3048, 3.0


class Tags:
    """A feature's, wherever its exporter put them. A key has several values on merged ways."""

    def __init__(self, properties: Mapping[str, Any]) -> None:
        nests = [_unpacked(properties[key]) for key in _NESTS if key in properties]
        self._values = {
            str(key).lower(): values
            for layer in (properties, *nests)
            for key, value in layer.items()
            if (values := _values(value))
        }

    def __getitem__(self, key: str) -> set[str]:
        """Those that do not say no."""
        return self._values.get(key, set()) - _NO

    def __str__(self) -> str:
        """The tag that says most about what it is, if any."""
        keys = [key for key in ("highway", "building", *_GREENS) if self[key]]
        return f"{keys[0]}={';'.join(sorted(self[keys[0]])):.40}" if keys else ""

    def kind(self) -> str | None:
        is_area = self["area"] or "multipolygon" in self["type"]
        if self["highway"] and self["highway"] <= _ROADS and not is_area:
            return "road"
        if self["building"]:
            return None if self["building"] & _WITHOUT_WALLS else "building"
        is_green = any(self[key] & values for key, values in _GREENS.items())
        return "green" if is_green and self["surface"] <= _GREEN_SURFACES else None

    def is_off_the_ground(self, kind: str) -> bool:
        if self["location"] & {"underground", "underwater", "roof", "rooftop", "overhead"}:
            return True
        if kind == "road":
            return bool(self["tunnel"] - {"building_passage"})
        # A layer only orders what overlaps, so a building with a height stands on any.
        is_buried = self._is_below() or "0" in self._values.get("building:levels", ())
        is_lifted = (self.metres("min_height") or 0) > 2 or bool(self["building:min_level"])
        return kind == "building" and (is_lifted or (is_buried and not self.height_m()))

    def is_on_another_layer(self) -> bool:
        return bool(self["bridge"] or self["layer"] or self["level"]) and not self["tunnel"]

    def _is_below(self) -> bool:
        return any(layer.startswith("-") for layer in self["layer"])

    def height_m(self) -> float | None:
        return self.metres("height") or _STOREY_M * (self.metres("building:levels") or 0) or None

    def metres(self, key: str) -> float | None:
        """The least, of several."""
        return min(filter(None, map(metres_in, self[key])), default=None)


def metres_in(text: str) -> float | None:
    """Of a length such as `6`, `6,5 m`, `20 ft` or `22'6"`."""
    if not (length := _LENGTH.fullmatch(text.strip())):
        return None
    number = float(length["number"].replace(",", "."))
    return (number + float(length["inches"] or 0) / 12) * _FOOT_M if length["feet"] else number


def _unpacked(tags: Any) -> Mapping[str, Any]:
    """GDAL and tables pack them into text, as hstore or JSON."""
    return tags if isinstance(tags, Mapping) else dict(_PACKED_TAG.findall(str(tags)))


def _values(value: Any) -> set[str]:
    """OSMnx's lists are text once they have been through a table."""
    if isinstance(value, str) and value.startswith("["):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError):
            value = literal_eval(value)
    text = ";".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return {" ".join(part.lower().split()) for part in text.split(";")} - _UNSET
