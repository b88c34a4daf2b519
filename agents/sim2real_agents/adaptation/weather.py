"""Gives a rendered street what the renderer leaves out: stains, shadows, poles, haze and dusk."""

from functools import cache

import cv2
import numpy as np

from sim2real_envs.campus.sampler import LabelledView
from sim2real_envs.campus.scenery import surfaces as s
from sim2real_envs.engine.scene.textures import noise

from ..training.augment import Rng
from .clutter import add_poles, add_roofs, add_trees, posters
from .mixing import ACTORS

_GROUND = (s.ROAD, s.SIDEWALK, s.TERRAIN)
_PATTERN_PX = 256


def weathered(view: LabelledView, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """The picture, and its labels."""
    labels, ahead_m = view.labels.copy(), view.points_m[..., 0]
    picture = _recoloured(view.colour, labels, rng)
    _dress_walls(picture, labels == s.BUILDING, view.points_m, rng)
    is_ground = _lookup(labels, np.isin(range(9), _GROUND))
    contrasts = rng.uniform(0, 0.3, 9) * (1 - 0.7 * np.isin(range(9), _GROUND))
    contrasts[s.SKY] = 0
    light = 1 + _lookup(labels, contrasts) * _pattern(view.points_m, rng.uniform(1.5, 12), rng)
    if rng.random() < 0.5:
        shade = (3 * _pattern(view.points_m, rng.uniform(15, 90), rng)).clip(0, 1)
        light *= 1 - rng.uniform(0.2, 0.7) * shade * _lookup(labels, np.arange(9) != s.SKY)
    light *= 1 - is_ground * _beneath_actors(labels, rng)
    add_roofs(picture, labels, ahead_m, rng)
    add_trees(picture, labels, ahead_m, rng)
    add_poles(picture, labels, ahead_m, rng)
    if rng.random() < 0.25:  # dusk
        light *= _lookup(labels, np.where(np.arange(9) == s.SKY, 0.8, rng.uniform(0.3, 0.7)))
    picture *= _rgb(light)
    haze = np.minimum(ahead_m * (rng.random() ** 2 / 150), 0.6) * (labels != s.SKY)
    picture += _rgb(haze) * (np.float32(rng.uniform(150, 220)) - picture)
    if rng.random() < 0.5:  # a bright sky bleeds into its surroundings
        picture += 0.5 * cv2.blur(np.maximum(picture - 220, 0), (7, 7))
    return cv2.convertScaleAbs(np.maximum(picture, 0)), labels


def _dress_walls(picture: np.ndarray, is_wall: np.ndarray, points_m: np.ndarray, rng: Rng) -> None:
    """In place: shop windows, and a plain plinth, which looks much like the sidewalk below it."""
    heights_m = np.where(is_wall, points_m[..., 2], np.inf)
    if rng.random() < 0.6:
        shops = _laid_on(points_m, posters(rng.integers(8)), rng.uniform(6, 20), rng, 0)
        is_shop = (heights_m < rng.uniform(2.5, 5)) & (shops[..., 3] > 0)
        picture[is_shop] = shops[is_shop, :3] * rng.uniform(0.2, 1)
    if rng.random() < 0.7:
        is_plinth, share = heights_m < rng.uniform(0.4, 1.6), rng.uniform(0, 0.4)
        stone = rng.uniform(25, 160) * np.array([rng.uniform(1, 1.15), 1, rng.uniform(0.85, 1)])
        picture[is_plinth] = share * picture[is_plinth] + (1 - share) * stone


def _rgb(plane: np.ndarray) -> np.ndarray:
    """NumPy is slow to broadcast over an axis of three."""
    return cv2.cvtColor(plane, cv2.COLOR_GRAY2RGB)


def _lookup(labels: np.ndarray, by_class: np.ndarray) -> np.ndarray:
    return cv2.LUT(labels, np.resize(by_class, 256).astype(np.float32))


def _recoloured(colour: np.ndarray, labels: np.ndarray, rng: Rng) -> np.ndarray:
    """Each class has its own exposure, tint and saturation. Skies are often burnt out."""
    gains = np.exp(rng.normal(0, 0.25, (9, 1)) + rng.normal(0, 0.04, (9, 3)))
    saturations = rng.uniform(0.3, 1.2, 9)
    gains[s.SKY] = rng.uniform(0.9, 1.6)
    if rng.random() < 0.5:  # as when both are tarmac
        gains[s.SIDEWALK] = gains[s.ROAD] * rng.uniform(0.6, 1.0)
    picture = colour.astype(np.float32)
    grey = _rgb(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
    picture = grey + (picture - grey) * _rgb(_lookup(labels, saturations))
    return picture * cv2.merge([_lookup(labels, gain) for gain in gains.T])


@cache
def _patterns() -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    cells = (4, 8, 16), (8, 32, 64), (4, 16, 64, 128), ((4, 32), 64), ((32, 4), 16)
    smooth = [noise(rng, _PATTERN_PX, *each)[..., 0].clip(-2, 2) for each in cells]
    return smooth + [each.round() for each in smooth]


def _pattern(points_m: np.ndarray, tile_m: float, rng: Rng) -> np.ndarray:
    """Of about unit variance."""
    return _laid_on(points_m, _patterns()[rng.integers(len(_patterns()))], tile_m, rng)


def _laid_on(
    points_m: np.ndarray, pattern: np.ndarray, tile_m: float, rng: Rng, slant: float = 0.6
) -> np.ndarray:
    """The pattern lies on the surfaces, and so shrinks with distance."""
    axes = np.array([[0.7, 1, 0, rng.uniform(0, 99)], [slant, 0, -1, rng.uniform(0, 99)]])
    places = cv2.transform(points_m, axes * _PATTERN_PX / tile_m)
    return cv2.remap(pattern, places.astype(np.int16) & _PATTERN_PX - 1, None, cv2.INTER_NEAREST)


def _beneath_actors(labels: np.ndarray, rng: Rng) -> np.ndarray:
    """From 0 to 1, the shade around their feet and wheels."""
    outlines = _lookup(labels, np.isin(range(9), ACTORS))
    reach_px = len(labels) // 30
    return (2 * cv2.blur(outlines, (2 * reach_px, reach_px))).clip(0, 1) * rng.uniform(0.2, 0.8)
