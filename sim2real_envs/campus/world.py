"""Lays out one world at a reset: its map, start, trees and actors."""

import math
from typing import NamedTuple

import numpy as np

from ..engine.kernels.geometry import put
from ..engine.kernels.jit import Record, compiled, kernel
from ..engine.kernels.rng import jitter, pick, uniform
from ..engine.task import Worlds
from .actors import CROSSES, MOST_ACTORS, STROLLS, free_span, populate
from .atlas import Atlas
from .roads import NO_EDGE, ROOM_M, beside, find, survey, walk
from .scenery import look
from .scenery.models import CARS, SKY_MESH, TREES
from .scenery.streets import KERB_M
from .scenery.surfaces import ACTOR_MATERIALS, FIRST_ACTOR, FIRST_TREE, TREE_KINDS

MATERIALS = FIRST_ACTOR + MOST_ACTORS * ACTOR_MATERIALS
# Instances: the map, its paint, the sky, the actors, then the trees.
_SKY, FIRST_ACTOR_INSTANCE = 2, 3
FIRST_TREE_INSTANCE = FIRST_ACTOR_INSTANCE + MOST_ACTORS
_START_TRIES, _STRIDE_M = 200, 0.6


class Drives(NamedTuple):
    """A row for each world."""

    states: np.ndarray
    nodes: np.ndarray


@kernel
def lay_out(
    worlds: Worlds,
    drives: Drives,
    atlas: Atlas,
    busy: float,
    which: np.ndarray,
    poses: np.ndarray,
    randomize: float,
) -> None:
    """Seeds take the maps in turn, so that N episodes in a row see N different ones."""
    layout = worlds.layout
    for index, world in enumerate(which):
        episode, body = worlds.episodes[world], worlds.bodies[world]
        stream, drive, nodes = episode.stream, drives.states[world], drives.nodes[world]
        drive.start.sheet = episode.serial % len(atlas.sheets)
        if len(poses):
            _start_at(atlas, drive.start, nodes, poses[index])
        else:
            _choose_start(stream, atlas, drive.start, nodes)
        populate(stream, atlas, drive, nodes, busy)
        right_m, left_m = free_span(drive, atlas.edges[drive.start.edge].width_m)
        aside_m = (right_m + left_m) / 2 + jitter(stream, max((left_m - right_m) / 2 - 1, 0.0))
        x, y, yaw = beside(
            atlas, drive.start.edge, drive.start.along_m, drive.start.direction, aside_m
        )
        put(body.position, (x, y, 0.0))
        put(body.angles, (0.0, 0.0, yaw + jitter(stream, 0.3)))
        look.choose_scenery(stream, layout.lights[world], layout.materials[world], randomize)
        _furnish(stream, atlas, drive, layout.instances[world], layout.materials[world])


@compiled
def _choose_start(stream: np.ndarray, atlas: Atlas, start: Record, nodes: np.ndarray) -> None:
    """Anywhere with enough road ahead. On a map where that is rare, the place known to have it."""
    sheet = atlas.sheets[start.sheet]
    for _ in range(_START_TRIES):
        start.edge = sheet.first_edge + pick(stream, sheet.end_edge - sheet.first_edge)
        start.along_m = uniform(stream, 0.1, 0.9) * atlas.edges[start.edge].length_m
        start.direction = 2 * pick(stream, 2) - 1
        if survey(atlas, start, nodes) >= ROOM_M:
            return
    _start_at_end(atlas, start, nodes, sheet.sure_start)


@compiled
def _start_at_end(atlas: Atlas, start: Record, nodes: np.ndarray, end: int) -> float:
    """A map's edges have two ends each. Returns how much road lies ahead."""
    start.edge, start.direction = atlas.sheets[start.sheet].first_edge + end // 2, 1 - end % 2 * 2
    start.along_m = end % 2 * atlas.edges[start.edge].length_m
    return survey(atlas, start, nodes)


