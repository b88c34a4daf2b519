"""Builds meshes from a few kinds of shape. Texture coordinates are in metres unless said."""

from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np

from ..kernels.geometry import rotation_matrix
from .layout import Mesh, normals_of

_TRIANGLES_OF_QUAD = [[0, 1, 2, 2], [0, 2, 3, 3]]


def join(meshes: Iterable[Mesh]) -> Mesh:
    """One mesh with the faces of all."""
    parts = zip(*((mesh.corners, mesh.uvs, mesh.materials) for mesh in meshes), strict=True)
    return Mesh(*map(np.concatenate, parts))


def placed(mesh: Mesh, at: Any = 0, angles: Sequence[float] = (0, 0, 0), scale: Any = 1) -> Mesh:
    """Scaled, then turned by roll, pitch and yaw, then moved."""
    corners = (mesh.corners * scale) @ np.array(rotation_matrix(angles)).T + at
    return Mesh(corners, mesh.uvs, mesh.materials)


def faces(corners: Any, material: int, uvs: Any = None) -> Mesh:
    """From quads, which are split where they are not flat. The default texture lies as on a map."""
    corners = np.array(corners, float).reshape(-1, 4, 3)
    uvs = corners[..., :2] * (1, -1) if uvs is None else np.broadcast_to(uvs, (len(corners), 4, 2))
    points = np.concatenate([corners, uvs], axis=2)
    # A quad is kept whole if its last corner, and that corner's texture, follow from the others.
    sides = points[:, 1:] - points[:, :1]
    weights = sides[:, 2:, :3] @ np.linalg.pinv(sides[:, :2, :3])
    is_whole = np.abs(weights @ sides[:, :2] - sides[:, 2:]).max(axis=(1, 2)) < 1e-7
    points = np.r_[points[is_whole], points[~is_whole][:, _TRIANGLES_OF_QUAD].reshape(-1, 4, 5)]
    points = points[np.linalg.norm(normals_of(points[..., :3]), axis=1) > 1e-12]
    return Mesh(points[..., :3], points[..., 3:], np.full(len(points), material))


def _cells(grid: np.ndarray) -> np.ndarray:
    quads = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], axis=2)
    return quads.reshape(-1, 4, grid.shape[-1])


def sheet(grid: Any, material: int, uvs: np.ndarray | None = None) -> Mesh:
    """A grid of points. It faces up if the first index runs along x, and the second along y."""
    return faces(_cells(np.array(grid, float)), material, None if uvs is None else _cells(uvs))


def lathe(profile: Any, sides: int, material: int) -> Mesh:
    """Radii and heights, from the bottom up, turned about z."""
    radii, heights = np.transpose(profile)
    angles = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    grid = np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights)
    return sheet(np.stack(grid, axis=2), material, np.zeros((sides + 1, len(radii), 2)))


def ball(at: Any, radii_m: Any, material: int, sides: int = 6) -> Mesh:
    """A coarse one, centred on `at`, with one radius or one for each axis."""
    profile = [(0, -1), (1.05, -0.3), (0.75, 0.6), (0, 1)]
    return placed(lathe(profile, sides, material), at, scale=radii_m)


def block(foot: Any, size_m: Sequence[float], material: int) -> Mesh:
    """A box without a bottom, whose base is centred on `foot`."""
    return placed(Mesh.box(size_m, material), foot)


def rod(start: Any, end: Any, radius_m: float, material: int, sides: int = 4) -> Mesh:
    """A prism between two points, with open ends."""
    x, y, z = span = np.subtract(end, start)
    shaft = lathe([(radius_m, 0), (radius_m, np.linalg.norm(span))], sides, material)
    return placed(shaft, start, (0, np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)))


def two_sided(mesh: Mesh) -> Mesh:
    """With a back to each face, so that it is seen from both sides."""
    backwards = [2, 1, 0, 3]
    is_triangle = (mesh.corners[:, 2] == mesh.corners[:, 3]).all(axis=1)
    order = np.where(is_triangle[:, None], [2, 1, 0, 0], backwards)[..., None]
    flipped = (np.take_along_axis(part, order, axis=1) for part in (mesh.corners, mesh.uvs))
    return join([mesh, Mesh(*flipped, mesh.materials)])  # type: ignore[call-arg]


def offset(path: np.ndarray, left_m: Any) -> np.ndarray:
    """A parallel to an open path of x and y, with mitred corners."""
    steps = np.diff(path, axis=0)
    lefts = steps[:, ::-1] * (-1, 1) / np.linalg.norm(steps, axis=1, keepdims=True)
    before, after = np.r_[lefts[:1], lefts], np.r_[lefts, lefts[-1:]]
    return path + left_m * (before + after) / (1 + (before * after).sum(axis=1, keepdims=True))


def between(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The anticlockwise quads that join two paths."""
    return _cells(np.stack([right, left], axis=1))


def drape(outlines: Iterable[np.ndarray], ground: Mesh, lift_m: float, material: int) -> Mesh:
    """Convex outlines of x and y, cut to lie just above each face of the ground."""
    plans, normals = ground.corners[..., :2].astype(np.float32), normals_of(ground.corners)
    lows, highs, quads = plans.min(axis=1), plans.max(axis=1), []
    for outline in outlines:
        overlaps = (lows < outline.max(axis=0)) & (highs > outline.min(axis=0))
        for index in np.flatnonzero(overlaps.all(axis=1) & (normals[:, 2] > 0)):
            shapes = (cv2.convexHull(np.float32(shape)) for shape in (outline, plans[index]))
            area, shared = cv2.intersectConvexConvex(*shapes)
            if area < 1e-6:
                continue
            plan, origin = cv2.convexHull(shared)[:, 0].astype(float), ground.corners[index, 0]
            heights = origin[2] - (plan - origin[:2]) @ normals[index, :2] / normals[index, 2]
            points, last = np.c_[plan, heights + lift_m], len(plan) - 1
            quads += [points[[0, i, i + 1, min(i + 2, last)]] for i in range(1, last, 2)]
    return faces(quads, material)
