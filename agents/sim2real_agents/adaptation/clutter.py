"""What real streets have and the campus lacks: poles, roofs, twiggy trees and shop windows."""

import string
from functools import cache
from typing import Any

import cv2
import numpy as np

from sim2real_envs.campus.scenery import surfaces as s

from ..evaluation.masks import IGNORED
from ..training.augment import Rng

_TREE_PX, _TREE_KINDS, _POSTERS_PX = 512, 16, 256


def add_poles(picture: np.ndarray, labels: np.ndarray, ahead_m: np.ndarray, rng: Rng) -> None:
    """In place. They are in no class."""
    for row, column, px_per_m in _spots(labels, ahead_m, rng.integers(8), 5, rng):
        top = row - px_per_m * rng.choice([0.9, 2.6, 7])
        parts = [(rng.uniform(0.03, 0.07), row, rng.uniform(10, 150) + rng.uniform(0, 15, 3))]
        if rng.random() < 0.4:
            parts.append((0.25, top + 0.5 * px_per_m, rng.uniform(20, 230, 3)))
        for half_m, bottom, rgb in parts:
            left, right = (round(column + side * half_m * px_per_m) for side in (-1, 1))
            window = slice(max(int(top), 0), max(int(bottom), 0)), slice(max(left, 0), right + 1)
            is_behind = ahead_m[window] > ahead_m[row, column]
            picture[window][is_behind], labels[window][is_behind] = rgb, IGNORED


def add_trees(picture: np.ndarray, labels: np.ndarray, ahead_m: np.ndarray, rng: Rng) -> None:
    """In place. Half are bare, and a crown is labelled whole, as people label it."""
    size = labels.shape[::-1]
    for row, column, px_per_m in _spots(labels, ahead_m, rng.integers(-2, 5), 9, rng):
        zoom = px_per_m * rng.uniform(7, 15) / _TREE_PX
        kind = int(rng.integers(_TREE_KINDS))
        side = max(8, round(zoom * _TREE_PX))
        sprite = _tree(kind)
        if side < _TREE_PX:
            sprite, zoom = cv2.resize(sprite, (side, side), interpolation=cv2.INTER_AREA), 1.0
        placing = np.array([[zoom, 0, column - side / 2], [0, zoom, row - side]])
        shade, cover, crown = cv2.split(cv2.warpAffine(sprite, placing, size))
        is_behind = ahead_m > ahead_m[row, column]
        tint = (1.0, rng.uniform(0.85, 1.0), rng.uniform(0.65, 0.9))
        if kind % 2:
            tint = (rng.uniform(0.6, 1.0), 1.0, rng.uniform(0.4, 0.7))
        gain, cover = rng.uniform(0.25, 0.8), cover * is_behind / np.float32(255)
        colour = cv2.merge([shade * np.float32(gain * each) * is_behind for each in tint])
        picture[:] = picture * cv2.merge([1 - cover] * 3) + colour
        labels[is_behind & (crown > 127)] = s.VEGETATION


def add_roofs(picture: np.ndarray, labels: np.ndarray, ahead_m: np.ndarray, rng: Rng) -> None:
    """In place: gables, spires and chimneys, so that a ragged skyline need not be a tree."""
    eaves = np.argwhere((labels[1:] == s.BUILDING) & (labels[:-1] == s.SKY))
    roofs, shades = np.zeros_like(labels), np.zeros_like(labels)
    for row, column in _some_of(eaves, rng.integers(25), rng):
        px_per_m = 0.8 * labels.shape[1] / max(float(ahead_m[row + 1, column]), 15)
        half_m, tall_m, taper = rng.choice([(2.5, 2, 0), (3, 2, 0.7), (0.3, 2, 1), (0.8, 4, 0)])
        corners = np.array([(-1, 1), (-1, 0), (-taper, -1), (taper, -1), (1, 0), (1, 1)])
        outline = corners * (half_m, tall_m) * px_per_m * rng.uniform(0.4, 1.2) + (column, row)
        cv2.fillConvexPoly(roofs, outline.astype(np.int32), 1)
        cv2.fillConvexPoly(shades, outline.astype(np.int32), rng.uniform(30, 130))
    is_roof = (roofs > 0) & (labels == s.SKY)
    tiles = shades[is_roof] * rng.normal(1, 0.07, is_roof.sum())
    picture[is_roof] = tiles[:, None] * (rng.uniform(0.95, 1.3), 1, rng.uniform(0.85, 1.05))
    labels[is_roof] = s.BUILDING


