"""Draws flat, textured faces.

Corners are kept as homogeneous pixels (column × depth, row × depth, depth). Edges, 1 / depth and
texture / depth are then linear in (column, row, 1), also for corners behind the camera, so the
near plane is one more edge and no face is ever cut up.
"""

import math

import numpy as np

from . import simd
from .canvas import (
    LABEL_SHIFT,
    NEAR_M,
    Canvas,
    View,
    columns_from,
    in_view,
    lit,
    on_plane,
    pack,
    paint,
    paint_texels,
    principal_point,
)
from .geometry import (
    Matrix,
    Vector,
    add,
    apply,
    clamp,
    compose,
    cross,
    dot,
    length,
    rotation,
    scale,
    subtract,
    transpose,
    unit,
)
from .jit import Record, compiled, inlined
from .scene import NO_MESH, NO_TEXTURE, PLAIN_TEXEL, TUBE_OVERLAP_RADII, PackedScene

_STRIP_UVS = np.array([[0.0, 1], [1, 1], [1, 0]])
_SEAM_PX = 1e-4  # neighbours overlap by this much, so that rounding opens no crack
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest whole number in the low bits of a float32


@inlined
def mesh_to_draw(view: View, scene: PackedScene, instance: Record) -> int:
    """The level of detail that suits the instance, or `NO_MESH` if it cannot be seen."""
    index, origin = (
        instance.mesh,
        apply(view.optical_from_world, subtract(instance.position, view.eye)),
    )
    if scene.meshes[index].colour_only and not view.shaded:
        return NO_MESH
    if not in_view(view, origin, scene.meshes[index].radius * instance.scale):
        return NO_MESH
    px_per_m = view.fx * instance.scale / max(origin[2], NEAR_M)
    while index != NO_MESH and px_per_m < scene.meshes[index].least_px_per_m:
        index = scene.meshes[index].simpler
    return index


@compiled
def draw_instance(
    canvas: Canvas,
    view: View,
    scene: PackedScene,
    instance: Record,
    mesh: int,
    materials: np.ndarray,
    light: Record,
) -> None:
    world_from_mesh = rotation(instance.angles)
    towards_sun = apply(transpose(world_from_mesh), light.towards_sun)
    turned, size = compose(view.optical_from_world, world_from_mesh), instance.scale
    optical_from_mesh = scale(turned[0], size), scale(turned[1], size), scale(turned[2], size)
    origin = apply(view.optical_from_world, subtract(instance.position, view.eye))
    intrinsics = _intrinsics(view)
    projection, offset = compose(intrinsics, optical_from_mesh), apply(intrinsics, origin)
    eye = scale(apply(transpose(turned), origin), -1 / size)

    for index in range(scene.first_cell[mesh], scene.first_cell[mesh + 1]):
        cell = scene.cells[index]
        if not in_view(
            view, add(apply(optical_from_mesh, cell.centre), origin), cell.radius * size
        ):
            continue
        for face_index in range(cell.first_face, cell.end_face):
            face = scene.faces[face_index]
            if dot(subtract(eye, face.corners[0]), face.normal) <= 0:
                continue
            material = materials[instance.first_material + face.material]
            if view.shaded and material.is_clear:
                continue
            colour = scale(material.colour, 1.0)
            if view.shaded and not material.glows:
                colour = lit(colour, light, max(0.0, dot(towards_sun, face.normal)))
            _draw_face(
                canvas, view, scene, _project(face, projection, offset), face.uvs, material, colour
            )


@compiled
def draw_strips(
    canvas: Canvas,
    view: View,
    scene: PackedScene,
    tubes: np.ndarray,
    materials: np.ndarray,
    light: Record,
) -> None:
    """Draw the flat ones among the tubes."""
    projection = compose(_intrinsics(view), view.optical_from_world)
    for index in range(len(tubes)):
        strip = tubes[index]
        if not strip.is_flat or strip.radius == 0:
            continue
        start, span = subtract(strip.start, view.eye), subtract(strip.end, strip.start)
        if not in_view(
            view, apply(view.optical_from_world, start), length(span) + 2 * strip.radius
        ):
            continue
        overlap = scale(unit(span), TUBE_OVERLAP_RADII * strip.radius)
        a, b = (
            apply(projection, subtract(start, overlap)),
            apply(projection, add(add(start, span), overlap)),
        )
        left = apply(projection, scale(unit(cross((0.0, 0.0, 1.0), span)), strip.radius))
        corners = subtract(a, left), subtract(b, left), add(b, left), add(a, left)
        material = materials[strip.material]
        colour = lit(material.colour, light, max(0.0, light.towards_sun[2]))
        _draw_face(canvas, view, scene, corners, _STRIP_UVS, material, colour)


@inlined
def _intrinsics(view: View) -> Matrix:
    cx, cy = principal_point(view)
    return (view.fx, 0.0, cx), (0.0, view.fy, cy), (0.0, 0.0, 1.0)


@inlined
def _project(face: Record, projection: Matrix, offset: Vector) -> tuple[Vector, ...]:
    return (
        add(apply(projection, face.corners[0]), offset),
        add(apply(projection, face.corners[1]), offset),
        add(apply(projection, face.corners[2]), offset),
        add(apply(projection, face.corners[3]), offset),
    )


