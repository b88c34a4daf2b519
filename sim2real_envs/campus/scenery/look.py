"""Draws one world's light, weather and materials."""

import math

import numpy as np

from ...engine.kernels.geometry import put, scale, unit
from ...engine.kernels.jit import Record, compiled, inlined
from ...engine.kernels.rng import factor, jitter, pick, tinted, uniform
from ...engine.scene.layout import NO_TEXTURE
from . import surfaces as s

_WHITE, _DARK = (1.0, 1.0, 1.0), (0.07, 0.07, 0.075)
_PAINTS = np.array([
    (0.9, 0.9, 0.9), (0.62, 0.64, 0.67), (0.33, 0.34, 0.36), (0.08, 0.08, 0.1), (0.6, 0.08, 0.07),
    (0.1, 0.18, 0.45), (0.14, 0.26, 0.2), (0.6, 0.54, 0.42), (0.15, 0.16, 0.22), (0.75, 0.6, 0.15),
])  # fmt: skip
_CLOTHS = np.array([(0.08, 0.08, 0.1), (0.16, 0.22, 0.36), (0.3, 0.3, 0.32), (0.5, 0.44, 0.33)])


@inlined
def _set(material: Record, colour: tuple[float, float, float], label: int) -> None:
    put(material.colour, colour)
    material.label, material.texture, material.is_ghost = label, NO_TEXTURE, True
    material.is_clear = False


@compiled
def _cover(
    stream: np.ndarray,
    material: Record,
    label: int,
    kind: tuple[int, int],
    tile_m: float,
    randomize: float,
) -> None:
    _set(material, tinted(stream, _WHITE, 1.35, 1.05, randomize), label)
    material.texture, material.sharpness = kind[0] + pick(stream, kind[1] * randomize), 2
    material.texture_repeats = factor(stream, 1.3, randomize) / tile_m


@compiled
def choose_scenery(
    stream: np.ndarray, light: Record, materials: np.ndarray, randomize: float
) -> None:
    """Draw one episode's light, sky and surfaces at random."""
    _cover(stream, materials[s.CLOUDS], s.SKY, s.SKIES, 330.0, randomize)
    cloudiness = (materials[s.CLOUDS].texture - s.SKIES[0]) / (s.SKIES[1] - 1)
    azimuth, exposure = 0.7 + jitter(stream, math.pi * randomize), factor(stream, 1.25, randomize)
    height = factor(stream, 2.2, randomize)
    put(light.towards_sun, unit((math.cos(azimuth), math.sin(azimuth), height)))
    sun = scale((1.0, 0.96, 0.88), exposure * (0.6 - 0.4 * cloudiness))
    put(light.sun, tinted(stream, sun, 1.0, 1.06, randomize))
    put(light.ambient, scale((0.96, 0.98, 1.04), exposure * (0.55 + 0.25 * cloudiness)))
    put(light.horizon, (0.8, 0.85, 0.92))
    put(light.zenith, (0.47, 0.65, 0.9))
    light.haze = 1.0
    put(materials[s.CLOUDS].colour, tinted(stream, _WHITE, 1.15, 1.04, randomize))
    materials[s.CLOUDS].glows = True

    _cover(stream, materials[s.ASPHALT], s.ROAD, s.ASPHALTS, 6.0, randomize)
    put(materials[s.ASPHALT].colour, scale(materials[s.ASPHALT].colour, 0.8))
    materials[s.ASPHALT].is_ghost = False
    _cover(stream, materials[s.PAVING], s.SIDEWALK, s.PAVINGS, 3.0, randomize)
    _cover(stream, materials[s.KERB], s.SIDEWALK, (s.PAVINGS[0], 1), 4.0, randomize)
    _cover(stream, materials[s.GRASS], s.TERRAIN, s.GRASSES, 5.0, randomize)
    _cover(stream, materials[s.HEDGE], s.VEGETATION, s.LEAVES, 2.5, randomize)
    _set(materials[s.WHITE_PAINT], tinted(stream, (0.8, 0.8, 0.78), 1.2, 1.02, randomize), s.ROAD)
    style = pick(stream, 3 * randomize)
    _set(
        materials[s.EDGE_PAINT],
        ((0.8, 0.8, 0.78), (0.78, 0.66, 0.25), (0.33, 0.33, 0.33))[style],
        s.ROAD,
    )
    for index in range(s.FACADES):
        wall = materials[s.FIRST_FACADE + index]
        _cover(stream, wall, s.BUILDING, s.WALLS, s.FACADE_M, randomize)
        wall.texture = s.WALLS[0] + (wall.texture + index) % s.WALLS[1]
        wall.texture_repeats = 1 / s.FACADE_M
    for index in range(s.FIRST_TREE, s.FIRST_ACTOR, 2):
        bark = tinted(stream, (0.27, 0.22, 0.17), 1.4, 1.1, randomize)
        _set(materials[index], bark, s.VEGETATION)
        _cover(stream, materials[index + 1], s.VEGETATION, s.LEAVES, 4.5, randomize)


@compiled
def _any_of(stream: np.ndarray, colours: np.ndarray) -> tuple[float, float, float]:
    colour, gain = colours[pick(stream, len(colours))], uniform(stream, 0.75, 1.1)
    return colour[0] * gain, colour[1] * gain, colour[2] * gain


@compiled
def dress_car(stream: np.ndarray, materials: np.ndarray) -> None:
    """Give a car's materials a random paint, and their label."""
    _set(materials[s.BODYWORK], _any_of(stream, _PAINTS), s.CAR)
    _set(materials[s.GLASS], scale((0.12, 0.15, 0.18), uniform(stream, 0.6, 2.0)), s.CAR)
    _set(materials[s.TYRE], _DARK, s.CAR)
    _set(materials[s.LAMP], (0.92, 0.9, 0.8), s.CAR)
    _set(materials[s.TAIL_LAMP], (0.65, 0.06, 0.05), s.CAR)
    _set(materials[s.TRIM], (0.6, 0.6, 0.62), s.CAR)


@compiled
def dress_person(stream: np.ndarray, materials: np.ndarray) -> None:
    """And a bike, in case there is one."""
    _set(materials[s.SHIRT], _any_of(stream, _PAINTS), s.PERSON)
    _set(materials[s.TROUSERS], _any_of(stream, _CLOTHS), s.PERSON)
    _set(materials[s.SKIN], scale((0.85, 0.64, 0.52), uniform(stream, 0.4, 1.05)), s.PERSON)
    _set(materials[s.HAIR], scale((0.3, 0.22, 0.15), uniform(stream, 0.2, 1.3)), s.PERSON)
    _set(materials[s.FRAME], _any_of(stream, _PAINTS), s.BIKE)
    _set(materials[s.BIKE_TYRE], _DARK, s.BIKE)
    _set(materials[s.SPOKES], (0.5, 0.5, 0.5), s.BIKE)
    materials[s.SPOKES].is_clear = True  # people who label pictures fill in a wheel
