"""Lays out one world at a reset: the line, the floor, stray cables, the light and the start."""

import math
from typing import NamedTuple

import numpy as np

from ..engine.kernels.geometry import mix, put
from ..engine.kernels.jit import Record, compiled, inlined, kernel
from ..engine.kernels.rng import factor, jitter, pick, uniform
from ..engine.scene.layout import record
from ..engine.scene.paths import locate, point_at
from ..engine.task import Worlds
from .look import choose_floor, choose_light, choose_plastic
from .room import furnish
from .routes import GIVEN, PAPER, SPIRAL, SPLINE, lay_parabola, lay_spiral, lay_spline

CRUISE_HEIGHT_M = 1.0
TUBE_RADIUS_M, TAPE_HALF_WIDTH_M = 0.01, 0.018
STRAY_PIECES, _STRAY_PIECE_M = 22, 0.1
FLOOR_MATERIAL, CUE_MATERIAL, FIRST_STRAY_MATERIAL = range(3)
_TAPE_HEIGHT_M = 0.002  # enough to settle what lies over what

COURSE = record(count="i8", piece="i8", start_m="f8", height_m="f8", last_position=("f8", 2))


class Courses(NamedTuple):
    """Each world's line, and how far along it the robot is."""

    states: np.ndarray
    points: np.ndarray
    along_m: np.ndarray


class Design(NamedTuple):
    """What all worlds are drawn from."""

    shape: int
    given_points: np.ndarray
    starts_anywhere: bool
    on_ground: bool
    floor_count: int
    floor_is_white: bool
    strays: int
    cue: np.ndarray
    cue_shades: np.ndarray
    stray_colours: np.ndarray


@kernel
def lay_out(
    worlds: Worlds, courses: Courses, design: Design, which: np.ndarray, randomize: float
) -> None:
    lights, materials, instances, tubes = worlds.layout
    for world in which:
        stream, course = worlds.episodes[world].stream, courses.states[world]
        course.count = _lay_line(stream, design, courses.points[world], courses.along_m[world])
        points = courses.points[world, : course.count]
        along_m = courses.along_m[world, : course.count]
        _choose_start(stream, design, course, points, along_m, worlds.bodies[world], randomize)
        choose_light(stream, lights[world], randomize)
        floor, ground = materials[world, FLOOR_MATERIAL], instances[world, 0]
        choose_floor(stream, design.floor_count, design.floor_is_white, floor, ground, randomize)
        _lay_cables(stream, design, points, tubes[world], materials[world], randomize)
        if design.on_ground:
            room, first_material = instances[world, 1:], FIRST_STRAY_MATERIAL + design.strays
            furnish(
                stream,
                points,
                along_m,
                room,
                materials[world],
                first_material,
                design.floor_count,
                randomize,
            )


@compiled
def _lay_cables(
    stream: np.ndarray,
    design: Design,
    points: np.ndarray,
    tubes: np.ndarray,
    materials: np.ndarray,
    randomize: float,
) -> None:
    """The line and the strays: tubes for a drone, and tape for a ground robot."""
    is_flat = design.on_ground
    if is_flat:
        z, radius = _TAPE_HEIGHT_M, TAPE_HALF_WIDTH_M * factor(stream, 2.0, randomize)
    else:
        z = radius = TUBE_RADIUS_M * math.exp(randomize * uniform(stream, -0.4, 1.3))
    colour = mix(design.cue, design.cue_shades[pick(stream, len(design.cue_shades))], randomize)
    choose_plastic(stream, materials[CUE_MATERIAL], colour, 1, randomize)
    for tube in tubes:
        tube.radius = 0.0
    line = tubes[design.strays * STRAY_PIECES :]
    for index in range(len(points) - 1):
        a, b = points[index], points[index + 1]
        _put_tube(line[index], a[0], a[1], b[0], b[1], z, radius, CUE_MATERIAL, is_flat)
    for stray in range(round(design.strays * randomize * uniform(stream, 0.25, 1.0))):
        material = FIRST_STRAY_MATERIAL + stray
        other_colour = design.stray_colours[pick(stream, len(design.stray_colours))]
        choose_plastic(stream, materials[material], other_colour, 0, randomize)
        _lay_stray(stream, points, tubes[stray * STRAY_PIECES :], material, radius, is_flat)


