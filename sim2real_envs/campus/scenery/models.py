"""The meshes of cars, people, bikes, trees and the sky. Each faces +x and stands on the origin."""

from functools import cache
from itertools import pairwise

import numpy as np

from ...engine.scene.layout import Detail, Mesh
from ...engine.scene.shapes import ball, block, faces, join, lathe, placed, rod, sheet, two_sided
from .surfaces import (
    BIKE_TYRE,
    BODYWORK,
    FRAME,
    GLASS,
    HAIR,
    LAMP,
    SHIRT,
    SKIN,
    SPOKES,
    TAIL_LAMP,
    TRIM,
    TROUSERS,
    TYRE,
)

# The first mesh of each kind, and how many there are. People come as pairs of strides.
CARS, PEOPLE, BIKES, CYCLISTS, TREES = (0, 3), (3, 6), (9, 1), (10, 1), (11, 4)
SKY_MESH = 15
CAR_M, BIKE_M, PERSON_M = (4.3, 1.8), (1.7, 0.5), (0.45, 0.5)
_BARK, _LEAVES = range(2)

# The roof's height, then the x of the rear window's foot, the roof's ends, and the windscreen's.
_CABINS = (
    (1.42, -1.5, -0.95, 0.3, 1.05),
    (1.5, -2.1, -1.7, 0.4, 1.15),
    (1.95, -2.13, -2.05, 0.9, 1.45),
)


@cache
def all_models() -> tuple[list[Mesh], dict[int, Detail]]:
    """All the meshes, and what each gives way to when it is small in the picture."""
    rng = np.random.default_rng(0)
    people = [
        _person(side * stride, coat)
        for stride, coat in ((0.3, 0), (0.2, 1), (0, 0))
        for side in (1, -1)
    ]
    meshes = [*map(_car, _CABINS), *people, _bike(), join([_bike(), _rider()])]
    meshes += [*(_tree(rng, shape) for shape in range(TREES[1])), _sky()]
    details = {SKY_MESH: Detail(colour_only=True)}

    def simplify(kind: tuple[int, int], *levels: tuple[float, Mesh | None]) -> None:
        """Each level takes over below so many pixels to the metre. None is not drawn."""
        finer = list(range(kind[0], sum(kind)))
        for px_per_m, mesh in levels:
            details.update(dict.fromkeys(finer, Detail(px_per_m, len(meshes) if mesh else None)))
            finer = [len(meshes)]
            meshes.extend([mesh] if mesh else [])

    body = block((0, 0, 0.1), (*CAR_M, 0.8), BODYWORK)
    cabin = block((-0.3, 0, 0.9), (2.4, 1.55, 0.6), GLASS)
    simplify(CARS, (9, join([body, cabin])), (2, block(0, (*CAR_M, 1.4), BODYWORK)), (0.4, None))
    silhouette = lathe([(0.17, 0), (0.27, 1.35), (0.06, 1.75)], 4, SHIRT)
    simplify(PEOPLE, (11, silhouette), (1.1, None))
    wheels = block(0, (BIKE_M[0], 0.12, 0.75), FRAME)
    simplify(BIKES, (9, wheels), (1.1, None))
    rider = placed(silhouette, (0, 0, 0.5), scale=(1, 1, 0.7))
    simplify(CYCLISTS, (9, join([wheels, rider])), (1.1, None))
    trunk = lathe([(0.22, 0), (0.16, 3)], 3, _BARK)
    crown = _leafy(ball((0, 0, 5), (2.8, 2.8, 2.7), _LEAVES, 5))
    far_crown = _leafy(lathe([(1.2, 1.6), (3.4, 4.6), (0, 8)], 4, _LEAVES))
    simplify(TREES, (5, join([trunk, crown])), (1.6, far_crown), (0.3, None))
    return meshes, details