@inlined
def _bounds(view: View, corners: tuple[Vector, ...]) -> tuple[int, int, int, int]:
    """The first and last column, then row, of the part that lies beyond the near plane."""
    left = top = math.inf
    right = bottom = -math.inf
    for i in range(4):
        point = corners[i]
        for other in (corners[(i + 1) % 4], corners[(i + 3) % 4]):
            x, y, z = point
            if z < NEAR_M:
                if other[2] < NEAR_M:
                    continue
                x, y, z = add(point, scale(subtract(other, point), (NEAR_M - z) / (other[2] - z)))
            left, right = min(left, x / z), max(right, x / z)
            top, bottom = min(top, y / z), max(bottom, y / z)
    return (
        math.ceil(clamp(left - _SEAM_PX, 0.0, view.width)),
        math.floor(clamp(right + _SEAM_PX, -1.0, view.width - 1)),
        math.ceil(clamp(top - _SEAM_PX, 0.0, view.height)),
        math.floor(clamp(bottom + _SEAM_PX, -1.0, view.height - 1)),
    )


@inlined
def _as_limit(edge: Vector) -> Vector:
    """Turn `edge · (column, row, 1) >= 0` into a side and a column that is linear in the row."""
    steepness = edge[0] if abs(edge[0]) > 1e-20 else 1e-20
    return steepness, -edge[1] / steepness, -edge[2] / steepness


@inlined
def _weigh(weights: Matrix, a: float, b: float, c: float) -> Vector:
    return add(add(scale(weights[0], a), scale(weights[1], b)), scale(weights[2], c))


@inlined
def _draw_face(
    canvas: Canvas,
    view: View,
    scene: PackedScene,
    corners: tuple[Vector, ...],
    uvs: np.ndarray,
    material: Record,
    colour: Vector,
) -> None:
    first_column, last_column, first_row, last_row = _bounds(view, corners)
    a, b, c, d = corners
    weights = cross(c, b), cross(a, c), cross(b, a)
    volume = dot(a, weights[0])
    if first_column > last_column or first_row > last_row or volume <= 0:
        return
    plane = _weigh(weights, 1 / volume, 1 / volume, 1 / volume)
    is_triangle = c[0] == d[0] and c[1] == d[1] and c[2] == d[2]
    limits = (
        _as_limit(weights[2]),
        _as_limit(weights[0]),
        _as_limit(weights[0] if is_triangle else cross(d, c)),
        _as_limit(cross(a, d)),
        _as_limit(subtract((0.0, 0.0, 1 / NEAR_M), plane)),
    )

    textured = view.shaded and material.texture != NO_TEXTURE
    texture = scene.textures[material.texture + 1]
    texels_per_uv = material.texture_repeats * (1 << texture.side_log2) / volume
    u_plane = scale(_weigh(weights, uvs[0, 0], uvs[1, 0], uvs[2, 0]), texels_per_uv)
    v_plane = scale(_weigh(weights, uvs[0, 1], uvs[1, 1], uvs[2, 1]), texels_per_uv)
    planes = u_plane, v_plane, plane
    pixels = pack(scale(colour, 128.0 if textured else 255.0)) | (material.label << LABEL_SHIFT)

    for row in range(first_row, last_row + 1):
        left, right = float(first_column), last_column + 1.0
        for side, slope, intercept in limits:
            limit = slope * row + intercept
            left = max(left, limit - _SEAM_PX) if side > 0 else left
            right = right if side > 0 else min(right, limit + _SEAM_PX)
        if left >= right:
            continue
        start, stop = math.ceil(left), math.ceil(right)
        if textured:
            while start < stop:
                start = _textured_span(
                    canvas, row, start, stop, planes, texture, material.sharpness, pixels
                )
            continue
        for column in range(start, stop, simd.WIDTH):
            at, columns = row * canvas.stride + column, columns_from(column)
            nearness = on_plane(plane, columns, row)
            visible = (nearness > simd.load(canvas.nearness, at)) & (columns < stop)
            paint(canvas, at, visible, nearness, pixels)
            if view.shaded:
                paint_texels(canvas, at, visible, PLAIN_TEXEL)


@inlined
def _textured_span(
    canvas: Canvas,
    row: int,
    start: int,
    stop: int,
    planes: Matrix,
    texture: Record,
    sharpness: float,
    pixels: simd.Lanes,
) -> int:
    """Draw as much of a span as one mip level serves, and return the next column."""
    u_plane, v_plane, plane = planes
    first_nearness = on_plane(plane, start, row)
    end = (
        start
        + 1
        + int(clamp(0.3 * first_nearness / (abs(plane[0]) + 1e-20), 0.0, stop - start - 1))
    )
    # Take the finest level whose texels cover a pixel or more. Each has a quarter as many.
    texels_per_pixel = abs(dot(cross(u_plane, v_plane), plane)) / first_nearness**3
    level, top_level = 0, texture.side_log2 - 2
    while texels_per_pixel > (1 + sharpness) * (1 << 2 * level) and level < top_level:
        level += 1
    bits = texture.side_log2 - level
    wrap, first_texel = (1 << bits) - 1, texture.first_texel + ((1 << 2 * bits) - 16) // 3
    half = scale(plane, 0.5)  # makes rounding to nearest round down
    u_plane = subtract(scale(u_plane, 1 / (1 << level)), half)
    v_plane = subtract(scale(v_plane, 1 / (1 << level)), half)

    column, columns = start, columns_from(start)
    while column < end:
        at, nearness = row * canvas.stride + column, on_plane(plane, columns, row)
        visible = (nearness > simd.load(canvas.nearness, at)) & (columns < stop)
        depth = 1.0 / nearness
        u = simd.float_bits(on_plane(u_plane, columns, row) * depth + _ROUNDER)
        v = simd.float_bits(on_plane(v_plane, columns, row) * depth + _ROUNDER)
        tiled = ((v & (wrap & ~3)) << bits) | ((u & wrap) << 2) | (v & 3)
        paint(canvas, at, visible, nearness, pixels)
        paint_texels(canvas, at, visible, tiled + first_texel)
        column, columns = column + simd.WIDTH, columns + simd.WIDTH
    return column
