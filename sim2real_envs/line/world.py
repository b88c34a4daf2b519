"""Lays out one world at a reset: the line, the floor, stray cables, the light and the start."""

import math
from typing import NamedTuple

import numpy as np

from ..engine.geometry import mix, put, scale, unit
from ..engine.jit import Record, compiled, inlined, kernel
from ..engine.rng import factor, jitter, uniform
from ..engine.scene import NO_TEXTURE, record
from ..engine.task import Worlds
from .routes import (
    GIVEN,
    PAPER,
    SPIRAL,
    SPLINE,
    lay_parabola,
    lay_spiral,
    lay_spline,
    locate,
    point_at,
)

CRUISE_HEIGHT_M = 1.0
TUBE_RADIUS_M = 0.01
FLOOR_TILE_M = 2.0
STRAY_PIECES, _STRAY_PIECE_M = 22, 0.1
FLOOR_MATERIAL, CUE_MATERIAL, FIRST_STRAY_MATERIAL = range(3)

COURSE = record(count="i8", piece="i8", start_m="f8", height_m="f8")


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
    floor_count: int
    floor_is_white: bool
    strays: int
    cue: np.ndarray
    cue_shades: np.ndarray
    stray_colours: np.ndarray


@kernel
def lay_out(
    worlds: Worlds, courses: Courses, design: Design, which: np.ndarray, dial: float
) -> None:
    layout = worlds.layout
    for world in which:
        stream, course, materials = (
            worlds.episodes[world].stream,
            courses.states[world],
            layout.materials[world],
        )
        course.count = _lay_line(stream, design, courses.points[world], courses.along_m[world])
        points, along_m = (
            courses.points[world, : course.count],
            courses.along_m[world, : course.count],
        )
        _choose_start(stream, design, course, points, along_m, worlds.bodies[world], dial)
        _light(stream, layout.lights[world], dial)
        _floor(stream, design, materials[FLOOR_MATERIAL], layout.instances[world, 0], dial)

        radius = TUBE_RADIUS_M * math.exp(dial * uniform(stream, -0.4, 1.3))
        colour = mix(design.cue, design.cue_shades[_pick(stream, len(design.cue_shades))], dial)
        _plastic(stream, materials[CUE_MATERIAL], colour, 1, dial)
        strays = round(design.strays * dial * uniform(stream, 0.25, 1.0))
        tubes, first_piece = layout.tubes[world], design.strays * STRAY_PIECES
        for index in range(len(tubes)):
            tubes[index].radius = 0.0
        for index in range(course.count - 1):
            a, b = points[index], points[index + 1]
            _put_tube(
                tubes[first_piece + index], a[0], a[1], b[0], b[1], radius, radius, CUE_MATERIAL
            )
        for stray in range(strays):
            material = FIRST_STRAY_MATERIAL + stray
            _plastic(
                stream,
                materials[material],
                design.stray_colours[_pick(stream, len(design.stray_colours))],
                0,
                dial,
            )
            _lay_stray(stream, points, tubes[stray * STRAY_PIECES :], material, radius)


@inlined
def _pick(stream: np.ndarray, count: float) -> int:
    return int(uniform(stream, 0.0, count))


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
    dial: float,
) -> None:
    course.start_m = 0.0
    x, y, yaw = point_at(points, along_m, 0.0)
    if design.shape == PAPER:  # over the origin, facing +x, with a metre of line behind
        x = y = yaw = 0.0
        course.start_m = locate(points, along_m, x, y, 0, len(points))[1]
    shift_m, twist_rad = 0.12 * dial, 0.3 * dial
    if design.starts_anywhere:
        x, y, yaw = point_at(points, along_m, uniform(stream, course.start_m, along_m[-1] - 0.3))
        shift_m, twist_rad = 0.3, 0.9
    aside_m = jitter(stream, shift_m)
    course.height_m = CRUISE_HEIGHT_M * factor(stream, 1.2, dial)
    put(body.position, (x - aside_m * math.sin(yaw), y + aside_m * math.cos(yaw), course.height_m))
    put(body.angles, (0.0, 0.0, yaw + jitter(stream, twist_rad)))


