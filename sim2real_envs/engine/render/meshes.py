"""Finds the faces of placed meshes and of flat strips that are in view, and has them drawn."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..kernels import simd
from ..kernels.geometry import (
    Matrix,
    Vector,
    add,
    apply,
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
from ..kernels.jit import Record, compiled, inlined
from ..scene.layout import NO_MESH, TUBE_OVERLAP_RADII, PackedScene
from .canvas import NEAR_M, Canvas, View, in_view, lit, principal_point
from .faces import draw_queued, enqueue

_STRIP_UVS = np.array([[0, 1], [1, 1], [1, 0]], np.float32)


@inlined
def mesh_to_draw(view: View, scene: PackedScene, instance: Record) -> int:
    """The level of detail that suits the instance, or `NO_MESH` if it cannot be seen."""
    index = instance.mesh
    origin = apply(view.optical_from_world, subtract(instance.position, view.eye))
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
    world_from_mesh, size = rotation(instance.angles), instance.scale
    towards_sun = apply(transpose(world_from_mesh), light.towards_sun)
    eye = scale(apply(transpose(world_from_mesh), subtract(view.eye, instance.position)), 1 / size)
    turned = compose(view.optical_from_world, world_from_mesh)
    optical_from_mesh = scale(turned[0], size), scale(turned[1], size), scale(turned[2], size)
    projection = compose(_intrinsics(view), optical_from_mesh)
    for index in range(scene.first_batch[mesh], scene.first_batch[mesh + 1]):
        sphere = scene.spheres[index]
        centre = apply(optical_from_mesh, subtract(sphere.centre, eye))
        if not in_view(view, centre, sphere.radius * size):
            continue
        batch = scene.batches[index]
        a, b = subtract(_lanes(batch[0]), eye), subtract(_lanes(batch[1]), eye)
        c, d = subtract(_lanes(batch[2]), eye), subtract(_lanes(batch[3]), eye)
        corners = (
            apply(projection, a),
            apply(projection, b),
            apply(projection, c),
            apply(projection, d),
        )
        lanes = enqueue(canvas, view, corners, dot(a, _lanes(batch[4])) < 0.0)
        while lanes:
            lane, lanes = trailing_zeros(lanes), lanes & (lanes - 1)
            face = scene.faces[index, lane]
            material = materials[np.uint64(instance.first_material + face.material)]
            if view.shaded and material.is_clear:
                continue
            colour = scale(material.colour, 1.0)
            if view.shaded and not material.glows:
                colour = lit(colour, light, max(0.0, dot(towards_sun, batch[4, :, lane])))
            draw_queued(canvas, view, lane, face.uvs, material, scene.textures, colour)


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
        reach = length(span) + 2 * strip.radius
        if not in_view(view, apply(view.optical_from_world, start), reach):
            continue
        overlap = scale(unit(span), TUBE_OVERLAP_RADII * strip.radius)
        a = apply(projection, subtract(start, overlap))
        b = apply(projection, add(add(start, span), overlap))
        left = apply(projection, scale(unit(cross((0.0, 0.0, 1.0), span)), strip.radius))
        left = simd.splat(left[0]), simd.splat(left[1]), simd.splat(left[2])
        corners = subtract(a, left), subtract(b, left), add(b, left), add(a, left)
        if enqueue(canvas, view, corners, simd.lane_index() < 1):
            material = materials[strip.material]
            colour = lit(material.colour, light, max(0.0, light.towards_sun[2]))
            draw_queued(canvas, view, 0, _STRIP_UVS, material, scene.textures, colour)


@inlined
def _lanes(coordinates: np.ndarray) -> Vector:
    return simd.load(coordinates[0], 0), simd.load(coordinates[1], 0), simd.load(coordinates[2], 0)


@inlined
def _intrinsics(view: View) -> Matrix:
    cx, cy = principal_point(view)
    return (view.fx, 0.0, cx), (0.0, view.fy, cy), (0.0, 0.0, 1.0)
