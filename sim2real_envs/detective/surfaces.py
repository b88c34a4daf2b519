"""What the course is made of: its classes, materials and textures."""

from functools import cache
from types import SimpleNamespace
from typing import NamedTuple

import cv2
import numpy as np

from ..engine.scene.layout import MATERIAL, NO_TEXTURE
from ..engine.scene.textures import blend, finished, noise
from . import plate

CLASSES = {
    "sky": (70, 130, 180),
    "road": (128, 64, 128),
    "ground": (152, 251, 152),
    "line": (255, 255, 255),
    "stop_line": (255, 0, 255),
    "scenery": (107, 142, 35),
    "water": (0, 200, 200),
    "board": (0, 0, 230),
    "npc": (220, 20, 60),
}
BOARD_LABEL = list(CLASSES).index("board")

VARIANTS = 6
"""Of the dirt, its chalk lines and the forest. The first of each is the most like the course."""
DIRT_TEXTURE, CHALK_TEXTURE, FOREST_TEXTURE = (VARIANTS * i for i in range(3))
BRICK_TEXTURE, PLATE_TEXTURE, GLYPH_TEXTURE = (3 * VARIANTS + i for i in range(3))
DIRT_REPEAT_M = 3.0


class _Look(NamedTuple):
    rgb: tuple[int, int, int]
    label: str
    is_ghost: bool = True
    texture: int = NO_TEXTURE


_WHITE = (255, 255, 255)
_LOOKS = {
    "DIRT": _Look(_WHITE, "ground", False, DIRT_TEXTURE),
    "DIRT_ROAD": _Look(_WHITE, "road", True, DIRT_TEXTURE),
    "CHALK": _Look(_WHITE, "line", True, CHALK_TEXTURE),
    "LAWN": _Look((26, 128, 62), "ground", False),
    "ASPHALT": _Look((77, 77, 77), "road"),
    "PAINT": _Look((248, 248, 248), "line"),
    "RED": _Look((244, 0, 0), "stop_line"),
    "PINK": _Look((255, 0, 255), "stop_line"),
    "WATER": _Look((130, 128, 155), "water"),
    "FOREST": _Look(_WHITE, "scenery", False, FOREST_TEXTURE),
    "BRICK": _Look(_WHITE, "scenery", False, BRICK_TEXTURE),
    "BRIGHT_BRICK": _Look((490, 490, 490), "scenery", False, BRICK_TEXTURE),
    "BARK": _Look((84, 76, 72), "scenery"),
    "NEEDLES": _Look((105, 138, 88), "scenery"),
    "OAK_LEAVES": _Look((70, 82, 66), "scenery"),
    "LEAVES": _Look((72, 100, 64), "scenery"),
    "CACTUS": _Look((40, 105, 55), "scenery"),
    "CAR": _Look((150, 25, 25), "scenery"),
    "SOCK": _Look((190, 10, 10), "scenery"),
    "JEANS": _Look((41, 61, 102), "npc"),
    "SHIRT": _Look((140, 140, 145), "npc"),
    "SKIN": _Look((150, 110, 90), "npc"),
    "SILVER": _Look((205, 205, 205), "npc"),
    "RUBBER": _Look((35, 35, 38), "npc"),
    "ROBE": _Look((68, 54, 58), "npc"),
    "GREEN_SKIN": _Look((50, 130, 40), "npc"),
}
M = SimpleNamespace(**{name: index for index, name in enumerate(_LOOKS)})
"""The index of each material. Each board's follow: its frame, its plate and its cells."""
FIRST_BOARD_MATERIAL = len(_LOOKS)
BOARD_MATERIALS = 2 + len(plate.CELL_CORNERS_PX)


def plain_materials() -> np.ndarray:
    """As at `randomize=0`, with boards that give their context and no clue."""
    looks = list(_LOOKS.values())
    for context in plate.CONTEXTS:
        textures = PLATE_TEXTURE, *(GLYPH_TEXTURE + s for s in plate.cell_symbols(context, ""))
        looks += [_Look((0, 0, 255), "board", False)]
        looks += [_Look(_WHITE, "board", True, texture) for texture in textures]
    materials = np.zeros(len(looks), MATERIAL)
    colours, labels, materials["is_ghost"], materials["texture"] = zip(*looks, strict=True)
    materials["colour"] = np.array(colours) / 255
    materials["label"] = [list(CLASSES).index(label) for label in labels]
    materials["texture_repeats"], materials["sharpness"] = 1, 3
    materials["texture_repeats"][: M.CHALK + 1] = 1 / DIRT_REPEAT_M
    return materials


@cache
def textures() -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    dirts = [_dirt(rng, 512 if index else 1024, index > 0) for index in range(VARIANTS)]
    chalks = [
        cv2.convertScaleAbs(dirt, alpha=1 - cover, beta=255 * cover)
        for dirt, cover in zip(dirts, (0.33, 0.25, 0.45, 0.3, 0.38, 0.33), strict=True)
    ]
    forests = [_forest(rng) for _ in range(VARIANTS)]
    letters = [cv2.resize(plate.in_blue(ink), (128, 128)) for ink in plate.glyphs()]
    return [*dirts, *chalks, *forests, _bricks(), plate.blank_plate(), *letters]


def _dirt(rng: np.random.Generator, side: int, is_varied: bool) -> np.ndarray:
    """Moss, with bare patches and pale litter."""
    bare, red, grain = rng.uniform(0.5, 1.5, 3).tolist() if is_varied else (1, 1, 1)
    picture = np.array([150, 152, 70], np.float32)
    picture = blend(picture, (156, 140, 106), bare * (0.45 + 0.35 * noise(rng, side, 8, 32, 128)))
    picture = blend(picture, (156, 120, 98), 0.6 * noise(rng, side, 8, 16, 128) - 0.8 * red)
    picture = blend(picture, (205, 190, 155), grain * (noise(rng, side, 256, 512) - 1.8))
    picture *= 1 + 0.075 * grain * noise(rng, side, 16, 64, 256, 512)
    return finished(picture)


def _forest(rng: np.random.Generator, side: int = 256) -> np.ndarray:
    """Trunks in mist, above undergrowth."""
    down = np.linspace(0, 1, side, dtype=np.float32)[:, None, None]
    picture = blend(
        np.array([240, 243, 242]), (105, 128, 112), 1.2 * down + 0.25 * noise(rng, side, 8)
    )
    picture = blend(picture, (85, 112, 88), 0.1 + 0.4 * down + 0.25 * noise(rng, side, 16, 64))
    picture = blend(
        picture,
        (58, 66, 58),
        0.15 + 0.4 * down + 0.4 * noise(rng, side, (2, 16), (2, 32), (4, 64)),
    )
    picture = blend(picture, (62, 84, 52), 5 * (down - 0.7) + 0.4 * noise(rng, side, 16, 64))
    return finished(picture * (1 + 0.15 * noise(rng, side, 32, 128)))


def _bricks() -> np.ndarray:
    """Two courses of one brick each."""
    picture = np.full((128, 128, 3), (200, 105, 78), np.uint8)
    picture[:10] = picture[64:74] = picture[:64, :5] = picture[64:, 64:69] = 235
    return picture
