"""Maps as OpenStreetMap and other tools export them."""

import json
import math
from itertools import chain

import gymnasium as gym
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from sim2real_agents import evaluate, load_policy
from sim2real_envs import TASKS, UsageError
from sim2real_envs.campus.maps import read_map

RING = [(0, 0), (150, 0), (150, 120), (0, 120), (0, 0)]
BOW_TIE = [(20, 20), (50, 50), (50, 20), (20, 50), (20, 20)]


def degrees(x, y):
    """From metres east and north of 11° east, 48° north."""
    return [11 + x / 74_625.4, 48 + y / 111_190.3]


def mercator(x, y):
    longitude, latitude = np.radians(degrees(x, y))
    return [6_378_137 * longitude, 6_378_137 * math.asinh(math.tan(latitude))]


def square(x, y, side):
    return [(x, y), (x + side, y), (x + side, y + side), (x, y + side), (x, y)]


def way(points, place=degrees, **tags):
    geometry = {"type": "LineString", "coordinates": [place(*point) for point in points]}
    return {"type": "Feature", "geometry": geometry, "properties": tags}


def area(points, **tags):
    geometry = {"type": "Polygon", "coordinates": [[degrees(*point) for point in points]]}
    return {"type": "Feature", "geometry": geometry, "properties": tags}


def collection(*features, **members):
    return {"type": "FeatureCollection", "features": list(features)} | members


ROAD = way(RING, highway="service")


def beside_ring(*features):
    return read_map(collection(ROAD, *features))


def road_m(campus):
    return pytest.approx(sum(road.line.length for road in campus.roads), abs=0.2)


def extent(parts):
    return shapely.total_bounds([shape for shape, _ in parts])


def saved(tmp_path, text, **how):
    (tmp_path / "EXPORT").write_text(text, **how)
    return tmp_path / "EXPORT"


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROAD),
        json.dumps([ROAD]),
        json.dumps(collection(ROAD, way(RING[::-1], highway="service"))),
        json.dumps(collection(way(RING, type="way", tags={"highway": "service"}))),
        json.dumps(collection(way(RING, other_tags='"name"=>"\\"A\\"","highway"=>"service"'))),
        json.dumps(collection(way(RING, highway="['service', 'track']", tunnel=math.nan))),
        json.dumps(collection(way(RING, lambda *at: [*degrees(*at), 520], HIGHWAY="Service"))),
        json.dumps(collection(ROAD, way([(0, 0), (9e5, 9e5)], route="train"))),
        json.dumps(collection(way(RING, tags=json.dumps({"highway": "service"})))),
        json.dumps(collection(area(RING, highway="service"), {"geometry": None})),
        json.dumps(collection(area(RING[::-1], highway="service"), ROAD)),
        "".join(f"\x1e{json.dumps(way(RING[i : i + 2], highway='service'))}\n" for i in range(4)),
    ],
    ids=[
        "one", "list", "both ways", "nested", "GDAL", "OSMnx", "heights", "far", "packed",
        "polygon", "osmium", "sequence",
    ],
)  # fmt: skip
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_every_form_of_geojson_gives_the_same_road(tmp_path, text, encoding):
    assert road_m(read_map(saved(tmp_path, text, encoding=encoding, newline="\r\n"))) == 540


@pytest.mark.parametrize(
    "crs",
    [
        {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}},
        {"type": "name", "properties": {"name": "http://www.opengis.net/def/crs/EPSG/0/3857"}},
        {"type": "name", "properties": {"name": "EPSG:900913"}},
        {"type": "EPSG", "properties": {"code": 3857}},
        "ESRI:102100",
    ],
)
def test_a_projection_is_brought_to_true_metres(crs):
    road = way(RING, mercator, highway="service")
    campus = read_map(collection(road, crs=crs))
    np.testing.assert_allclose(extent(campus.roads), (-75, -60, 75, 60), atol=0.05)
    road["geometry"]["crs"] = crs
    assert road_m(read_map(collection(road))) == 540


def test_feet_and_the_order_of_axes_come_from_the_crs():
    in_feet = way(RING, lambda x, y: [984_250 + x / 0.3048, 200_000 + y / 0.3048], kind="road")
    assert road_m(read_map(collection(in_feet, crs="EPSG:2263"))) == 540
    assert road_m(read_map(collection(ROAD, crs="urn:ogc:def:crs:EPSG::4326"))) == 540


