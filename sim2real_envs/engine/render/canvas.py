"""The buffers that one frame is drawn in, and the view that it is drawn from."""

import math
from typing import NamedTuple

import numpy as np

from ..kernels import simd
from ..kernels.geometry import Matrix, Vector, add, mix, multiply, scale
from ..kernels.jit import Record, compiled, inlined
from ..scene.layout import PLAIN_TEXEL

NEAR_M, FAR_M = 0.02, 300.0
LABEL_SHIFT = 24
SPARE_ROWS = 8


class Canvas(NamedTuple):
    """Rows that start `stride` apart, on cache lines. Spare rows follow, so reads may run on."""

    pixels: np.ndarray  # red in the low byte, then green, blue and the label
    nearness: np.ndarray  # 1 / depth, which is linear across a face
    texels: np.ndarray  # the index of the texel that multiplies each pixel
    stride: int
    queued: np.ndarray  # the corners and bounds of 16 faces
    starts: np.ndarray  # of the face being drawn, its first column in each row
    stops: np.ndarray

    @staticmethod
    def empty(height: int, width: int) -> "Canvas":
        stride = -(-width // simd.WIDTH) * simd.WIDTH
        size = (height + SPARE_ROWS) * stride + simd.WIDTH
        pixels, nearness, texels = (_cache_aligned(size, kind) for kind in ("u4", "f4", "u4"))
        starts, stops = (_cache_aligned(height + simd.WIDTH, "u4") for _ in range(2))
        queued = _cache_aligned(16 * simd.WIDTH, "f4")
        return Canvas(pixels, nearness, texels, stride, queued, starts, stops)


def _cache_aligned(size: int, dtype: str) -> np.ndarray:
    padded: np.ndarray = np.zeros(size + simd.WIDTH, dtype)
    start = -padded.ctypes.data % 64 // padded.itemsize
    return padded[start : start + size]


class View(NamedTuple):
    """One camera in one world. Its optical frame is x right, y down, z forward."""

    eye: Vector
    optical_from_world: Matrix
    fx: float
    fy: float
    width: int
    height: int
    shaded: bool  # false when only labels or depth are wanted


@inlined
def principal_point(view: View) -> tuple[float, float]:
    return (view.width - 1) / 2, (view.height - 1) / 2


@inlined
def in_view(view: View, centre: Vector, radius: float) -> bool:
    """Whether a sphere in the optical frame may touch the view's pyramid."""
    x, y, z = centre
    slope_x, slope_y = view.width / (2 * view.fx), view.height / (2 * view.fy)
    return (
        (abs(x) - slope_x * z < radius * math.sqrt(1 + slope_x**2))
        & (abs(y) - slope_y * z < radius * math.sqrt(1 + slope_y**2))
        & (z + radius > NEAR_M)
        & (z - radius < FAR_M)
    )


@inlined
def columns_from(column: int) -> simd.Lanes:
    return simd.to_float(simd.lane_index()) + column


@inlined
def on_plane(plane: Vector, x: simd.Lanes, y: float) -> simd.Lanes:
    """`plane · (x, y, 1)`, with one vector operation."""
    return plane[0] * x + (plane[1] * y + plane[2])


@inlined
def pack(levels: Vector) -> simd.Lanes:
    """Three channels from 0 up, of lanes or of plain numbers, as the low bytes of a pixel."""
    red = simd.to_int(simd.minimum(levels[0] + 0.5, 255.0))
    green = simd.to_int(simd.minimum(levels[1] + 0.5, 255.0))
    blue = simd.to_int(simd.minimum(levels[2] + 0.5, 255.0))
    return red | (green << 8) | (blue << 16)


@inlined
def lit(colour: Vector, light: Record, cosine: float) -> Vector:
    return multiply(colour, add(light.ambient, scale(light.sun, cosine)))


@inlined
def paint(
    canvas: Canvas, at: int, visible: simd.Lanes, nearness: simd.Lanes, pixels: simd.Lanes
) -> None:
    simd.store(canvas.nearness, at, simd.where(visible, nearness, simd.load(canvas.nearness, at)))
    simd.store(canvas.pixels, at, simd.where(visible, pixels, simd.load(canvas.pixels, at)))


@inlined
def paint_texels(canvas: Canvas, at: int, visible: simd.Lanes, indices: simd.Lanes) -> None:
    simd.store(canvas.texels, at, simd.where(visible, indices, simd.load(canvas.texels, at)))


@compiled
def clear(canvas: Canvas, view: View, light: Record) -> None:
    """Fill the canvas with sky."""
    horizon, zenith = scale(light.horizon, 255.0), scale(light.zenith, 255.0)
    for at in range(0, canvas.stride * view.height, simd.WIDTH):
        simd.store(canvas.nearness, at, 1 / FAR_M)
        simd.store(canvas.pixels, at, pack(horizon))
        if view.shaded:
            simd.store(canvas.texels, at, PLAIN_TEXEL)
    if not view.shaded:
        return
    axes, (cx, cy) = view.optical_from_world, principal_point(view)
    up = axes[0][2], axes[1][2], axes[2][2]
    for row in range(view.height):
        y = (row - cy) / view.fy
        if abs(up[0]) * cx / view.fx + up[1] * y + up[2] < 0:
            continue
        for column in range(0, view.width, simd.WIDTH):
            x = (columns_from(column) - cx) / view.fx
            sine = simd.maximum(on_plane(up, x, y) / simd.sqrt(x * x + (y * y + 1)), 0.0)
            haze = simd.minimum(light.haze * (1 - sine) * (1 - sine) * (1 - sine), 1.0)
            sky = pack(mix(zenith, horizon, haze))
            simd.store(canvas.pixels, row * canvas.stride + column, sky)
