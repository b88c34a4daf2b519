"""What a ground robot sees above the horizon: walls, and furniture clear of the line."""

import math

import numpy as np

from ..engine.kernels.geometry import put
from ..engine.kernels.jit import compiled
from ..engine.kernels.rng import jitter, pick, uniform
from ..engine.scene.layout import NO_TEXTURE, Mesh
from ..engine.scene.paths import locate

FURNITURE, MATERIALS = 40, 6
_FIRST_MESH = 1  # the floor's comes before
_CLEARANCE_M = 1.0
_SHAPES_M = ((0.5, 0.5, 0.9), (0.9, 0.35, 0.5), (0.06, 0.06, 1.6), (0.3, 0.3, 0.25))


def room_meshes() -> list[Mesh]:
    """Walls a metre from the middle, to be scaled, and then the furniture."""
    return [Mesh.box((2, 2, 0.7), 0).inside_out(), *(Mesh.box(size, 0) for size in _SHAPES_M)]


@compiled
def furnish(
    stream: np.ndarray,
    points: np.ndarray,
    along_m: np.ndarray,
    instances: np.ndarray,
    materials: np.ndarray,
    first_material: int,
    texture_count: int,
    randomize: float,
) -> None:
    """Fill `instances`, and `MATERIALS` materials. Anything may have the line's colour."""
    for index in range(MATERIALS):
        material, grey = materials[first_material + index], 0.7 + jitter(stream, 0.5 * randomize)
        is_plain = uniform(stream, 0.0, 1.0) >= 0.6 * randomize
        material.texture = NO_TEXTURE if is_plain else pick(stream, texture_count)
        material.texture_repeats = 4.0 if index == 0 else 0.7
        for channel in range(3):
            material.colour[channel] = grey * (1 + jitter(stream, randomize if is_plain else 0.2))

    middle, reach_m = points[len(points) // 2], 0.0
    for point in points:
        reach_m = max(reach_m, math.hypot(point[0] - middle[0], point[1] - middle[1]))
    walls = instances[0]
    put(walls.position, (middle[0], middle[1], -0.01))
    put(walls.angles, (0.0, 0.0, jitter(stream, math.pi * randomize)))
    walls.scale, walls.mesh, walls.first_material = (
        reach_m + 2.5 + jitter(stream, randomize),
        _FIRST_MESH,
        first_material,
    )

    for piece in instances[1:]:
        near = points[pick(stream, len(points))]
        x, y = near[0] + jitter(stream, 3.0), near[1] + jitter(stream, 3.0)
        put(piece.position, (x, y, 0.0))
        put(piece.angles, (0.0, 0.0, jitter(stream, math.pi)))
        piece.mesh = _FIRST_MESH + 1 + pick(stream, len(_SHAPES_M))
        piece.first_material = first_material + 1 + pick(stream, MATERIALS - 1)
        is_clear = locate(points, along_m, x, y, 0, len(points))[2] > _CLEARANCE_M
        piece.scale = (
            uniform(stream, 0.5, 1.2) if is_clear and uniform(stream, 0.0, 1.0) < randomize else 0.0
        )
