"""Draws flat, textured faces. They are bounded 16 at a time, and then drawn one by one.

Corners are kept as homogeneous pixels (column × depth, row × depth, depth). Edges, 1 / depth and
texture / depth are then linear in (column, row, 1), also for corners behind the camera, so the
near plane is one more edge and no face is ever cut up.
"""

import math
from typing import Any

import numpy as np

from ..kernels import simd
from ..kernels.geometry import Matrix, Vector, add, cross, dot, scale, subtract
from ..kernels.jit import Record, inlined
from ..scene.layout import NO_TEXTURE, PLAIN_TEXEL
from .canvas import (
    LABEL_SHIFT,
    NEAR_M,
    Canvas,
    View,
    columns_from,
    on_plane,
    pack,
    paint,
    paint_texels,
)

_SEAM_PX = 1e-3  # neighbours overlap by this much, so that rounding opens no crack
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest whole number in the low bits of a float32
_BOUNDS = 12  # in `canvas.queued`, after the corners' coordinates

Corners = tuple[Vector, Vector, Vector, Vector]


@inlined
def enqueue(canvas: Canvas, view: View, corners: Corners, wanted: simd.Lanes) -> int:
    """Keep 16 faces for `draw_queued`. Returns a bit for each wanted one that may cover a pixel."""
    left = top = simd.splat(math.inf)
    right = bottom = simd.splat(-math.inf)
    for index in range(4):
        (x, y, z), other = corners[index], corners[(index + 1) % 4]
        for axis in range(3):
            simd.store(canvas.queued, (3 * index + axis) * simd.WIDTH, corners[index][axis])
        # The corner counts if it is beyond the near plane, as does where its edge crosses that.
        share = (NEAR_M - z) / (other[2] - z)
        for counts, column, row, nearness in (
            (z > NEAR_M, x, y, 1.0 / z),
            (
                (z > NEAR_M) ^ (other[2] > NEAR_M),
                x + (other[0] - x) * share,
                y + (other[1] - y) * share,
                simd.splat(1 / NEAR_M),
            ),
        ):
            left = simd.where(counts, simd.minimum(column * nearness, left), left)
            right = simd.where(counts, simd.maximum(column * nearness, right), right)
            top = simd.where(counts, simd.minimum(row * nearness, top), top)
            bottom = simd.where(counts, simd.maximum(row * nearness, bottom), bottom)
    bounds = (
        simd.ceil(simd.maximum(left - _SEAM_PX, 0.0)),
        simd.ceil(simd.minimum(right + _SEAM_PX, view.width)),
        simd.ceil(simd.maximum(top - _SEAM_PX, 0.0)),
        simd.ceil(simd.minimum(bottom + _SEAM_PX, view.height)),
    )
    for index in range(4):
        simd.store(canvas.queued, (_BOUNDS + index) * simd.WIDTH, bounds[index])
    return simd.as_bits(wanted & (bounds[0] < bounds[1]) & (bounds[2] < bounds[3]))


@inlined
def _queued(canvas: Canvas, lane: int, index: int) -> float:
    return np.float64(canvas.queued[np.uint64(index * simd.WIDTH + lane)])


@inlined
def _corner(canvas: Canvas, lane: int, index: int) -> Vector:
    at = 3 * index
    return _queued(canvas, lane, at), _queued(canvas, lane, at + 1), _queued(canvas, lane, at + 2)


@inlined
def _weigh(weights: Matrix, a: float, b: float, c: float) -> Vector:
    return add(add(scale(weights[0], a), scale(weights[1], b)), scale(weights[2], c))


@inlined
def _as_limit(edge: Vector) -> tuple[float, float, float, float]:
    """Turn `edge · (column, row, 1) >= 0` into a column that is linear in the row.

    Then comes what to add to it for a left limit and for a right one. The side that the edge does
    not limit is pushed out of reach.
    """
    least = 1e-9 * abs(edge[1]) + 1e-15 * abs(edge[2]) + 1e-300
    per_steepness = -1 / math.copysign(max(abs(edge[0]), least), edge[0])
    far = math.copysign(1e30, per_steepness)
    return (
        edge[1] * per_steepness,
        edge[2] * per_steepness,
        -max(far, _SEAM_PX),
        -min(far, -_SEAM_PX),
    )