def _some_of(places: np.ndarray, count: Any, rng: Rng) -> list[list[int]]:
    return rng.choice(places, np.clip(count, 0, len(places)), replace=False).tolist()


def _spots(
    labels: np.ndarray, ahead_m: np.ndarray, count: Any, nearest_m: float, rng: Rng
) -> list[tuple[int, int, float]]:
    """Rows and columns beside the road, from far to near, with the pixels to a metre there."""
    is_free = np.isin(labels[:, ::8], (s.SIDEWALK, s.TERRAIN)) & (ahead_m[:, ::8] > nearest_m)
    places = np.argwhere(is_free & (ahead_m[:, ::8] < 70)) * (1, 8)
    chosen = sorted(_some_of(places, count, rng))
    return [(row, col, 0.8 * labels.shape[1] / float(ahead_m[row, col])) for row, col in chosen]


@cache
def _tree(kind: int) -> np.ndarray:
    """Its shade, its coverage and its crown. Odd kinds are in leaf."""
    rng = np.random.default_rng(kind)
    sprite = np.zeros((2 * _TREE_PX, 2 * _TREE_PX, 3), np.uint8)
    tips, angles = np.array([[_TREE_PX, 2.0 * _TREE_PX]]), np.zeros(1)
    spread = rng.uniform(0.3, 0.55)
    for depth in range(12):
        lengths = 220 * 0.79**depth * rng.uniform(0.55, 1.35, (len(tips), 1))
        ends = tips + lengths * np.c_[np.sin(angles), -np.cos(angles)]
        width_px = max(1, round(26 * 0.62**depth))
        for twig in np.stack([tips, ends], axis=1).astype(int).tolist():
            cv2.line(sprite, *twig, (rng.uniform(60, 120 + 11 * depth), 255, 0), width_px)
        forks = np.resize([-spread, spread], 2 * len(ends)) + rng.normal(0, 0.3, 2 * len(ends))
        tips, angles = ends.repeat(2, axis=0), 0.95 * angles.repeat(2) + forks
    for x, y in rng.normal(tips.repeat(3 * (kind % 2), axis=0), 16).astype(int).tolist():
        lit = 150 + 50 * np.sin(x / 37 + 2 * np.sin(y / 45)) * np.sin(y / 29) + rng.normal(0, 40)
        cv2.circle(sprite, (x, y), 3, (lit, 255, 0), -1)
    sprite = cv2.resize(sprite, (_TREE_PX, _TREE_PX), interpolation=cv2.INTER_AREA)
    cover = sprite[..., 1]
    sprite[..., 2] = 255 * ((cv2.GaussianBlur(cover, (0, 0), 5) > 35) | (cover > 127))
    return sprite


@cache
def posters(kind: int) -> np.ndarray:
    """An RGBA texture of shop windows, signs and lettering, with gaps that show the wall."""
    rng = np.random.default_rng(kind)
    texture = np.zeros((_POSTERS_PX, _POSTERS_PX, 4), np.uint8)
    for side_px in np.geomspace(90, 4, 160):
        corner = rng.integers(-20, _POSTERS_PX, 2)
        rgb = 230 * rng.random() ** 2 + rng.uniform(0, 25 if side_px > 30 else 90, 3)
        ink = *rgb.tolist(), 255 * (rng.random() < 0.75)
        if side_px < 30 and rng.random() < 0.2:
            word = "".join(rng.choice(list(string.ascii_letters), 7))
            cv2.putText(texture, word, corner.tolist(), cv2.FONT_HERSHEY_DUPLEX, 0.35, ink)
        else:
            far = corner + side_px * rng.uniform((0.1, 0.4), (0.8, 1.4))
            cv2.rectangle(texture, corner.tolist(), far.astype(int).tolist(), ink, -1)
    return texture