@inlined
def _tint(stream: np.ndarray, most: float, dial: float) -> tuple[float, float, float]:
    return factor(stream, most, dial), factor(stream, most, dial), factor(stream, most, dial)


@compiled
def _light(stream: np.ndarray, light: Record, dial: float) -> None:
    towards_sun = unit((0.3 + jitter(stream, 1.2 * dial), 0.2 + jitter(stream, 1.2 * dial), 1.0))
    exposure = math.exp(dial * uniform(stream, -0.55, 0.25))
    sun_share = 0.55 + jitter(stream, 0.35 * dial)
    put(light.towards_sun, towards_sun)
    # Level ground is lit by `exposure`, whatever the sun's height.
    total = exposure / (1 - sun_share + sun_share * towards_sun[2])
    put(light.sun, scale(_tint(stream, 1.1, dial), total * sun_share))
    put(light.ambient, scale(_tint(stream, 1.1, dial), total * (1 - sun_share)))
    put(light.horizon, (0.85, 0.85, 0.85))
    put(light.zenith, (0.95, 0.95, 0.95))


@compiled
def _floor(
    stream: np.ndarray, design: Design, material: Record, instance: Record, dial: float
) -> None:
    material.texture = _pick(stream, design.floor_count * dial)
    material.texture_repeats = factor(stream, 1.8, dial) / FLOOR_TILE_M
    put(material.colour, _tint(stream, 1.1, dial))
    if design.floor_is_white:  # pure white in any light, as in the paper
        material.texture = NO_TEXTURE
        put(material.colour, (4.0, 4.0, 4.0))
    put(instance.position, (jitter(stream, 2 * dial), jitter(stream, 2 * dial), 0.0))
    put(instance.angles, (0.0, 0.0, jitter(stream, math.pi * dial)))
    instance.scale = 1.0


@inlined
def _plastic(
    stream: np.ndarray, material: Record, colour: np.ndarray, label: int, dial: float
) -> None:
    put(material.colour, colour)
    material.gloss = 0.3 + dial * (1.2 * uniform(stream, 0.0, 1.0) ** 2 - 0.3)
    material.texture, material.label = NO_TEXTURE, label


@inlined
def _put_tube(
    tube: Record, x0: float, y0: float, x1: float, y1: float, z: float, radius: float, material: int
) -> None:
    put(tube.start, (x0, y0, z))
    put(tube.end, (x1, y1, z))
    tube.radius, tube.material = radius, material


@compiled
def _lay_stray(
    stream: np.ndarray, points: np.ndarray, tubes: np.ndarray, material: int, cue_radius: float
) -> None:
    """A bent cable that crosses the line or runs beside it, over it or under it."""
    near = points[_pick(stream, len(points))]
    heading, bend = jitter(stream, math.pi), jitter(stream, 0.15)
    reach_m = 0.4 * STRAY_PIECES * _STRAY_PIECE_M
    x = near[0] + jitter(stream, 0.3) - reach_m * math.cos(heading + 0.2 * STRAY_PIECES * bend)
    y = near[1] + jitter(stream, 0.3) - reach_m * math.sin(heading + 0.2 * STRAY_PIECES * bend)
    radius = TUBE_RADIUS_M * math.exp(uniform(stream, -0.7, 1.0))
    z = (
        2 * cue_radius + radius
        if uniform(stream, 0.0, 1.0) < 0.4
        else 0.5 * min(radius, cue_radius)
    )
    for index in range(STRAY_PIECES):
        next_x, next_y = (
            x + _STRAY_PIECE_M * math.cos(heading),
            y + _STRAY_PIECE_M * math.sin(heading),
        )
        _put_tube(tubes[index], x, y, next_x, next_y, z, radius, material)
        x, y, heading = next_x, next_y, heading + bend
        bend += jitter(stream, 0.02)