def test_degrees_are_told_from_metres_whatever_the_length_of_a_piece():
    pieces = [way([(x / 2, 0), (x / 2 + 0.5, 0)], lambda *at: at, kind="road") for x in range(200)]
    assert road_m(read_map(collection(*pieces))) == 100
    motorway = way([(-3e5, 500), (-2e3, 500), (2e3, 500), (3e5, 500)], highway="motorway")
    assert road_m(read_map(collection(ROAD, motorway), degrees(0, 0))) == 2540


def osm_elements(sign, inline):
    """The ring, a house, and a court whose outline is two ways. Ways come before their nodes."""
    court = square(60, 20, 40)
    lines = [RING, square(20, 20, 10), court[:3], court[2:], square(70, 30, 20)]
    ids = {point: sign * n for n, point in enumerate(dict.fromkeys(chain(*lines)), 1)}
    spots = {point: dict(zip(("lon", "lat"), degrees(*point), strict=True)) for point in ids}
    tags = [{"highway": "service"}, {"building": "house"}, {}, {}, {}]
    ways = [
        {"type": "way", "id": sign * n, "tags": tags[n - 1], "nodes": [ids[p] for p in line]}
        | ({"geometry": [spots[p] for p in line]} if inline else {})
        for n, line in enumerate(lines, 1)
    ]
    members = [
        {"type": "way", "ref": each["id"], "role": role, "geometry": each.get("geometry", [])}
        for each, role in zip(ways[2:], ("outer", "outer", "inner"), strict=True)
    ]
    tags = {"type": "multipolygon", "building": "yes"}
    relation = {"type": "relation", "id": sign, "tags": tags, "members": members}
    if inline:
        return [*ways[:2], relation]
    return [relation, *ways, *({"type": "node", "id": ids[p]} | spots[p] for p in ids)]


def as_xml(elements):
    def written(name, fields):
        plain = " ".join(
            f'{k}="{v}"' for k, v in fields.items() if isinstance(v, str | int | float)
        )
        stops = fields.get("geometry") or [{"ref": ref} for ref in fields.get("nodes", ())]
        inside = [
            *(written("nd", stop) for stop in stops),
            *(written("member", member) for member in fields.get("members", ())),
            *(written("tag", {"k": k, "v": v}) for k, v in fields.get("tags", {}).items()),
        ]
        return f"<{name} {plain}>{''.join(inside)}</{name}>\n"

    body = "".join(written(each["type"], each) for each in elements)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<osm version="0.6"><bounds/>{body}</osm>'


@pytest.mark.parametrize("write", [as_xml, lambda elements: json.dumps({"elements": elements})])
@pytest.mark.parametrize(("sign", "inline"), [(1, False), (-1, False), (1, True)])
def test_openstreetmaps_own_files_are_read(tmp_path, write, sign, inline):
    campus = read_map(saved(tmp_path, write(osm_elements(sign, inline)), encoding="utf-8-sig"))
    assert road_m(campus) == 540
    assert sorted(round(building.outline.area) for building in campus.buildings) == [100, 1200]


def test_what_an_osm_file_lacks_or_has_deleted_is_not_made_up(tmp_path):
    elements = {(each["type"], each["id"]): each for each in osm_elements(1, False)}
    del elements["node", 3], elements["way", 3]
    elements["way", 2]["action"] = "delete"
    campus = read_map(saved(tmp_path, as_xml(elements.values())))
    assert (road_m(campus), campus.buildings) == (270, [])


@pytest.mark.parametrize(
    ("tags", "is_road"),
    [
        *(({"highway": value}, True) for value in ("residential", "trunk_link", ["road", "track"])),
        *(
            ({"highway": value}, False)
            for value in ("pedestrian", "platform", "proposed", "construction", "bridleway", "no")
        ),
        ({"highway": ["footway", "steps"]}, False),
        ({"highway": "service;footway"}, False),
        ({"highway": "service", "area": "yes"}, False),
        ({"highway": "service", "tunnel": "yes"}, False),
        ({"highway": "service", "bridge": "viaduct"}, False),
        ({"highway": "service", "layer": -1}, False),
        ({"highway": "service", "level": "2"}, False),
        ({"highway": "service", "tunnel": "no", "bridge": False, "layer": "0"}, True),
        ({"highway": "service", "tunnel": "building_passage", "layer": "-1"}, True),
    ],
)
def test_only_ways_for_cars_on_the_ground_are_roads(tags, is_road):
    assert road_m(beside_ring(way([(75, -20), (75, 20)], **tags))) == 540 + 40 * is_road