def _hull(sections: list[tuple[float, float, float, float]], material: int) -> Mesh:
    """Through cross sections from back to front: x, half the width, the bottom and the top."""
    rings = [
        [
            (x, y, low),
            (x, y, top - 0.08),
            (x, y - 0.12, top),
            (x, 0.12 - y, top),
            (x, -y, top - 0.08),
            (x, -y, low),
        ]
        for x, y, low, top in sections
    ]
    grid = np.array(rings)
    ends = [
        grid[0, [0, 5, 4, 1]],
        grid[0, [1, 4, 3, 2]],
        grid[-1, [0, 1, 4, 5]],
        grid[-1, [1, 2, 3, 4]],
    ]
    return join([sheet(grid[:, ::-1], material), faces(ends, material)])


def _car(cabin: tuple[float, ...]) -> Mesh:
    roof, back, roof_back, roof_front, front = cabin
    half, side = CAR_M[0] / 2, CAR_M[1] / 2
    sections = [(-half, side - 0.1, 0.32, 0.9), (-1.7, side, 0.2, 0.97), (1.3, side, 0.2, 0.93)]
    parts = [_hull([*sections, (half, side - 0.15, 0.28, 0.72)], BODYWORK)]
    foot = np.array([(back, -0.8, 0.9), (front, -0.8, 0.9), (front, 0.8, 0.9), (back, 0.8, 0.9)])
    top = np.c_[[roof_back, roof_front, roof_front, roof_back], foot[:, 1] * 0.8, [roof] * 4]
    parts += [sheet(np.stack([foot, top], axis=1)[[0, 1, 2, 3, 0]], GLASS)]
    parts += [
        block(
            ((roof_back + roof_front) / 2, 0, roof - 0.03),
            (roof_front - roof_back + 0.06, 1.32, 0.06),
            BODYWORK,
        )
    ]
    parts += [rod(a, b, 0.05, BODYWORK, 3) for a, b in zip(foot, top, strict=True)]
    wheel = join(
        [
            lathe([(0.33, -0.2), (0.33, 0), (0.2, 0.01)], 8, TYRE),
            lathe([(0.2, 0.01), (0, 0.02)], 8, TRIM),
        ]
    )
    for sign in (-1, 1):
        turned = -sign * np.pi / 2, 0, 0
        parts += [placed(wheel, (x, sign * (side + 0.005), 0.33), turned) for x in (-1.3, 1.35)]
        parts += [rod((-0.3, sign * 0.8, 0.9), (-0.35, sign * 0.65, roof), 0.05, BODYWORK, 3)]
        parts += [block((half - 0.08, sign * 0.55, 0.56), (0.18, 0.34, 0.12), LAMP)]
        parts += [block((0.04 - half, sign * 0.62, 0.68), (0.1, 0.34, 0.15), TAIL_LAMP)]
    parts += [
        block((0, 0, 0.12), (2 * half + 0.03, 1.4, 0.26), TYRE),
        block((0, 0, 0.42), (2 * half + 0.04, 0.5, 0.11), LAMP),
    ]
    return join(parts)


def _limb(joints: list[tuple[float, float, float]], radius_m: float, material: int) -> Mesh:
    return join(rod(a, b, radius_m, material) for a, b in pairwise(joints))


def _head(at: tuple[float, float, float]) -> Mesh:
    hair = ball(np.add(at, (-0.025, 0, 0.035)), (0.105, 0.095, 0.1), HAIR)
    return join([ball(at, (0.1, 0.085, 0.125), SKIN), hair])


def _person(stride_m: float, has_coat: int) -> Mesh:
    waist = 0.62 if has_coat else 0.88
    torso = lathe([(0.2, waist), (0.18, 1.1), (0.23, 1.42), (0.05, 1.52)], 6, SHIRT)
    parts = [placed(torso, scale=(0.68, 1, 1)), _head((0.01, 0, 1.62))]
    for side in (-1, 1):
        swing = side * stride_m
        foot, hand = (swing, side * 0.1, 0), (0.05 - 0.7 * swing, side * 0.26, 0.88)
        parts += [
            _limb(
                [foot, (0.5 * swing + 0.05, side * 0.1, 0.5), (0, side * 0.09, 0.95)],
                0.085,
                TROUSERS,
            )
        ]
        parts += [
            _limb([hand, (-0.45 * swing, side * 0.26, 1.13), (0, side * 0.21, 1.43)], 0.055, SHIRT)
        ]
        parts += [block(np.add(foot, (0.05, 0, 0)), (0.26, 0.1, 0.08), HAIR)]
        parts += [block(np.add(hand, (0, 0, -0.1)), (0.07, 0.05, 0.11), SKIN)]
    return join(parts)


