"""Random numbers for compiled code. Each world has its own stream, so batching changes nothing.

A stream is a `uint64` array of one element, which SplitMix64 advances.
"""

import numpy as np

from .geometry import Vector
from .jit import inlined


@inlined
def next_bits(stream: np.ndarray) -> np.uint64:
    """Advance the stream, and give 64 random bits."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = stream[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def uniform(stream: np.ndarray, low: float, high: float) -> float:
    """A random number from `low` up to `high`."""
    return low + (high - low) * float(next_bits(stream) >> np.uint64(11)) * 2.0**-53


@inlined
def jitter(stream: np.ndarray, reach: float) -> float:
    """Uniform within `reach` of zero."""
    return uniform(stream, -reach, reach)


@inlined
def factor(stream: np.ndarray, most: float, randomize: float) -> float:
    """From 1/`most` to `most`, uniform in the logarithm. `randomize` of 0 narrows that to 1."""
    return most ** jitter(stream, randomize)


@inlined
def pick(stream: np.ndarray, count: float) -> int:
    """A whole number from 0, below `count`; 0 if `count` is."""
    return int(uniform(stream, 0.0, count))


@inlined
def tinted(
    stream: np.ndarray, colour: Vector, level: float, hue: float, randomize: float
) -> tuple[float, float, float]:
    """A colour whose brightness varies by up to the factor `level`, and each channel by `hue`."""
    gain = factor(stream, level, randomize)
    return (
        colour[0] * gain * factor(stream, hue, randomize),
        colour[1] * gain * factor(stream, hue, randomize),
        colour[2] * gain * factor(stream, hue, randomize),
    )
