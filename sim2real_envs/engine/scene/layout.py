"""What a task shows: meshes and textures that all worlds share, and each world's arrangement.

A task only describes. The renderer draws the description, and other back ends load it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from ...errors import UsageError, check_count
from ...files import is_rgb
from ..kernels.simd import WIDTH

MAX_TEXTURE_SIDE_PX = 2048
NO_TEXTURE = NO_MESH = -1
TUBE_OVERLAP_RADII = 0.15  # past each end, which closes the outside of a bend of up to 17°
PLAIN_TEXEL = 0  # the index of a texel that leaves a colour as it is


def record(**fields: object) -> np.dtype:
    """A structured dtype. Each field is a dtype, or a pair of dtype and shape."""
    return np.dtype(list(fields.items()), align=True)  # type: ignore[arg-type]


XYZ = RGB = ("f8", 3)

# Colours run from 0 to 1. A material's colour multiplies its texture, and may then reach 2.
# Up to 1 + `sharpness` texels may share a pixel. A ghost is seen, and stops nothing.
# What glows takes no light. What is clear shows in labels and depth alone.
MATERIAL = record(
    colour=RGB, gloss="f8", texture_repeats="f8", sharpness="f8",
    texture="i4", label="u1", is_ghost="?", glows="?", is_clear="?",
)  # fmt: skip
# A placed mesh, hidden while its scale is 0. Its faces count materials from `first_material`.
INSTANCE = record(position=XYZ, angles=XYZ, scale="f8", mesh="i4", first_material="i4")
# An open-ended cylinder, hidden while its radius is 0: a piece of cable, or a pole.
# A flat one is a strip of tape that faces up, two radii wide.
TUBE = record(start=XYZ, end=XYZ, radius="f8", material="i4", is_flat="?")
# A surface gives its colour × (ambient + sun × cosine). The sky has label 0. The more
# haze, the higher the horizon's colour reaches.
LIGHT = record(towards_sun=XYZ, sun=RGB, ambient=RGB, horizon=RGB, zenith=RGB, haze="f8")

_FACE = record(uvs=("f4", (3, 2)), material="i4")
_SPHERE = record(centre=XYZ, radius="f8")
_MESH = record(radius="f8", least_px_per_m="f8", simpler="i8", colour_only="?")
_TEXTURE = record(first_texel="i8", side_log2="i8")


@dataclass(frozen=True)
class Mesh:
    """Flat convex quads, anticlockwise seen from outside. A triangle repeats its last corner.

    Attributes:
        corners: faces × 4 × 3, in metres.
        uvs: faces × 4 × 2, in texture widths, right and down from its top left corner. They
            must be an affine function of position on each face.
        materials: one index for each face.
    """

    corners: np.ndarray
    uvs: np.ndarray
    materials: np.ndarray

    @staticmethod
    def ground(half_side_m: float, material: int) -> "Mesh":
        """A square at z = 0, whose texture coordinates are in metres."""
        corners = half_side_m * np.array([[[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]])
        return Mesh(corners, corners[..., :2] * (1, -1), np.array([material]))

    @staticmethod
    def box(size_m: Sequence[float], material: int) -> "Mesh":
        """Four sides and a top, standing on the origin. Texture coordinates are in metres."""
        top = np.array([[-1.0, -1, 2], [1, -1, 2], [1, 1, 2], [-1, 1, 2]]) * size_m / 2
        foot, following = top * (1, 1, 0), [1, 2, 3, 0]
        sides = np.stack([foot, foot[following], top[following], top], axis=1)
        side_uvs = np.stack([sides[..., :2].sum(axis=2), -sides[..., 2]], axis=2)
        return Mesh(
            np.r_[sides, top[None]], np.r_[side_uvs, top[None, :, :2]], np.full(5, material)
        )

    def inside_out(self) -> "Mesh":
        """The same faces, seen from the other side, as for the walls of a room."""
        return Mesh(self.corners[:, ::-1], self.uvs[:, ::-1], self.materials)


def normals_of(corners: np.ndarray) -> np.ndarray:
    """Which way each face points, from its first three corners. They are not of unit length."""
    first = corners[..., 0, :]
    return np.cross(corners[..., 1, :] - first, corners[..., 2, :] - first)


class Detail(NamedTuple):
    """When a mesh is not worth drawing."""

    least_px_per_m: float = 0.0
    simpler: int | None = None
    """A later mesh, to draw when it is smaller than that in the picture, if any."""
    colour_only: bool = False
    """For paint and clouds, which change no label."""


class PackedScene(NamedTuple):
    """A scene as the renderer reads it. Faces come in batches of 16 that lie near each other."""

    batches: np.ndarray  # by batch, then four corners and the normal, then axis, then face
    faces: np.ndarray
    spheres: np.ndarray  # around each batch
    first_batch: np.ndarray  # of each mesh
    meshes: np.ndarray
    textures: np.ndarray
    texels: np.ndarray


class Scene:
    """The parts that are built once.

    Args:
        textures: RGB `uint8` pictures, which repeat.
        details: by the mesh's index.
    """

    def __init__(
        self,
        meshes: Sequence[Mesh],
        textures: Sequence[np.ndarray] = (),
        details: Mapping[int, Detail] | None = None,
    ) -> None:
        self.meshes, self.textures = meshes, textures
        details = details or {}
        if not all(map(is_rgb, textures)):
            raise UsageError("a texture must be an RGB array of uint8")
        ranges = [_material_range(meshes, details, index) for index in range(len(meshes))]
        self.material_ranges = np.array(ranges, int).reshape(-1, 2)
        batches, faces, spheres = zip(*map(_batched, meshes), strict=True) if meshes else [()] * 3
        # A grey texture comes first. Its texels are 128, which is 1 in a product of bytes.
        textures = [np.full((4, 4, 3), 128, np.uint8), *textures]
        chains = [_mip_chain(texture) for texture in textures]
        starts = np.cumsum([0, *map(len, chains)])
        sides_log2 = [_side_log2(texture) for texture in textures]
        self.packed = PackedScene(
            batches=np.concatenate([np.zeros((0, 5, 3, WIDTH), np.float32), *batches]),
            faces=np.concatenate([np.zeros((0, WIDTH), _FACE), *faces]),
            spheres=np.concatenate([np.zeros(0, _SPHERE), *spheres]),
            first_batch=np.cumsum([0, *map(len, batches)]),
            meshes=np.array(
                [_described(m, details.get(i, Detail())) for i, m in enumerate(meshes)],
                _MESH,
            ),
            textures=np.array(list(zip(starts, sides_log2, strict=False)), _TEXTURE),
            texels=np.concatenate(chains),
        )


class Layout(NamedTuple):
    """What each of N worlds holds. A task writes it at a reset, and as its movers move."""

    lights: np.ndarray
    materials: np.ndarray
    instances: np.ndarray
    tubes: np.ndarray

    @staticmethod
    def empty(worlds: int, materials: int, instances: int, tubes: int) -> "Layout":
        """In daylight, with white materials, and with nothing placed."""
        daylight = (0.48, 0.36, 0.8), 0.5, 0.5, (0.8, 0.85, 0.92), (0.47, 0.65, 0.9), 1.0
        plain = np.zeros((worlds, materials), MATERIAL)
        plain["colour"], plain["texture"], plain["texture_repeats"] = 1, NO_TEXTURE, 1
        return Layout(
            np.array([daylight] * worlds, LIGHT),
            plain,
            np.zeros((worlds, instances), INSTANCE),
            np.zeros((worlds, tubes), TUBE),
        )


def _material_range(meshes: Sequence[Mesh], details: Mapping[int, Detail], index: Any) -> list[int]:
    """The least and greatest that a mesh uses, at any level of detail."""
    used = [meshes[index].materials, [0]]
    while (simpler := details.get(index, Detail()).simpler) is not None:
        index = check_count("a simpler mesh's index", simpler, index + 1, len(meshes) - 1)
        used.append(meshes[index].materials)
    return [np.concatenate(used).min(), np.concatenate(used).max()]


def _described(mesh: Mesh, detail: Detail) -> tuple[float, float, int, bool]:
    radius_m = np.linalg.norm(mesh.corners, axis=2).max(initial=0)
    simpler = NO_MESH if detail.simpler is None else detail.simpler
    return radius_m, detail.least_px_per_m, simpler, detail.colour_only


def _batched(mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sorted into slabs along x, and each slab along y. Spare places hold a face with no front."""
    count = len(mesh.corners)
    x, y, _ = mesh.corners.mean(axis=1).T
    slab = WIDTH * max(1, round((count / WIDTH) ** 0.5))
    order = np.lexsort((y, x.argsort().argsort() // slab))
    rows = np.r_[order, order[-1:].repeat(-count % WIDTH)].reshape(-1, WIDTH)
    corners = np.asarray(mesh.corners[rows], np.float32).astype(float)
    normals = normals_of(corners)
    normals /= np.maximum(np.linalg.norm(normals, axis=2, keepdims=True), 1e-30)
    normals.reshape(-1, 3)[count:] = 0
    faces, spheres = np.zeros(rows.shape, _FACE), np.zeros(len(rows), _SPHERE)
    faces["uvs"], faces["material"] = mesh.uvs[rows, :3], mesh.materials[rows]
    spheres["centre"] = middles = (corners.min(axis=(1, 2)) + corners.max(axis=(1, 2))) / 2
    spheres["radius"] = np.linalg.norm(corners - middles[:, None, None], axis=3).max(axis=(1, 2))
    batches = np.concatenate([corners, normals[:, :, None]], axis=2).transpose(0, 2, 3, 1)
    return np.ascontiguousarray(batches, np.float32), faces, spheres


def _side_log2(texture: np.ndarray) -> int:
    return (min(max(4, *texture.shape[:2]), MAX_TEXTURE_SIDE_PX) - 1).bit_length()


def _mip_chain(texture: np.ndarray) -> np.ndarray:
    """Packed texels of every size from 4 × 4 up, so that side 2^k starts at (4^k - 16) / 3.

    Each run of 16 texels is a 4 × 4 tile, so a cache line serves a view from any direction.
    """
    level, levels = cv2.cvtColor(texture, cv2.COLOR_RGB2RGBA), []
    level[..., 3] = 0
    for side_log2 in range(_side_log2(texture), 1, -1):
        side = 2**side_log2
        level = cv2.resize(level, (side, side), interpolation=cv2.INTER_AREA)
        levels.append(level.view(np.uint32).reshape(-1, 4, side).transpose(0, 2, 1).ravel())
    return np.concatenate(levels[::-1])
