"""A scene's faces and tubes as triangles."""

from typing import NamedTuple

import numpy as np

from ..engine.scene.layout import TUBE_OVERLAP_RADII, Mesh, normals_of

_TUBE_SIDES = 10
_QUAD_AS_TRIANGLES = np.array([0, 1, 2, 0, 2, 3])


class Triangles(NamedTuple):
    """Named as PyBullet's `createVisualShape` names them."""

    vertices: list[list[float]]
    normals: list[list[float]]
    uvs: list[list[float]]
    indices: list[int]


def _from_quads(corners: np.ndarray, normals: np.ndarray, uvs: np.ndarray) -> Triangles:
    indices = 4 * np.arange(len(corners))[:, None] + _QUAD_AS_TRIANGLES
    normals = np.broadcast_to(normals, corners.shape)
    flat = (part.reshape(-1, part.shape[-1]).tolist() for part in (corners, normals, uvs))
    return Triangles(*flat, indices.ravel().tolist())  # type: ignore[call-arg]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def face_triangles(mesh: Mesh, material: int, scale: float, texture_repeats: float) -> Triangles:
    """The faces that have one material."""
    chosen = mesh.materials == material
    corners = mesh.corners[chosen] * scale
    normals = _unit(normals_of(corners))
    uvs = mesh.uvs[chosen] * texture_repeats * (1, -1)  # PyBullet's v runs upwards
    return _from_quads(corners, normals[:, None], uvs - np.floor(uvs.min(axis=(0, 1))))


def tube_triangles(tubes: np.ndarray) -> Triangles:
    axes = _unit(tubes["end"] - tubes["start"])
    across = _unit(np.cross(axes, np.where(np.abs(axes[:, 2:]) < 0.9, (0, 0, 1), (1, 0, 0))))
    angles = np.linspace(0, 2 * np.pi, _TUBE_SIDES + 1)[:, None]
    rim = np.cos(angles) * across[:, None] + np.sin(angles) * np.cross(axes, across)[:, None]
    offsets = np.stack([rim[:, :-1], rim[:, 1:], rim[:, 1:], rim[:, :-1]], axis=2)
    normals, flat = offsets.copy(), tubes["is_flat"]
    offsets[flat, :, :, 2], normals[flat] = 0, (0, 0, 1)  # tape is a tube pressed flat
    overlap = TUBE_OVERLAP_RADII * tubes["radius"][:, None] * axes
    start, end = tubes["start"] - overlap, tubes["end"] + overlap
    centres = np.stack([start, start, end, end], axis=1)[:, None]
    corners = (centres + tubes["radius"][:, None, None, None] * offsets).reshape(-1, 4, 3)
    return _from_quads(corners, normals.reshape(-1, 4, 3), np.zeros((len(corners), 4, 2)))
