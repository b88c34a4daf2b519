"""OpenStreetMap's nodes, ways and relations, as GeoJSON features.

They may come in any order, with an editor's negative ids, or with Overpass's inline coordinates.
libosmium, which is for whole, sorted files, allows none of that.
"""

from collections.abc import Mapping
from itertools import groupby
from typing import Any
from xml.etree import ElementTree

import shapely
from shapely.geometry import mapping

from ...errors import UsageError

_Spots = list[tuple[float, float] | None]
"""The longitude and latitude of a way's nodes, with None for each that the file lacks."""


def from_xml(text: str) -> dict[str, Any]:
    """In the form of Overpass's JSON."""
    root = ElementTree.fromstring(text)
    if root.tag != "osm":
        raise UsageError(f"its XML is {root.tag!r:.60}, and not OpenStreetMap's")
    present = (e for e in root if e.get("action") != "delete" and e.get("visible") != "false")
    return {"elements": list(map(_element, present)), "remark": root.findtext("remark")}


def _element(xml: ElementTree.Element) -> dict[str, Any]:
    stops = [stop.attrib for stop in xml.findall("nd")]
    return {
        "type": xml.tag,
        **xml.attrib,
        "tags": {tag.get("k"): tag.get("v") for tag in xml.findall("tag")},
        "nodes": [stop.get("ref") for stop in stops],
        "geometry": stops if any("lat" in stop for stop in stops) else [],
        "members": list(map(_element, xml.findall("member"))),
    }


def features(document: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The ways and multipolygons that have tags."""
    if "error" in str(remark := document.get("remark")):
        raise UsageError(f"Overpass did not finish it: {remark!r:.200}")
    try:
        return _features(document["elements"])
    except (LookupError, AttributeError, TypeError) as error:
        raise UsageError(f"an element is not OpenStreetMap's: {error!r}") from error


def _features(elements: list[Any]) -> list[dict[str, Any]]:
    nodes = {each["id"]: each for each in elements if each["type"] == "node"}
    ways = {each["id"]: each for each in elements if each["type"] == "way"}

    def spots(way: Any) -> _Spots:
        stops = way.get("geometry") or [nodes.get(ref) for ref in way.get("nodes", ())]
        return [(float(s["lon"]), float(s["lat"])) if s and "lat" in s else None for s in stops]

    found = []
    for element in elements:
        tags = element.get("tags")
        if tags and element["type"] == "way":
            found.append({"properties": tags, "geometry": _lines(spots(element))})
        elif tags and element["type"] == "relation" and tags.get("type") == "multipolygon":
            members = [
                (member.get("role"), spots(member) or spots(ways.get(member["ref"], {})))
                for member in element.get("members", ())
                if member["type"] == "way"
            ]
            found.append({"properties": tags, "geometry": _area(members)})
    return found


def _lines(spots: _Spots) -> dict[str, Any]:
    """A way breaks where nodes are missing."""
    runs = [list(run) for is_known, run in groupby(spots, bool) if is_known]
    return {"type": "MultiLineString", "coordinates": [run for run in runs if len(run) > 1]}


def _area(members: list[tuple[str, _Spots]]) -> Any:
    """None without the whole outline, since a courtyard alone would pass for the building."""
    lines = []
    for role, spots in members:
        if len(spots) > 1 and all(spots):
            lines.append(shapely.LineString(spots))
        elif role != "inner":
            return None
    return mapping(shapely.build_area(shapely.union_all(lines)))
