"""The campus's classes, materials and textures."""

from functools import cache

import cv2
import numpy as np

from ...engine.scene.textures import blend, finished, noise

CLASSES = {
    "sky": (70, 130, 180),
    "road": (128, 64, 128),
    "building": (70, 70, 70),
    "bike": (119, 11, 32),
    "car": (0, 0, 142),
    "terrain": (152, 251, 152),
    "vegetation": (107, 142, 35),
    "sidewalk": (244, 35, 232),
    "person": (220, 20, 60),
}
SKY, ROAD, BUILDING, BIKE, CAR, TERRAIN, VEGETATION, SIDEWALK, PERSON = range(9)

# A world's materials. Those of its actors follow, `ACTOR_MATERIALS` for each.
CLOUDS, ASPHALT, WHITE_PAINT, EDGE_PAINT, KERB, PAVING, GRASS, HEDGE = range(8)
FIRST_FACADE, FACADES = 8, 6
FIRST_TREE, TREE_KINDS = FIRST_FACADE + FACADES, 3  # bark, then leaves, for each
FIRST_ACTOR = FIRST_TREE + 2 * TREE_KINDS
BODYWORK, GLASS, TYRE, LAMP, TAIL_LAMP, TRIM = range(6)
SHIRT, TROUSERS, SKIN, HAIR, FRAME, BIKE_TYRE, SPOKES = range(7)
ACTOR_MATERIALS = 7

# The first texture of each kind, and how many there are.
SKIES, ASPHALTS, PAVINGS, GRASSES, LEAVES, WALLS = (
    (0, 4),
    (4, 4),
    (8, 5),
    (13, 3),
    (16, 3),
    (19, 12),
)
FACADE_M = 14.0
_SIDE_PX = 256

Rng = np.random.Generator


@cache
def textures() -> list[np.ndarray]:
    """Every texture of the campus, in the order that `SKIES` and its like count them."""
    rng = np.random.default_rng(0)
    kinds = (_sky, SKIES), (_asphalt, ASPHALTS), (_paving, PAVINGS), (_grass, GRASSES)
    kinds += (_leaves, LEAVES), (_facade, WALLS)  # type: ignore[assignment]
    return [finished(draw(rng, index)) for draw, (_, count) in kinds for index in range(count)]


def _sky(rng: Rng, index: int) -> np.ndarray:
    """From clear to overcast."""
    billows = 0.8 * noise(rng, _SIDE_PX, 4, 8) + 0.35 * noise(rng, _SIDE_PX, 16, 32, 64)
    clouded = blend(np.array([120, 165, 230]), (238, 240, 244), 0.6 * billows + 0.55 * index - 0.2)
    return clouded * (1 - 0.025 * index * (billows + 1).clip(0))


def _asphalt(rng: Rng, index: int) -> np.ndarray:
    wear = 0.03 * (index + 1) * noise(rng, _SIDE_PX, 2, 4, 16)
    picture = (125 * (1 + wear + 0.06 * noise(rng, _SIDE_PX, 128, 256))).repeat(3, axis=2)
    for _ in range(index):
        crack = rng.uniform(60, 200, 2) + rng.normal(0, 7, (12, 2)).cumsum(axis=0)
        cv2.polylines(picture, [crack.astype(np.int32)], False, (85, 85, 85))
    return picture


def _courses(rng: Rng, side_px: int, rows: int, columns: int, variety: float) -> np.ndarray:
    """Bricks or slabs about 1 in brightness, with darker joints."""
    shades = 1 + variety * rng.standard_normal((rows, columns), np.float32)
    shades = cv2.resize(shades, (side_px, side_px), interpolation=cv2.INTER_NEAREST)
    height, width = side_px // rows, side_px // columns
    shades[::height] = shades[:, ::width] = 0.72
    is_odd = np.arange(side_px) // height % 2 == 1
    shades[is_odd] = np.roll(shades[is_odd], width // 2 * (rows != columns), axis=1)
    return shades[..., None]


def _paving(rng: Rng, index: int) -> np.ndarray:
    """Slabs, then bricks, then plain tarmac."""
    rows, columns = ((4, 4), (8, 4), (8, 8), (32, 16), (1, 1))[index]
    tint = ((172, 170, 165), (180, 172, 160), (160, 160, 162), (165, 135, 120), (135, 133, 130))[
        index
    ]
    stains = 1 + 0.06 * noise(rng, _SIDE_PX, 4, 16, 128)
    return tint * stains * _courses(rng, _SIDE_PX, rows, columns, 0.05)


def _grass(rng: Rng, index: int) -> np.ndarray:
    dry = 0.2 * index + 0.25 * noise(rng, _SIDE_PX, 4, 16, 64)
    return blend(np.array([88, 128, 58]), (150, 140, 88), dry) * (
        1 + 0.14 * noise(rng, _SIDE_PX, 128, 256)
    )


def _leaves(rng: Rng, index: int) -> np.ndarray:
    light = 0.45 + 0.22 * noise(rng, _SIDE_PX, 8, 16) + 0.3 * noise(rng, _SIDE_PX, 32, 64, 128)
    return blend(
        np.array([18, 30, 16]), ((112, 150, 66), (88, 128, 72), (138, 148, 70))[index], light
    )


def _facade(rng: Rng, index: int, side_px: int = 512) -> np.ndarray:
    """Four storeys of windows. The lowest has doors, and in some shop fronts."""
    tints = (
        (150, 85, 65),
        (200, 185, 150),
        (175, 175, 172),
        (225, 220, 210),
        (120, 95, 80),
        (190, 150, 110),
    )
    wall = np.array(tints[index % len(tints)], np.float32) * (
        1 + 0.05 * noise(rng, side_px, 4, (2, 32), 128)
    )
    picture = wall * _courses(rng, side_px, *((128, 64), (32, 16), (4, 1))[index % 3], 0.06)
    bays, storey = int(rng.integers(3, 7)), side_px // 4
    wide, tall = rng.uniform(0.35, 0.9) * side_px / bays, rng.uniform(0.35, 0.6) * storey
    frame = (rng.choice([60, 225, 235]),) * 3
    for row, bay in np.ndindex(4, bays):
        is_door, is_shop = row == 3 and bay % 3 == 1, row == 3 and index % 2 == 1
        half = side_px / bays * 0.44 if is_shop else 20 if is_door else wide / 2
        left, right = (round((bay + 0.5) * side_px / bays + sign * half) for sign in (-1, 1))
        top = round((row + 0.28) * storey)
        bottom = side_px - 4 if is_door or is_shop else round(top + tall)
        glass = np.linspace(1.25, 0.75, bottom - top)[:, None, None] * rng.uniform(0.5, 1.7)
        picture[top:bottom, left:right] = glass * (52, 62, 74)
        picture[top:bottom, (left + right) // 2] = picture[(2 * top + bottom) // 3, left:right] = (
            frame
        )
        cv2.rectangle(picture, (left, top), (right, bottom), tuple(map(int, frame)), 2)
        picture[bottom + 2 : bottom + 5, left - 3 : right + 3] *= 0.65
        if is_shop:
            picture[top - 24 : top - 5, left:right] = rng.uniform(20, 200, 3)
    return picture
