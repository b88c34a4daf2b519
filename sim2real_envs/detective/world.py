"""Builds the course once, and lays out one world of it at each reset."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..engine.kernels.geometry import add, dot, mix, put, scale, unit
from ..engine.kernels.jit import Record, compiled, kernel
from ..engine.kernels.rng import factor, jitter, pick, tinted, uniform
from ..engine.scene.layout import INSTANCE, Scene, record
from ..engine.scene.paths import distances_along, evenly_spaced, point_at
from ..engine.scene.shapes import join, placed
from ..engine.task import Worlds
from ..engine.vehicles.terrain import Terrain, floor_at, heights_at
from . import course, ground, npcs, plate, props
from .surfaces import (
    BOARD_MATERIALS,
    CHALK_TEXTURE,
    DIRT_TEXTURE,
    FIRST_BOARD_MATERIAL,
    FOREST_TEXTURE,
    GLYPH_TEXTURE,
    VARIANTS,
    M,
    plain_materials,
    textures,
)

ROUTE_SPACING_M = 0.05
BOARD_COUNT = len(course.BOARDS)
FIRST_BOARD = 1 + npcs.COUNT  # among the instances, after the land and the NPCs
_FIRST_PLANT = FIRST_BOARD + BOARD_COUNT
_TREE_VARIANTS = 3
_PINK_LINES = tuple(course.PINK_LINES)
_APPROACHES_M = ((0.8, 2.4), (1.4, 2.4), (7.0, 11.5), (25.5, 29.5))
_SPACE = len(plate.ALPHABET)
_DIRT, _DIRT_ROAD, _CHALK, _FOREST = M.DIRT, M.DIRT_ROAD, M.CHALK, M.FOREST

# One world's attempt at the course, in the present episode.
GAME = record(
    npcs=(npcs.NPC, npcs.COUNT),
    clues=("u1", (BOARD_COUNT, plate.CLUE_CELLS)),  # indices into `plate.SYMBOLS`
    is_right=("u1", BOARD_COUNT),
    last_position=("f8", 2),
    route_piece="i8", route_m="f8", skipped_m="f8", due_m="f8",
    line_piece="i8", expert_rates=("f8", 2),
    collisions="i8", off_road="i8", teleports="i8", score="i8",
    time_s="f8", on_road_s="f8", at_end_s="f8",
    reached_tunnel="?", is_stopped="?", has_jumped="?", npcs_are_frozen="?",
)  # fmt: skip


class Path(NamedTuple):
    points: np.ndarray
    along_m: np.ndarray

    @staticmethod
    def through(corners: np.ndarray, terrain: Terrain) -> "Path":
        """Distances are along the ground, slopes included."""
        points = evenly_spaced(corners, ROUTE_SPACING_M)
        heights_at(terrain, points, heights := np.zeros(len(points)))
        return Path(points, distances_along(np.c_[points, heights]))


class Site(NamedTuple):
    """What compiled code knows of an edition."""

    terrain: Terrain
    route: Path
    road_map: np.ndarray


class Options(NamedTuple):
    has_npcs: bool
    starts_anywhere: bool
    clues: np.ndarray  # empty, for random ones


@cache
def build(edition: int) -> tuple[Scene, Site, np.ndarray, np.ndarray]:
    """Also the materials and instances that every world starts from."""
    rng, land, overhang = np.random.default_rng(0), ground.land(edition), ground.overhang()
    paint = ground.markings(edition, land, overhang)
    car = placed(props.pickup(M.CAR, M.BARK), (*course.PARKED_CAR, 0), scale=0.3)
    fixed = join([land, overhang, paint, ground.water(), props.fence(), props.tunnel(), car])
    meshes = [
        fixed,
        props.pedestrian(),
        props.pickup(M.SILVER, M.RUBBER),
        props.baby_yoda(),
        props.board(),
    ]
    rows: list[Any] = [((0, 0, 0), (0, 0, 0), 1, mesh, 0) for mesh in range(FIRST_BOARD)]
    for index, (*position, yaw) in enumerate(course.BOARDS):
        rows += [
            (position, (0, 0, yaw), 1, FIRST_BOARD, FIRST_BOARD_MATERIAL + index * BOARD_MATERIALS)
        ]
    for spots, variants in (
        (course.FIRS, [props.fir(rng) for _ in range(_TREE_VARIANTS)]),
        (course.OAKS, [props.oak(rng) for _ in range(_TREE_VARIANTS)]),
        ([course.GREAT_TREE], [props.great_tree()] * _TREE_VARIANTS),
        ([course.CACTUS], [props.cactus()] * _TREE_VARIANTS),
    ):
        rows += [((*spot, 0), (0, 0, 0), 1, len(meshes), 0) for spot in spots]
        meshes += variants
    rows += [((*course.BOARDS[-1, :2], 2.28), (0, 0, 0), edition == 2025, len(meshes), 0)]
    scene = Scene([*meshes, props.wind_sock()], textures())
    terrain = Terrain.of(join([land, overhang]), props.walls(), course.CHASSIS)
    route = Path.through(course.centre_line(edition), terrain)
    site = Site(terrain, route, ground.road_map(edition))
    return scene, site, plain_materials(), np.array(rows, INSTANCE)


@kernel
def lay_out(
    worlds: Worlds,
    games: np.ndarray,
    site: Site,
    options: Options,
    which: np.ndarray,
    randomize: float,
) -> None:
    """Vary the plain layout that each of these worlds has been given."""
    layout = worlds.layout
    for world in which:
        stream, game, body = worlds.episodes[world].stream, games[world], worlds.bodies[world]
        for board in range(BOARD_COUNT):
            _choose_clue(stream, game.clues[board])
            if len(options.clues):
                put(game.clues[board], options.clues[board])
        _choose_light(stream, layout.lights[world], randomize)
        _choose_materials(stream, layout.materials[world], randomize)
        _letter_boards(game, layout.materials[world], layout.instances[world], layout.lights[world])
        _vary_props(stream, layout.instances[world], randomize)
        _place_npcs(stream, game, options, randomize)
        x, y, yaw = course.START
        x, yaw = x + jitter(stream, 0.02 * randomize), yaw + jitter(stream, 0.05 * randomize)
        if options.starts_anywhere:
            x, y, yaw = _anywhere(stream, site.route)
        put(body.position, (x, y, 0.0))
        put(body.angles, (0.0, 0.0, yaw))


@compiled
def _choose_clue(stream: np.ndarray, symbols: np.ndarray) -> None:
    """One to twelve characters. A space is never first, last or beside another."""
    length = 1 + pick(stream, len(symbols))
    for index in range(len(symbols)):
        may_break = 0 < index < length - 1 and symbols[index - 1] != _SPACE
        is_space = index >= length or (may_break and pick(stream, 9) == 0)
        symbols[index] = _SPACE if is_space else pick(stream, _SPACE)


@compiled
def _choose_light(stream: np.ndarray, light: Record, randomize: float) -> None:
    swing = jitter(stream, 0.25), jitter(stream, 0.25), 0.0
    put(light.towards_sun, unit(add((0.5, -0.1, 0.9), scale(swing, randomize))))
    put(light.sun, scale((0.8, 0.8, 0.8), factor(stream, 1.15, randomize)))
    put(light.ambient, scale((0.4, 0.4, 0.4), factor(stream, 1.2, randomize)))
    # Skies vary widely, or a policy on the mountain would steer by the shade of this one.
    horizon = tinted(stream, (0.675, 0.725, 0.85), 1.2, 1.06, randomize)
    zenith = tinted(stream, (0.355, 0.42, 0.68), 1.3, 1.1, randomize)
    put(light.horizon, mix(horizon, zenith, randomize * uniform(stream, 0.0, 1.0) ** 3))
    put(light.zenith, mix(zenith, horizon, randomize * uniform(stream, 0.0, 1.0) ** 3))
    light.haze = 1.5 * factor(stream, 1.8, randomize)


@compiled
def _choose_materials(stream: np.ndarray, materials: np.ndarray, randomize: float) -> None:
    for index in range(FIRST_BOARD_MATERIAL):
        level, hue = (1.4, 1.12) if index >= _FOREST else (1.12, 1.06)
        put(materials[index].colour, tinted(stream, materials[index].colour, level, hue, randomize))
    variant, sharpness = pick(stream, VARIANTS * randomize), 8 * factor(stream, 4.0, randomize)
    repeats = materials[_DIRT].texture_repeats * factor(stream, 1.6, randomize)
    for index in (_DIRT, _DIRT_ROAD, _CHALK):
        material = materials[index]
        material.texture = variant + (CHALK_TEXTURE if index == _CHALK else DIRT_TEXTURE)
        material.texture_repeats, material.sharpness = repeats, sharpness
        put(material.colour, materials[_DIRT].colour)
    materials[_FOREST].texture = FOREST_TEXTURE + pick(stream, VARIANTS * randomize)


@compiled
def _letter_boards(
    game: Record, materials: np.ndarray, instances: np.ndarray, light: Record
) -> None:
    for board in range(BOARD_COUNT):
        instance = instances[FIRST_BOARD + board]
        first, yaw = instance.first_material, instance.angles[2]
        # A frame is blue under ambient light, and white under the sun.
        sun = light.sun[0] * max(0.0, dot(light.towards_sun, (-math.sin(yaw), math.cos(yaw), 0.0)))
        paleness = sun / (sun + light.ambient[0])
        put(materials[first].colour, (paleness, paleness, 1.0))
        for cell in range(plate.CLUE_CELLS):
            material = materials[first + 2 + plate.CONTEXT_CELLS + cell]
            material.texture = GLYPH_TEXTURE + game.clues[board, cell]


@compiled
def _vary_props(stream: np.ndarray, instances: np.ndarray, randomize: float) -> None:
    for index in range(1, FIRST_BOARD):
        instances[index].scale = factor(stream, 1.12, randomize)
    for index in range(_FIRST_PLANT, len(instances) - 1):
        plant = instances[index]
        plant.mesh += pick(stream, _TREE_VARIANTS * randomize)
        plant.scale = factor(stream, 1.15, randomize)
        plant.angles[2] = jitter(stream, 0.7 * randomize)
    put(instances[-1].angles, (jitter(stream, 1.2 * randomize), jitter(stream, 1.2 * randomize)))


@compiled
def _place_npcs(stream: np.ndarray, game: Record, options: Options, randomize: float) -> None:
    """On the course they set off before a controller does."""
    head_start_s = uniform(stream, 0.0, 5.0 * randomize)
    for kind in range(npcs.COUNT):
        npc = game.npcs[kind]
        npcs.spawn(stream, npc, kind)
        npc.is_present = options.has_npcs
        if options.starts_anywhere:
            npcs.scatter(stream, npc, kind)
            npc.is_present &= pick(stream, 6) > 0  # so that a policy does not wait for nobody
        for _ in range(int(head_start_s / npcs.TICK_S)):
            npcs.walk(stream, npc, kind, npcs.TICK_S)


@compiled
def _anywhere(stream: np.ndarray, route: Path) -> tuple[float, float, float]:
    """Mostly near the middle of the road, facing along it, and often where an NPC may be met."""
    distance_m = max(0.0, uniform(stream, -0.5, route.along_m[-1] - 0.3))
    if pick(stream, 3) == 0:
        first_m, last_m = _APPROACHES_M[pick(stream, len(_APPROACHES_M))]
        distance_m = uniform(stream, first_m, last_m)
    x, y, yaw = point_at(route.points, route.along_m, distance_m)
    if pick(stream, 30) == 0:
        x, y, yaw = _PINK_LINES[pick(stream, len(_PINK_LINES))]
    spread = uniform(stream, 0.0, 1.0) ** 2
    reach_m = 0.3 if x < -4.1 else 0.2 if x > 0 else 0.1
    left_m = jitter(stream, reach_m * math.sqrt(spread))
    x, y = x - left_m * math.sin(yaw), y + left_m * math.cos(yaw)
    return x, y, yaw + jitter(stream, 0.2 + 1.2 * spread)


@compiled
def show_npcs(game: Record, instances: np.ndarray, terrain: Terrain) -> None:
    for kind in range(npcs.COUNT):
        npc, instance = game.npcs[kind], instances[1 + kind]
        put(instance.position, (npc.x, npc.y, floor_at(terrain, npc.x, npc.y, 0.0)))
        instance.angles[2] = npc.yaw
        instance.scale *= npc.is_present
