"""Draws tubes by intersecting each pixel's ray with them.

That gives an exact outline and smooth highlights, for less than a coarse mesh would cost.
"""

import math

import numpy as np

from ..kernels import simd
from ..kernels.geometry import (
    Vector,
    add,
    apply,
    clamp,
    cross,
    dot,
    length,
    multiply,
    scale,
    subtract,
    unit,
)
from ..kernels.jit import Record, compiled, inlined
from ..scene.layout import PLAIN_TEXEL, TUBE_OVERLAP_RADII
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


@compiled
def draw_tubes(
    canvas: Canvas, view: View, tubes: np.ndarray, materials: np.ndarray, light: Record
) -> None:
    towards_sun = apply(view.optical_from_world, light.towards_sun)
    for index in range(len(tubes)):
        tube = tubes[index]
        if tube.radius == 0 or tube.is_flat:
            continue
        start = apply(view.optical_from_world, subtract(tube.start, view.eye))
        span = subtract(tube.end, tube.start)
        if in_view(view, start, length(span) + 2 * tube.radius):
            end = add(start, apply(view.optical_from_world, span))
            _draw_tube(
                canvas, view, start, end, tube.radius, materials[tube.material], light, towards_sun
            )


@inlined
def _rim_rows(view: View, centre: Vector, axis: Vector, radius: float) -> tuple[float, float]:
    """Bounds on the rows that the circle at one end of a tube covers."""
    slope = centre[1] / centre[2]
    across = max(1 + slope**2 - (axis[1] - slope * axis[2]) ** 2, 0.0)
    reach = radius * math.sqrt(across) / (centre[2] - radius)
    cy = principal_point(view)[1]
    return view.fy * (slope - reach) + cy, view.fy * (slope + reach) + cy


@inlined
def _outline(
    view: View, start: Vector, end: Vector, axis: Vector, radius: float
) -> tuple[float, ...]:
    """Top, bottom, left and right bounds, and the lean of a band that holds the tube.

    In each row, the band is `lean × row + offset`, give or take `reach`.
    """
    nearest = min(start[2], end[2]) - radius
    if nearest < NEAR_M:
        return 0.0, float(view.height), 0.0, float(view.width), 0.0, 0.0, math.inf
    (cx, cy), fx, fy = principal_point(view), view.fx, view.fy
    x0, y0, x1, y1 = start[0] / start[2], start[1] / start[2], end[0] / end[2], end[1] / end[2]
    reach = fx * radius / nearest * math.sqrt(1 + max(x0 * x0, x1 * x1))
    lean = (x1 - x0) / (y1 - y0 if abs(y1 - y0) > 1e-9 else 1e-9)
    band_reach = fx * radius / nearest * math.sqrt(1 + lean**2 + (x0 - lean * y0) ** 2)
    rims = _rim_rows(view, start, axis, radius), _rim_rows(view, end, axis, radius)
    return (
        clamp(min(rims[0][0], rims[1][0]), 0.0, view.height),
        clamp(max(rims[0][1], rims[1][1]), 0.0, view.height),
        clamp(fx * min(x0, x1) + cx - reach, 0.0, view.width),
        clamp(fx * max(x0, x1) + cx + reach, 0.0, view.width),
        lean * fx / fy,
        fx * (x0 - lean * (y0 + cy / fy)) + cx,
        band_reach,
    )


@inlined
def _across(direction: Vector, axis: Vector) -> Vector:
    return subtract(direction, scale(axis, dot(direction, axis)))


@inlined
def _draw_tube(
    canvas: Canvas,
    view: View,
    start: Vector,
    end: Vector,
    radius: float,
    material: Record,
    light: Record,
    towards_sun: Vector,
) -> None:
    axis = unit(subtract(end, start))
    overlap = scale(axis, TUBE_OVERLAP_RADII * radius)
    start, end = subtract(start, overlap), add(end, overlap)
    top, bottom, leftmost, rightmost, lean, offset, reach = _outline(view, start, end, axis, radius)
    (cx, cy), per_fx, per_fy = principal_point(view), 1 / view.fx, 1 / view.fy
    closest = _across(start, axis)  # the point of the axis that is nearest the eye
    clearance = dot(closest, closest) - radius**2
    if clearance <= 0:
        return
    # With this vector, the discriminant needs no difference of nearly equal numbers.
    sideways = scale(unit(cross(axis, closest)), 1 / math.sqrt(clearance))
    first_along, last_along, per_clearance = dot(start, axis), dot(end, axis), 1 / clearance
    halfway = unit(subtract(towards_sun, unit(add(start, end))))
    sunward, glintward = (
        scale(_across(towards_sun, axis), 1 / radius),
        scale(_across(halfway, axis), 1 / radius),
    )
    ambient = scale(lit(material.colour, light, 0.0), 255.0)
    diffuse = scale(multiply(material.colour, light.sun), 255.0)
    gloss = material.gloss * 255.0 * light.sun[1]
    label = material.label << LABEL_SHIFT
    slimness = radius**2 / dot(closest, closest)

    for row in range(math.ceil(top), math.ceil(bottom)):
        middle, y = lean * row + offset, (row - cy) * per_fy
        left, right = (
            math.ceil(clamp(middle - reach, leftmost, rightmost)),
            min(middle + reach, rightmost),
        )
        for column in range(left, math.ceil(max(right, 0.0)), simd.WIDTH):
            at, columns = row * canvas.stride + column, columns_from(column)
            x = (columns - cx) * per_fx
            towards, aside = on_plane(scale(closest, per_clearance), x, y), on_plane(sideways, x, y)
            discriminant = slimness * towards * towards - aside * aside
            nearness = towards + simd.sqrt(simd.maximum(discriminant, 0.0))
            along = on_plane(axis, x, y)
            hit = (
                (discriminant > 0.0)
                & (along > first_along * nearness)
                & (along < last_along * nearness)
            )
            nearer = (nearness > simd.load(canvas.nearness, at)) & (nearness < 1 / NEAR_M)
            visible = hit & nearer & (columns < right)
            if not view.shaded:
                paint(canvas, at, visible, nearness, label)
                continue
            depth = 1.0 / nearness
            cosine = simd.maximum(on_plane(sunward, x, y) * depth - dot(sunward, closest), 0.0)
            glint = simd.maximum(on_plane(glintward, x, y) * depth - dot(glintward, closest), 0.0)
            for _ in range(4):
                glint = glint * glint
            shine = glint * gloss
            colour = add(add(ambient, scale(diffuse, cosine)), (shine, shine, shine))
            paint(canvas, at, visible, nearness, pack(colour) | label)
            paint_texels(canvas, at, visible, PLAIN_TEXEL)
