"""Floor textures: procedural patterns that tile, and the user's photos.

Blobs and short strokes may have any colour, the cue's too, so that colour alone does not find the
line. Long, thin marks never have the cue's colour, except on the `grid` floor.
"""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache

import cv2
import numpy as np

from ..errors import UsageError
from ..files import find_pictures, is_rgb, read_picture
from .colours import random_colour, resembles

SIDE_PX = 256
FLOOR_NAMES = ("procedural", "white", "grid")
MAX_PHOTOS = 1024
_PROCEDURAL_COUNT = 64

Rng = np.random.Generator
Floor = str | os.PathLike[str] | Sequence[np.ndarray]


def floor_textures(floor: Floor, cue: np.ndarray) -> Sequence[np.ndarray]:
    """The RGB pictures that the keyword `floor` stands for, beneath a cue of that colour."""
    if not isinstance(floor, str | os.PathLike):
        pictures = list(floor) if np.iterable(floor) else []
        if not pictures or not all(is_rgb(picture) for picture in pictures):
            raise UsageError("floor must be a name, a folder, or a list of RGB uint8 arrays")
        return pictures
    if floor == "procedural":
        return _default_floors(tuple(cue))
    if floor == "white":
        return [np.full((4, 4, 3), 255, np.uint8)]
    if floor == "grid":
        return [_cue_grid(cue)]
    if not os.path.isdir(os.path.expanduser(floor)):  # noqa: PTH111, PTH112
        raise UsageError(
            f"floor must be {', '.join(FLOOR_NAMES)} or a folder of photos; got {str(floor)!r}"
        )
    paths = find_pictures(floor)
    chosen = paths[:: -(-len(paths) // MAX_PHOTOS)]
    return [
        cv2.resize(read_picture(p), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
        for p in chosen
    ]


def procedural_floors(count: int, seed: int, cue: np.ndarray) -> list[np.ndarray]:
    """RGB pictures that take each pattern in turn, with grain and stains."""
    rng, floors = np.random.default_rng(seed), []
    for index in range(count):
        picture = _PATTERNS[index % len(_PATTERNS)](rng, cue)
        grain = _noise(rng, rng.choice([64, 128, 256])) * rng.uniform(0, 0.15)
        stains = _noise(rng, rng.choice([3, 6, 12])) * rng.uniform(0, 0.2)
        shade = cv2.cvtColor(np.float32(1) + grain + stains, cv2.COLOR_GRAY2RGB)
        floors.append(cv2.multiply(picture, shade, dtype=cv2.CV_8U))
    return floors


@lru_cache(maxsize=4)
def _default_floors(cue: tuple[float, ...]) -> list[np.ndarray]:
    return procedural_floors(_PROCEDURAL_COUNT, 0, np.array(cue))


def _cue_grid(cue: np.ndarray) -> np.ndarray:
    picture = np.full((SIDE_PX, SIDE_PX, 3), 190, np.uint8)
    painted = np.arange(SIDE_PX) % 64 < 3
    picture[painted] = picture[:, painted] = cue * 255
    return picture


def _noise(rng: Rng, columns: int, rows: int | None = None) -> np.ndarray:
    """Smooth, tiling noise of about unit spread, with that many bumps across and down."""
    coarse = rng.standard_normal((rows or columns, columns), np.float32)
    grow = np.diag([SIDE_PX / coarse.shape[1], SIDE_PX / coarse.shape[0], 0])[:2]
    return cv2.warpAffine(coarse, grow, (SIDE_PX, SIDE_PX), borderMode=cv2.BORDER_WRAP)


def _paint(field: np.ndarray, colours: Sequence[np.ndarray]) -> np.ndarray:
    """Map a field from -2 to 2 through a ramp of colours."""
    stops, levels = np.linspace(0, 255, len(colours)), np.arange(256)
    ramp = np.stack([np.interp(levels, stops, channel) for channel in np.transpose(colours)], -1)
    index = (field * 64 + 128).clip(0, 255).astype(np.uint8)
    return cv2.applyColorMap(index, (ramp * 255).clip(0, 255).astype(np.uint8)[:, None])


def _boards(rng: Rng, cue: np.ndarray) -> np.ndarray:
    count = rng.choice([4, 8, 16])
    colour = np.array([0.75, 0.55, 0.33]) * rng.uniform(0.4, 1.2) + rng.normal(0, 0.03, 3)
    if resembles(colour.clip(0, 1), cue):
        colour = random_colour(rng, 0, cue)
    field = 0.5 * _noise(rng, 4, 128) + rng.normal(0, 0.6, count).repeat(SIDE_PX // count)[:, None]
    field[:: SIDE_PX // count] -= 1.5
    return _paint(field, [colour * 0.6, colour * 1.2])


def _mottled(rng: Rng, cue: np.ndarray) -> np.ndarray:
    """Stone, concrete, carpet or leather."""
    roughness = rng.uniform(-0.7, 0.3)
    field = np.sum([_noise(rng, cells) * (cells / 4) ** roughness for cells in (4, 16, 64)], axis=0)
    colour = random_colour(rng, 0, cue)
    other = colour * rng.uniform(0.3, 0.9) if rng.random() < 0.6 else random_colour(rng, 0, cue)
    return _paint(field / field.std(), [colour, other])


def _tiles(rng: Rng, cue: np.ndarray) -> np.ndarray:
    count = rng.choice([2, 4, 8, 16, 32])
    pitch = SIDE_PX // count
    colours = [
        random_colour(rng, 0.2, cue if count > 4 else None) for _ in range(rng.integers(1, 4))
    ]
    tiles = np.array(colours)[rng.integers(len(colours), size=(count, count))]
    tiles = (tiles * rng.uniform(0.85, 1, (count, count, 1)) * 255).astype(np.uint8)
    picture = tiles.repeat(pitch, 0).repeat(pitch, 1)
    grout = np.arange(SIDE_PX) % pitch < rng.integers(1, 4)
    picture[grout] = picture[:, grout] = random_colour(rng, 0, cue) * 255
    return picture


def _weave(rng: Rng, cue: np.ndarray) -> np.ndarray:
    """Stripes, checks or cloth."""
    angles = np.linspace(0, 2 * np.pi, SIDE_PX, endpoint=False, dtype=np.float32)
    warp, weft = (np.sin(angles * int(2 ** rng.uniform(2, 6.3))) for _ in range(2))
    field = rng.uniform(1, 4) * (warp[:, None] + rng.choice([0, 1]) * weft) + 0.4 * _noise(rng, 128)
    colour = random_colour(rng, 0.2, cue)
    return _paint(
        field, [colour, colour * 0.5 if rng.random() < 0.5 else random_colour(rng, 0.2, cue)]
    )


def _patches(rng: Rng, cue: np.ndarray) -> np.ndarray:
    """Ragged patches of flat colour, as on a printed rug."""
    picture, cells = _mottled(rng, cue), rng.choice([8, 16, 32, 64])
    for _ in range(rng.integers(2, 6)):
        inside = _noise(rng, cells) + 0.5 * _noise(rng, 2 * cells) > rng.uniform(0.5, 1.3)
        picture[inside] = _any_colour(rng, cue)
    return picture


def _litter(rng: Rng, cue: np.ndarray) -> np.ndarray:
    """Discs, boxes and lettering of many sizes, lying on one another."""
    picture = _mottled(rng, cue)
    colours = [_any_colour(rng, cue) for _ in range(rng.integers(3, 12))]
    for size in np.sort(3 / rng.uniform(0.07, 1, rng.integers(20, 250)))[::-1].astype(int).tolist():
        x, y, kind, pick = rng.integers(0, (SIDE_PX, SIDE_PX, 3, len(colours))).tolist()
        if kind == 0:
            cv2.circle(picture, (x, y), size, colours[pick], -1, cv2.LINE_AA)
        elif kind == 1:
            cv2.rectangle(
                picture, (x - size, y - size), (x + size, y + size // 2), colours[pick], -1
            )
        else:
            cv2.putText(
                picture, f"{x * y:X}", (x, y), 0, min(size / 12, 0.5), colours[pick], 1, cv2.LINE_AA
            )
    return picture


def _splatter(rng: Rng, cue: np.ndarray) -> np.ndarray:
    """Scribbles and flecks, as on a studio floor."""
    picture = _patches(rng, cue) if rng.random() < 0.5 else _mottled(rng, cue)
    for _ in range(rng.integers(4, 12)):
        colour = _any_colour(rng, cue)
        reach_px = rng.uniform(1, 4 if resembles(np.array(colour) / 255, cue) else 14)
        count = int(rng.uniform(100, 600) / reach_px)
        steps = rng.normal(0, reach_px, (count, 1, 2)) + rng.normal(0, reach_px / 2, (count, 4, 2))
        strokes = rng.uniform(0, SIDE_PX, (count, 1, 2)) + steps.cumsum(axis=1)
        cv2.polylines(picture, strokes.astype(np.int32), False, colour, int(rng.integers(1, 3)))
    return picture


def _any_colour(rng: Rng, cue: np.ndarray) -> list[float]:
    near_cue = (cue * rng.uniform(0.5, 1.3) + rng.uniform(0, 0.3) + rng.normal(0, 0.05, 3)).clip(
        0, 1
    )
    return (255 * (near_cue if rng.random() < 0.12 else random_colour(rng, rng.random()))).tolist()


_PATTERNS: list[Callable[[Rng, np.ndarray], np.ndarray]] = [
    _boards, _mottled, _tiles, _weave, _patches, _litter, _splatter, _splatter,
]  # fmt: skip