@kernel
def find_sure_start(atlas: Atlas, drives: Drives) -> float:
    """For a user's map. Returns the road ahead: enough, or else the most that there is."""
    sheet, most_m = atlas.sheets[0], 0.0
    for end in range(2 * sheet.end_edge):
        reach_m = _start_at_end(atlas, drives.states[0].start, drives.nodes[0], end)
        if reach_m > most_m:
            most_m, sheet.sure_start = reach_m, end
        if most_m >= ROOM_M:
            break
    return most_m


@compiled
def _start_at(atlas: Atlas, start: Record, nodes: np.ndarray, pose: np.ndarray) -> None:
    start.edge, start.along_m = find(atlas, atlas.sheets[start.sheet], NO_EDGE, pose[0], pose[1])
    heading = beside(atlas, start.edge, start.along_m, 1, 0.0)[2]
    start.direction = 1 if math.cos(pose[2] - heading) >= 0 else -1
    survey(atlas, start, nodes)


@compiled
def _furnish(
    stream: np.ndarray, atlas: Atlas, drive: Record, instances: np.ndarray, materials: np.ndarray
) -> None:
    sheet = atlas.sheets[drive.start.sheet]
    for index in range(len(instances)):
        instances[index].scale = index <= _SKY
    instances[0].mesh, instances[1].mesh, instances[_SKY].mesh = (
        sheet.mesh,
        sheet.mesh + 1,
        SKY_MESH,
    )
    instances[_SKY].angles[2] = jitter(stream, math.pi)
    for index in range(drive.count):
        cast(stream, instances[FIRST_ACTOR_INSTANCE:], materials, index, drive.actors[index].mesh)
    for index in range(sheet.end_tree - sheet.first_tree):
        tree, spot = instances[FIRST_TREE_INSTANCE + index], atlas.trees[sheet.first_tree + index]
        put(tree.position, (spot[0], spot[1], KERB_M))
        tree.angles[2], tree.scale = jitter(stream, math.pi), uniform(stream, 0.7, 1.4)
        tree.mesh = TREES[0] + pick(stream, TREES[1])
        tree.first_material = FIRST_TREE + 2 * pick(stream, TREE_KINDS)


@kernel
def cast(
    stream: np.ndarray, actors: np.ndarray, materials: np.ndarray, index: int, mesh: int
) -> None:
    """Give one of a world's actor instances a mesh, a size, and paint or clothes."""
    instance = actors[index]
    instance.mesh, instance.first_material = mesh, FIRST_ACTOR + index * ACTOR_MATERIALS
    if mesh < CARS[0] + CARS[1]:
        instance.scale = 1.0
        look.dress_car(stream, materials[instance.first_material :])
    else:
        instance.scale = uniform(stream, 0.9, 1.05)
        look.dress_person(stream, materials[instance.first_material :])


@compiled
def show_actors(drive: Record, instances: np.ndarray, body: Record) -> None:
    put(instances[_SKY].position, (body.position[0], body.position[1], 0.0))
    for index in range(drive.count):
        instance, actor = instances[FIRST_ACTOR_INSTANCE + index], drive.actors[index]
        put(instance.position, (actor.x, actor.y, KERB_M * (actor.habit == STROLLS)))
        instance.angles[2] = actor.yaw
        if actor.habit in (CROSSES, STROLLS):
            instance.mesh = actor.mesh + int(actor.walked_m / _STRIDE_M) % 2


@kernel
def trace_route(atlas: Atlas, drives: Drives, world: int, points: np.ndarray) -> None:
    """A point for each metre."""
    start, nodes = drives.states[world].start, drives.nodes[world]
    for metres in range(len(points)):
        edge, along_m, _ = walk(atlas, start, nodes, start.edge, start.along_m, float(metres))
        put(points[metres], beside(atlas, edge, along_m, 1, 0.0)[:2])