def test_a_short_bridge_over_no_road_is_laid_flat():
    short, long = (way([(150, 0), (x, 0)], highway="service", bridge="yes") for x in (170, 270))
    assert (road_m(beside_ring(short)), road_m(beside_ring(long))) == (560, 540)


@pytest.mark.parametrize(
    ("tags", "heights_m", "greens"),
    [
        ({"building": "yes"}, [10], 0),
        ({"building": "yes", "building:levels": "5"}, [15], 0),
        ({"building": "yes", "building:levels": 2.0, "height": "7,5 m"}, [7.5], 0),
        ({"building": "yes", "height": "25'6\""}, [7.7724], 0),
        ({"building": "yes", "height": "tall"}, [10], 0),
        ({"building": "yes", "layer": "-1", "height": "16"}, [16], 0),
        ({"building": "yes", "layer": "-1"}, [], 0),
        ({"building": "yes", "location": "underground"}, [], 0),
        ({"building": "yes", "building:min_level": "1"}, [], 0),
        ({"building": "roof"}, [], 0),
        ({"building": "no", "leisure": "pitch"}, [], 1),
        ({"leisure": "pitch", "surface": "asphalt"}, [], 0),
        ({"leisure": "swimming_pool"}, [], 0),
        ({"landuse": "residential"}, [], 0),
        ({"natural": "wood"}, [], 1),
    ],
)
def test_scenery_is_what_its_tags_say(tags, heights_m, greens):
    outline = square(20, 20, 30)
    campus = beside_ring(area(outline, **tags), way(outline, **tags))
    assert [building.height_m for building in campus.buildings] == pytest.approx(heights_m)
    assert len(campus.greens) == greens


@pytest.mark.parametrize(("width", "width_m"), [("4.5 m", 4.5), ("20 ft", 6.096), ("0.4", 6)])
def test_a_width_is_read_in_its_units(width, width_m):
    campus = read_map(collection(way(RING, highway="service", width=width)))
    assert campus.roads[0].width_m == pytest.approx(width_m)


def test_broken_scenery_is_mended_or_left_out():
    broken = [[(0, 0)], [(0, 0), (9, 9), (0, 0), (0, 0)], [(0, 0), (math.nan, 1), (9, 1), (0, 0)]]
    campus = beside_ring(
        area(BOW_TIE, building="yes"),
        *(area(outline, landuse="grass") for outline in broken),
        {"geometry": None, "properties": {"building": "yes"}},
    )
    assert [round(building.outline.area) for building in campus.buildings] == [225, 225]
    assert campus.greens == []


def test_a_road_through_a_building_is_open():
    campus = collection(
        way([(0, 0), (60, 0)], highway="service"),
        way([(60, 0), (80, 0)], highway="service", tunnel="building_passage"),
        way([(80, 0), (150, 0)], highway="service"),
        area(square(60, -10, 20), building="university"),
    )
    env = gym.make(TASKS["campus"], map=campus, obstacles=0, randomize=0, image_size=(64, 64))
    env.reset(seed=0, options={"pose": (-25, 0, 0)})
    is_building = env.draw("labels") == list(env.task.classes).index("building")
    assert not is_building[:, 27:37].any()
    assert is_building[20, [4, -5]].all()


def test_vast_scenery_is_clipped_and_the_expert_drives(caplog):
    campus = collection(
        ROAD,
        area(square(-90_000, -3000, 200_000), landuse="forest"),
        area(square(5000, 0, 20), building="yes"),
        area(BOW_TIE, building="yes"),
        *(way([(0, y), (150, y)], highway="footway") for y in (30, 60)),
    )
    np.testing.assert_allclose(extent(read_map(campus).greens), (-275, -260, 275, 260), atol=0.1)
    expert = load_policy("expert", "campus")
    assert evaluate(expert, 4, map=campus, image_size=(16, 16))["success_rate"] == 1
    assert caplog.messages == [
        "the map, in WGS 84: kept 540 m of road, 2 buildings and 1 green; "
        "left out 2 highway=footway, 1 too far away"
    ]


