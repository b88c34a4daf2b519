"""Draws one world's light and materials."""

import math

import numpy as np

from ..engine.kernels.geometry import put, scale, unit
from ..engine.kernels.jit import Record, compiled, inlined
from ..engine.kernels.rng import factor, jitter, pick, uniform
from ..engine.scene.layout import NO_TEXTURE

FLOOR_TILE_M = 2.0


@inlined
def _tint(stream: np.ndarray, most: float, dial: float) -> tuple[float, float, float]:
    return factor(stream, most, dial), factor(stream, most, dial), factor(stream, most, dial)


@compiled
def choose_light(stream: np.ndarray, light: Record, dial: float) -> None:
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
    light.haze = 1.0


@compiled
def choose_floor(
    stream: np.ndarray,
    texture_count: int,
    is_white: bool,
    material: Record,
    instance: Record,
    dial: float,
) -> None:
    material.texture = pick(stream, texture_count * dial)
    material.texture_repeats = factor(stream, 1.8, dial) / FLOOR_TILE_M
    put(material.colour, _tint(stream, 1.1, dial))
    if is_white:  # pure white in any light, as in the paper
        material.texture = NO_TEXTURE
        put(material.colour, (4.0, 4.0, 4.0))
    put(instance.position, (jitter(stream, 2 * dial), jitter(stream, 2 * dial), 0.0))
    put(instance.angles, (0.0, 0.0, jitter(stream, math.pi * dial)))
    instance.scale = 1.0


@inlined
def choose_plastic(
    stream: np.ndarray, material: Record, colour: np.ndarray, label: int, dial: float
) -> None:
    put(material.colour, colour)
    material.gloss = 0.3 + dial * (1.2 * uniform(stream, 0.0, 1.0) ** 2 - 0.3)
    material.texture, material.label = NO_TEXTURE, label
