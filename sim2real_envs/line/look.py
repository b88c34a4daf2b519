"""Draws one world's light and materials."""

import math

import numpy as np

from ..engine.kernels.geometry import put, scale, unit
from ..engine.kernels.jit import Record, compiled, inlined
from ..engine.kernels.rng import factor, jitter, pick, uniform
from ..engine.scene.layout import NO_TEXTURE

FLOOR_TILE_M = 2.0


@inlined
def _tint(stream: np.ndarray, most: float, randomize: float) -> tuple[float, float, float]:
    return (
        factor(stream, most, randomize),
        factor(stream, most, randomize),
        factor(stream, most, randomize),
    )


@compiled
def choose_light(stream: np.ndarray, light: Record, randomize: float) -> None:
    towards_sun = unit(
        (0.3 + jitter(stream, 1.2 * randomize), 0.2 + jitter(stream, 1.2 * randomize), 1.0)
    )
    exposure = math.exp(randomize * uniform(stream, -0.55, 0.25))
    sun_share = 0.55 + jitter(stream, 0.35 * randomize)
    put(light.towards_sun, towards_sun)
    # Level ground is lit by `exposure`, whatever the sun's height.
    total = exposure / (1 - sun_share + sun_share * towards_sun[2])
    put(light.sun, scale(_tint(stream, 1.1, randomize), total * sun_share))
    put(light.ambient, scale(_tint(stream, 1.1, randomize), total * (1 - sun_share)))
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
    randomize: float,
) -> None:
    material.texture = pick(stream, texture_count * randomize)
    material.texture_repeats = factor(stream, 1.8, randomize) / FLOOR_TILE_M
    put(material.colour, _tint(stream, 1.1, randomize))
    if is_white:  # pure white in any light, as in the paper
        material.texture = NO_TEXTURE
        put(material.colour, (4.0, 4.0, 4.0))
    put(instance.position, (jitter(stream, 2 * randomize), jitter(stream, 2 * randomize), 0.0))
    put(instance.angles, (0.0, 0.0, jitter(stream, math.pi * randomize)))
    instance.scale = 1.0


@inlined
def choose_plastic(
    stream: np.ndarray, material: Record, colour: np.ndarray, label: int, randomize: float
) -> None:
    put(material.colour, colour)
    material.gloss = 0.3 + randomize * (1.2 * uniform(stream, 0.0, 1.0) ** 2 - 0.3)
    material.texture, material.label = NO_TEXTURE, label