def test_nothing_blocks_a_sharp_corner_within_a_way():
    stairs = way([(24 * ((n + 1) // 2), 24 * (n // 2)) for n in range(12)], highway="service")
    expert = load_policy("expert", "campus")
    assert evaluate(expert, 64, map=stairs, image_size=(16, 16))["success_rate"] > 0.95


def test_a_wide_map_is_cut_around_most_of_its_road_or_a_chosen_point(tmp_path, cli, caplog):
    far = way([(9000, 0), (9100, 0)], highway="service")
    campus = collection(ROAD, far)
    assert road_m(read_map(campus)) == 540
    assert "cut from 640 m of road to a square of 2,000 m" in caplog.text
    chosen = read_map(campus, degrees(9000, 0))
    np.testing.assert_allclose(extent(chosen.roads), (0, 0, 100, 0), atol=0.05)
    assert (
        road_m(read_map(collection(way([(0, 0), (9000, 0)], lambda *at: at, kind="road")))) == 2000
    )

    keywords = (
        f"map={saved(tmp_path, json.dumps(campus))}",
        "map_center=11.12,48",
        "image_size=16,16",
    )
    options = [word for keyword in keywords for word in ("--set", keyword)]
    assert cli("eval", "expert", "--task", "campus", "--episodes", 1, *options)["success_rate"] == 1
    assert "kept 100 m of road" in caplog.text


def test_a_dense_map_is_cut_until_it_keeps_the_limits():
    streets = [way([(0, y), (1500, y)], highway="residential") for y in range(0, 1500, 50)]
    benches = [{"geometry": {"type": "Point", "coordinates": (11, 48)}, "properties": {}}] * 10_001
    assert road_m(read_map(collection(*streets, *benches))) == 24 * 1200


def test_scenery_does_not_draw_the_cut_away_from_the_roads():
    aisles = [way([(0, y), (400, y)], highway="service") for y in range(0, 400, 4)]
    campus = read_map(collection(*aisles, area(square(0, 0, 1900), landuse="forest")))
    assert len(campus.roads) == 75


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\0\0\0\r\n\tOSMHeader", "osmium cat"),
        ("<osm><node", "OpenStreetMap's XML"),
        ("<gpx/>", "'gpx', and not OpenStreetMap's"),
        ('{"elements": [7]}', "an element is not"),
        ('{"elements": [], "remark": "runtime error: Query timed out"}', "timed out"),
        (json.dumps(way(RING, highway="pedestrian")), "no road.*1 highway=pedestrian"),
        (json.dumps(collection(ROAD, crs="EPSG:1")), "'EPSG:1' is not known"),
        (json.dumps(collection(ROAD | {"crs": "EPSG:3857"}, crs="EPSG:4326")), "more than one crs"),
        (json.dumps(way(RING, mercator, kind="road") | {"crs": "EPSG:4326"}), "not in longitude"),
    ],
)
def test_a_file_that_cannot_be_read_right_is_refused(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        read_map(saved(tmp_path, text))


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"map": ROAD, "map_center": (48, 11)}, "longitude then latitude"),
        ({"map": ROAD, "map_center": (11, 148)}, "not on the Earth"),
        ({"map": ROAD, "map_center": "Munich"}, "two numbers"),
        ({"map_center": (11, 48)}, "give map too"),
    ],
)
def test_a_center_that_cannot_be_meant_is_refused(keywords, cause):
    with pytest.raises(UsageError, match=cause):
        gym.make(TASKS["campus"], **keywords)


_spots = st.tuples(*[st.integers(-2, 8).map(lambda n: 25 * n) | st.floats(-3000, 3000)] * 2)
_scenery = st.builds(
    lambda points, tags: area([*points, points[0]], **tags),
    st.lists(_spots, min_size=1, max_size=7),
    st.sampled_from([{"building": "yes"}, {"leisure": "park", "hedge": "yes"}]),
)


@pytest.mark.slow
@given(st.lists(_scenery, max_size=4))
def test_no_exported_scenery_refuses_a_map_or_stands_on_its_road(scenery):
    campus = collection(ROAD, *scenery)
    gym.make(TASKS["campus"], map=campus, image_size=(16, 16)).reset(seed=0)
    (road,), buildings, _ = read_map(campus)
    assert all(road.line.distance(building.outline) > 2.8 for building in buildings)