def _bike() -> Mesh:
    tyre = lathe([(0.29, 0), (0.34, -0.03), (0.34, 0.03), (0.29, 0)], 10, BIKE_TYRE)
    rear, front, crank, seat, stem = (
        (-0.52, 0, 0.34),
        (0.52, 0, 0.34),
        (-0.08, 0, 0.3),
        (-0.22, 0, 0.88),
        (0.36, 0, 0.98),
    )
    tyre = join([tyre, lathe([(0, -0.02), (0.3, 0), (0, 0.02)], 6, SPOKES)])
    parts = [placed(tyre, hub, (np.pi / 2, 0, 0)) for hub in (rear, front)]
    parts += [
        _limb([crank, rear, seat, crank, stem, front], 0.028, FRAME),
        rod(seat, stem, 0.025, FRAME),
    ]
    parts += [
        rod((0.36, -0.27, 1), (0.36, 0.27, 1), 0.02, BIKE_TYRE),
        block(seat, (0.25, 0.13, 0.06), BIKE_TYRE),
    ]
    return join(parts)


def _rider() -> Mesh:
    parts = [rod((-0.22, 0, 0.92), (0.05, 0, 1.48), 0.19, SHIRT, 6), _head((0.12, 0, 1.62))]
    parts += [ball((0.04, 0, 1.45), (0.16, 0.22, 0.1), SHIRT)]
    for side in (-1, 1):
        knee = 0.1, side * 0.14, 0.72 + 0.12 * side
        parts += [
            _limb(
                [(-0.08, side * 0.13, 0.3 + 0.15 * side), knee, (-0.22, side * 0.1, 0.98)],
                0.08,
                TROUSERS,
            )
        ]
        parts += [rod((0.05, side * 0.2, 1.43), (0.36, side * 0.24, 1.02), 0.05, SHIRT)]
    return join(parts)


def _leafy(mesh: Mesh) -> Mesh:
    x, y, z = np.moveaxis(mesh.corners, 2, 0)
    return Mesh(mesh.corners, np.dstack([x + 0.7 * y, z + 0.6 * y]), mesh.materials)


def _tree(rng: np.random.Generator, shape: int) -> Mesh:
    """Clumps of leaves, from a spreading crown to a narrow one, and loose sprays around them."""
    reach = np.array([(1.9, 1.9, 1.3), (1.5, 1.5, 1.7), (1.7, 1.7, 1.6), (0.9, 0.9, 2.3)][shape])
    parts, fork = [lathe([(0.26, 0), (0.17, 1), (0.14, 3)], 5, _BARK)], (0, 0, 2.7)
    directions = rng.normal(size=(33, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    for spot in directions[:9] * reach + (0, 0, 5):
        clump = ball(0, rng.uniform(1, 1.5, 3), _LEAVES, 5)
        parts += [
            placed(clump, spot, rng.uniform(0, 7, 3).tolist()),
            rod(fork, spot, 0.07, _BARK, 3),
        ]
    sprays = (directions[9:] * (reach + 1.1) + (0, 0, 5))[:, None] + rng.normal(0, 0.45, (24, 3, 3))
    return _leafy(join([*parts, two_sided(faces(sprays[:, [0, 1, 2, 2]], _LEAVES))]))


def _sky() -> Mesh:
    """A flat dome, which follows the robot."""
    dome = lathe([(270, -5), (250, 25), (170, 70), (0, 100)], 12, 0)
    dome = faces(dome.corners[:, [2, 1, 0, 3]], 0)
    return Mesh(dome.corners, dome.corners[..., :2], dome.materials)
