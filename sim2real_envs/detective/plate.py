"""How a board's plate is laid out and lettered, on its template of 600 × 400 pixels."""

import io
import string
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

ALPHABET = string.ascii_uppercase + string.digits
SYMBOLS = ALPHABET + " "
CONTEXTS = ("SIZE", "VICTIM", "CRIME", "TIME", "PLACE", "MOTIVE", "WEAPON", "BANDIT")

WIDTH_PX, HEIGHT_PX = 600, 400
CELL_WIDTH_PX, CELL_HEIGHT_PX = 45, 90
CONTEXT_CELLS, CLUE_CELLS = 7, 12
CELL_CORNERS_PX = np.array(
    [(250 + CELL_WIDTH_PX * i, 35) for i in range(CONTEXT_CELLS)]
    + [(30 + CELL_WIDTH_PX * i, 255) for i in range(CLUE_CELLS)]
)
"""The top left of each letter's cell: the context's, then the clue's."""
_PEN_ROW_PX = -5


@cache
def glyphs() -> np.ndarray:
    """Each symbol's cell in Ubuntu Mono, where 255 is ink."""
    from pymupdf_fonts import myfont  # it unpacks its fonts, which other tasks should not wait for

    font = ImageFont.truetype(io.BytesIO(myfont("ubuntm")), 90)
    cells = [Image.new("L", (CELL_WIDTH_PX, CELL_HEIGHT_PX)) for _ in SYMBOLS]
    for cell, symbol in zip(cells, SYMBOLS, strict=True):
        ImageDraw.Draw(cell).text((0, _PEN_ROW_PX), symbol, 255, font)
    return np.array(cells)


def in_blue(ink: np.ndarray) -> np.ndarray:
    return np.stack([255 - ink, 255 - ink, np.full_like(ink, 255)], axis=-1)


def blank_plate() -> np.ndarray:
    """White, with a red gear and a stick detective where the course has its logo."""
    plate = np.full((HEIGHT_PX, WIDTH_PX, 3), 255, np.uint8)
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    teeth = (44 + 10 * (np.arange(48) % 4 < 2))[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    cv2.fillPoly(plate, [(teeth + np.array([66, 78])).astype(np.int32)], (225, 20, 20), cv2.LINE_AA)
    strokes = (
        [(4, 105), (4, 178), (120, 135)],
        [(165, 88), (195, 105), (200, 135), (172, 168)],
        [(200, 135), (208, 168)],
        [(180, 98), (140, 122)],
        [(90, 184), (246, 180)],
    )
    cv2.polylines(plate, list(map(np.array, strokes)), False, (30, 30, 30), 5, cv2.LINE_AA)
    for centre, radius in (((158, 72), 17), ((128, 128), 11)):
        cv2.circle(plate, centre, radius, (30, 30, 30), 4, cv2.LINE_AA)
    return plate


def cell_symbols(context: str, clue: str) -> list[int]:
    return [SYMBOLS.index(c) for c in context.ljust(CONTEXT_CELLS) + clue.ljust(CLUE_CELLS)]
