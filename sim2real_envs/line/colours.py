"""The cue's colour, its shades, and colours that nobody would take for it. All run from 0 to 1."""

import colorsys
from typing import Any

import numpy as np
from PIL import ImageColor

from ..errors import UsageError

# Real cable and tape, where the web's colours of these names are too pure.
_DYES = {
    "blue": (8, 72, 165),
    "red": (190, 25, 28),
    "green": (20, 135, 60),
    "yellow": (235, 200, 30),
}
_HUE_REACH = 17 / 360
_GREY_BELOW_SATURATION = 0.25


def parse_colour(colour: Any) -> np.ndarray:
    """From a name, `#rrggbb`, or red, green and blue from 0 to 255."""
    try:
        if isinstance(colour, str):
            colour = _DYES.get(colour.lower()) or ImageColor.getrgb(colour)[:3]
        levels = np.array(colour, float)
        if levels.shape == (3,) and ((levels >= 0) & (levels <= 255)).all():
            return levels / 255
    except (TypeError, ValueError):
        pass
    raise UsageError(
        f"cue_color must be a name, #rrggbb or three numbers from 0 to 255, got {colour!r}"
    )


def is_grey(colour: np.ndarray) -> bool:
    return colorsys.rgb_to_hsv(*colour)[1] < _GREY_BELOW_SATURATION


def shades_of(cue: np.ndarray, count: int) -> np.ndarray:
    """Colours that a person would call by the cue's name."""
    hue, saturation, value = colorsys.rgb_to_hsv(*cue)
    rng = np.random.default_rng(0)
    hues = (hue + rng.uniform(-_HUE_REACH, _HUE_REACH, count)) % 1
    saturations = np.minimum(saturation * rng.uniform(0.65, 1.15, count), 1)
    values = (
        value + rng.uniform(-0.12, 0.12, count)
        if is_grey(cue)
        else value * rng.uniform(0.55, 1.6, count)
    )
    shades = zip(hues, saturations, values.clip(0, 1), strict=True)
    return np.array([colorsys.hsv_to_rgb(*shade) for shade in shades])


def resembles(colour: np.ndarray, cue: np.ndarray) -> bool:
    hue, saturation, value = colorsys.rgb_to_hsv(*colour)
    cue_hue, cue_saturation, cue_value = colorsys.rgb_to_hsv(*cue)
    if is_grey(cue):
        return saturation < 0.45 and abs(value - cue_value) < 0.45
    hue_gap = abs((hue - cue_hue + 0.5) % 1 - 0.5)
    return hue_gap < 2.2 * _HUE_REACH and saturation > 0.3 * cue_saturation and value > 0.1


def random_colour(
    rng: np.random.Generator, vividness: float, unlike: np.ndarray | None = None
) -> np.ndarray:
    """Mostly drab at vividness 0, as floors are, and mostly bright at 1."""
    while True:
        saturation = rng.random() ** (3.0 - 2.6 * vividness)
        colour = np.array(colorsys.hsv_to_rgb(rng.random(), saturation, rng.uniform(0.04, 1)))
        if rng.random() < 0.15:
            colour[:] = rng.choice([0.05, 0.12, 0.5, 0.85, 0.95])
        if unlike is None or not resembles(colour, unlike):
            return colour