@compiled
def _lay_line(stream: np.ndarray, design: Design, points: np.ndarray, along_m: np.ndarray) -> int:
    count = len(design.given_points)
    if design.shape == SPLINE:
        count = lay_spline(stream, points)
    elif design.shape == PAPER:
        count = lay_parabola(stream, points)
    elif design.shape == SPIRAL:
        count = lay_spiral(stream, points)
    along_m[0] = 0.0
    for index in range(count):
        if design.shape == GIVEN:
            put(points[index], design.given_points[index])
        if index:
            dx, dy = (
                points[index, 0] - points[index - 1, 0],
                points[index, 1] - points[index - 1, 1],
            )
            along_m[index] = along_m[index - 1] + math.sqrt(dx * dx + dy * dy)
    return count


@compiled
def _choose_start(
    stream: np.ndarray,
    design: Design,
    course: Record,
    points: np.ndarray,
    along_m: np.ndarray,
    body: Record,
    randomize: float,
) -> None:
    course.start_m = 0.0
    x, y, yaw = point_at(points, along_m, 0.0)
    if design.shape == PAPER:  # over the origin, facing +x, with a metre of line behind
        x = y = yaw = 0.0
        course.start_m = locate(points, along_m, x, y, 0, len(points))[1]
    shift_m, twist_rad = 0.12 * randomize, 0.3 * randomize
    if design.starts_anywhere:
        x, y, yaw = point_at(points, along_m, uniform(stream, course.start_m, along_m[-1] - 0.3))
        shift_m, twist_rad = 0.3, 0.9
    if design.on_ground:  # a forward camera loses the line sooner
        shift_m, twist_rad = shift_m / 2, twist_rad / 2
    aside_m = jitter(stream, shift_m)
    course.height_m = 0.0 if design.on_ground else CRUISE_HEIGHT_M * factor(stream, 1.2, randomize)
    put(body.position, (x - aside_m * math.sin(yaw), y + aside_m * math.cos(yaw), course.height_m))
    put(body.angles, (0.0, 0.0, yaw + jitter(stream, twist_rad)))


@inlined
def _put_tube(
    tube: Record,
    x0: float,
    y0: float,
    x1: float,
    y1: float,
    z: float,
    radius: float,
    material: int,
    is_flat: bool,
) -> None:
    put(tube.start, (x0, y0, z))
    put(tube.end, (x1, y1, z))
    tube.radius, tube.material, tube.is_flat = radius, material, is_flat


@compiled
def _lay_stray(
    stream: np.ndarray,
    points: np.ndarray,
    tubes: np.ndarray,
    material: int,
    cue_radius: float,
    is_flat: bool,
) -> None:
    """A bent cable that crosses the line or runs beside it, over it or under it."""
    near = points[pick(stream, len(points))]
    heading, bend = jitter(stream, math.pi), jitter(stream, 0.15)
    reach_m = 0.4 * STRAY_PIECES * _STRAY_PIECE_M
    x = near[0] + jitter(stream, 0.3) - reach_m * math.cos(heading + 0.2 * STRAY_PIECES * bend)
    y = near[1] + jitter(stream, 0.3) - reach_m * math.sin(heading + 0.2 * STRAY_PIECES * bend)
    radius = TUBE_RADIUS_M * math.exp(uniform(stream, -0.7, 1.0))
    lies_over = uniform(stream, 0.0, 1.0) < 0.4
    z = 2 * cue_radius + radius if lies_over else 0.5 * min(radius, cue_radius)
    if is_flat:
        z = _TAPE_HEIGHT_M * (1.5 if lies_over else 0.5)
    for index in range(STRAY_PIECES):
        next_x, next_y = (
            x + _STRAY_PIECE_M * math.cos(heading),
            y + _STRAY_PIECE_M * math.sin(heading),
        )
        _put_tube(tubes[index], x, y, next_x, next_y, z, radius, material, is_flat)
        x, y, heading = next_x, next_y, heading + bend
        bend += jitter(stream, 0.02)
