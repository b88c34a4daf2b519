"""Whatever form a map comes in, as a list of GeoJSON features."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ...errors import UsageError
from ...files import read_limited
from . import osm

_MAX_BYTES = 50_000_000
_FORMS = "a GeoJSON FeatureCollection, or OpenStreetMap's XML or Overpass JSON"
_NOT_SEPARATOR = re.compile(r"[^\s\x1e]")

AnyMap = Mapping[str, Any] | str | os.PathLike[str]
"""A map as GeoJSON, or the path of a file that holds one."""


def read_features(source: AnyMap) -> tuple[list[Any], Any]:
    """The features, and the `crs` member that they share, or None."""
    documents = [source] if isinstance(source, Mapping) else _documents(Path(source).expanduser())
    features = [feature for document in documents for feature in _features(document)]
    geometries = [feature.get("geometry") for feature in features if isinstance(feature, Mapping)]
    systems = {
        str(each["crs"]): each["crs"]
        for each in (*documents, *features, *geometries)
        if isinstance(each, Mapping) and each.get("crs")
    }
    if len(systems) > 1:
        raise UsageError("its features have more than one crs: convert them all to one")
    return features, next(iter(systems.values()), None)


def _documents(path: Path) -> list[Any]:
    data = read_limited(path, _MAX_BYTES)
    text = data.decode(json.detect_encoding(data), "replace").lstrip()
    try:
        return [osm.from_xml(text)] if text.startswith("<") else list(_json_values(text))
    except (json.JSONDecodeError, ElementTree.ParseError) as error:
        raise UsageError(
            f"it must be {_FORMS} ({error}). Unpack an archive, and convert a .pbf with: "
            "osmium cat FILE.pbf -o FILE.osm"
        ) from error


def _json_values(text: str) -> Iterator[Any]:
    """One, or one for each feature, as a GeoJSON sequence has."""
    decoder, end = json.JSONDecoder(), 0
    while start := _NOT_SEPARATOR.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield value


def _features(document: Any) -> list[Any]:
    match document:
        case [*features] | {"features": [*features]}:
            return features
        case {"type": "Feature"}:
            return [document]
        case {"elements": list()}:
            return osm.features(document)
    raise UsageError(f"it must be {_FORMS}")