@inlined
def draw_queued(
    canvas: Canvas,
    view: View,
    lane: int,
    uvs: np.ndarray,
    material: Record,
    textures: np.ndarray,
    colour: Vector,
) -> None:
    a, b, c = _corner(canvas, lane, 0), _corner(canvas, lane, 1), _corner(canvas, lane, 2)
    d = _corner(canvas, lane, 3)
    weights = cross(c, b), cross(a, c), cross(b, a)
    volume = dot(a, weights[0])
    if not volume > 0:
        return
    plane = scale(_weigh(weights, 1.0, 1.0, 1.0), 1 / volume)
    limits = (
        _as_limit(weights[2]),
        _as_limit(weights[0]),
        _as_limit(add(cross(d, c), (0.0, 0.0, 1e-200))),  # a triangle's, of no length, passes all
        _as_limit(cross(a, d)),
        _as_limit(subtract((0.0, 0.0, 1 / NEAR_M), plane)),
    )
    first_row, end_row = (
        int(_queued(canvas, lane, _BOUNDS + 2)),
        int(_queued(canvas, lane, _BOUNDS + 3)),
    )
    first, end = _queued(canvas, lane, _BOUNDS), _queued(canvas, lane, _BOUNDS + 1)
    for row in range(first_row, end_row, simd.WIDTH):
        left, right = simd.splat(first), simd.splat(end)
        for slope, intercept, leftwards, rightwards in limits:
            limit = slope * columns_from(row) + intercept
            left = simd.maximum(limit + leftwards, left)
            right = simd.minimum(limit + rightwards, right)
        simd.store(canvas.starts, row, simd.to_int(simd.ceil(simd.minimum(left, end))))
        simd.store(canvas.stops, row, simd.to_int(simd.ceil(simd.maximum(right, first))))

    label = material.label << LABEL_SHIFT
    if not view.shaded:
        _fill_plain(canvas, first_row, end_row, plane, label, False)
    elif material.texture == NO_TEXTURE:
        _fill_plain(canvas, first_row, end_row, plane, pack(scale(colour, 255.0)) | label, True)
    else:
        texture = textures[material.texture + 1]
        texels_per_uv = material.texture_repeats * (1 << texture.side_log2) / volume
        u_plane = scale(_weigh(weights, uvs[0, 0], uvs[1, 0], uvs[2, 0]), texels_per_uv)
        v_plane = scale(_weigh(weights, uvs[0, 1], uvs[1, 1], uvs[2, 1]), texels_per_uv)
        density = abs(dot(cross(u_plane, v_plane), plane)) / (1 + material.sharpness)
        half = scale(plane, 0.5)  # makes rounding to nearest round down
        planes = subtract(u_plane, half), subtract(v_plane, half), plane
        job = first_row, end_row, planes, texture, density, pack(scale(colour, 128.0)) | label
        middle = on_plane(plane, (first + end - 1) / 2, (first_row + end_row - 1) / 2)
        reach = (abs(plane[0]) * (end - first) + abs(plane[1]) * (end_row - first_row)) / 2
        finest = _mip_level(simd.splat(1 / (middle + reach)), density, texture)
        coarsest = _mip_level(simd.splat(1 / max(middle - reach, 1e-6)), density, texture)
        if simd.as_bits(finest < coarsest):
            _fill_textured(canvas, job, None)
        else:
            _fill_textured(canvas, job, finest)


@inlined
def _span(canvas: Canvas, row: int) -> tuple[Any, Any]:
    return np.int64(canvas.starts[np.uint64(row)]), np.int64(canvas.stops[np.uint64(row)])


@inlined
def _fill_plain(
    canvas: Canvas, first_row: int, end_row: int, plane: Vector, pixels: simd.Lanes, shaded: bool
) -> None:
    for row in range(first_row, end_row):
        column, stop = _span(canvas, row)
        while True:  # an empty row costs less than the branch that would skip it
            at, columns = row * canvas.stride + column, simd.lane_index() + column
            nearness = on_plane(plane, simd.to_float(columns), row)
            visible = (nearness > simd.load(canvas.nearness, at)) & (columns < stop)
            paint(canvas, at, visible, nearness, pixels)
            if shaded:
                paint_texels(canvas, at, visible, PLAIN_TEXEL)
            column += simd.WIDTH
            if column >= stop:
                break


@inlined
def _mip_level(depth: simd.Lanes, density: float, texture: Record) -> simd.Lanes:
    """The finest whose texels cover a pixel. `density` is the texels to a pixel at 1 m."""
    crowding = simd.maximum(density * depth * (depth * depth), 1.0)
    crowding = simd.minimum(crowding, 1 << 2 * (texture.side_log2 - 2))
    return (simd.float_bits(crowding) - 0x3E800001) >> 24  # its logarithm to base 4, rounded up


@inlined
def _fill_textured(canvas: Canvas, job: Any, only_level: simd.Lanes | None) -> None:
    first_row, end_row, (u_plane, v_plane, plane), texture, density, pixels = job
    side_log2, first_texel = texture.side_log2, texture.first_texel - 5
    wrap = (1 << side_log2) - 1
    for row in range(first_row, end_row):
        column, stop = _span(canvas, row)
        columns = columns_from(column)
        while column < stop:
            at, nearness = row * canvas.stride + column, on_plane(plane, columns, row)
            visible = (nearness > simd.load(canvas.nearness, at)) & (columns < stop)
            depth = 1.0 / nearness
            level = _mip_level(depth, density, texture) if only_level is None else only_level
            u = simd.float_bits(on_plane(u_plane, columns, row) * depth + _ROUNDER) & wrap
            v = simd.float_bits(on_plane(v_plane, columns, row) * depth + _ROUNDER) & wrap
            u, v = u >> level, v >> level
            tiled = ((v & ~3) << (side_log2 - level)) | (u << 2) | (v & 3)
            coarser_texels = ((1 << 2 * side_log2) // 3) >> (level + level)
            paint(canvas, at, visible, nearness, pixels)
            paint_texels(canvas, at, visible, tiled + (coarser_texels + first_texel))
            column, columns = column + simd.WIDTH, columns + simd.WIDTH
