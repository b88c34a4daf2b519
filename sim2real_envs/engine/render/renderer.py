"""The renderer: one layer of one camera for N worlds, on one thread or several."""

from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from ..kernels import simd
from ..kernels.geometry import add, apply, compose, rotation, transpose
from ..kernels.jit import Record, compiled, inlined, kernel
from ..kernels.recycling import Recycler
from ..kernels.threads import take_ticket, thread_pool
from ..scene.layout import NO_MESH, PLAIN_TEXEL, XYZ, Layout, PackedScene, Scene, record
from .camera import OPTICAL_FROM_MOUNT, Camera
from .canvas import FAR_M, SPARE_ROWS, Canvas, View, clear
from .meshes import draw_instance, draw_strips, mesh_to_draw
from .tubes import draw_tubes

LAYERS = ("colour", "labels", "depth")
_COLOUR, _LABELS, _DEPTH = range(3)

# Where a robot is, and how its cameras differ from their description. Angles are roll, pitch, yaw.
BODY = record(
    position=XYZ,
    angles=XYZ,
    mount_shift=XYZ,
    mount_twist=XYZ,
    zoom_error="f8",
    noise_levels="f8",
    noise_seed="u4",
)


def layer_space(camera: Camera, layer: str, class_count: int) -> spaces.Box:
    """Colour is RGB. Depth is in metres along the optical axis, and `FAR_M` in the sky."""
    if layer == "colour":
        return spaces.Box(0, 255, (*camera.size, 3), np.uint8)
    if layer == "labels":
        return spaces.Box(0, class_count - 1, camera.size, np.uint8)
    return spaces.Box(0, FAR_M, camera.size, np.float32)


class _Lens(NamedTuple):
    height: int
    width: int
    fx: float
    fy: float
    position: tuple[float, ...]
    angles: tuple[float, ...]


class Renderer:
    """Draws what one camera sees."""

    def __init__(self, scene: Scene, camera: Camera, threads: int = 1) -> None:
        self._scene, self._size = scene.packed, camera.size
        fx, fy, _ = np.diag(camera.matrix).tolist()
        mount = camera.mount
        self._lens = _Lens(
            *camera.size, fx, fy, tuple(mount.position_m.tolist()), tuple(mount.angles_rad.tolist())
        )
        self._canvases = [Canvas.empty(*camera.size) for _ in range(threads)]
        self._recycler = Recycler()

    def draw(
        self, layout: Layout, bodies: np.ndarray, layer: str, worlds: np.ndarray
    ) -> np.ndarray:
        """A new array with a picture for every world. Those not listed in `worlds` are zero."""
        shape = (len(bodies), *self._size, 3) if layer == "colour" else (len(bodies), *self._size)
        allocate = self._recycler.empty if len(worlds) == len(bodies) else np.zeros
        pictures = allocate(shape, np.dtype(np.float32 if layer == "depth" else np.uint8))
        raw = pictures.view(np.uint8).reshape(len(bodies), -1)
        # Threads take worlds one at a time, so one that starts late holds nobody up.
        tickets = np.zeros(1, np.int64)
        job = worlds, tickets, self._scene, layout, bodies, self._lens, LAYERS.index(layer), raw
        helpers = [thread_pool().submit(_draw, c, *job) for c in self._canvases[1 : len(worlds)]]
        _draw(self._canvases[0], *job)
        for helper in helpers:
            helper.result()
        return pictures


@kernel
def _draw(
    canvas: Canvas,
    worlds: np.ndarray,
    tickets: np.ndarray,
    scene: PackedScene,
    layout: Layout,
    bodies: np.ndarray,
    lens: _Lens,
    layer: int,
    raw: np.ndarray,
) -> None:
    for _ in worlds:
        ticket = take_ticket(tickets)
        if ticket >= len(worlds):
            break
        world = worlds[ticket]
        view = _view(bodies[world], lens, layer == _COLOUR)
        light, materials = layout.lights[world], layout.materials[world]
        clear(canvas, view, light)
        for instance in layout.instances[world]:
            mesh = mesh_to_draw(view, scene, instance) if instance.scale > 0 else NO_MESH
            if mesh != NO_MESH:
                draw_instance(canvas, view, scene, instance, mesh, materials, light)
        draw_strips(canvas, view, scene, layout.tubes[world], materials, light)
        draw_tubes(canvas, view, layout.tubes[world], materials, light)
        if layer == _COLOUR:
            _develop_colour(canvas, view, bodies[world], scene.texels, raw[world])
        else:
            _develop_truth(canvas, view, layer, raw[world])


@inlined
def _view(body: Record, lens: _Lens, shaded: bool) -> View:
    world_from_body = rotation(body.angles)
    body_from_mount = compose(rotation(lens.angles), rotation(body.mount_twist))
    mount_from_world = transpose(compose(world_from_body, body_from_mount))
    eye = add(body.position, apply(world_from_body, add(lens.position, body.mount_shift)))
    zoom = 1 + body.zoom_error
    axes = compose(OPTICAL_FROM_MOUNT, mount_from_world)
    return View(eye, axes, lens.fx * zoom, lens.fy * zoom, lens.width, lens.height, shaded)


@inlined
def _fetch_texels(canvas: Canvas, at: int, texels: np.ndarray) -> None:
    """Replace 16 indices by their texels. A batch's textures outgrow the cache, so ask early."""
    indices = canvas.texels
    for lane in range(simd.WIDTH):
        indices[np.uint64(at + lane)] = texels[indices[np.uint64(at + lane)]]
    ahead = at + (SPARE_ROWS - 2) * canvas.stride
    simd.prefetch(texels, indices[np.uint64(ahead)])
    simd.prefetch(texels, indices[np.uint64(ahead + simd.WIDTH // 2)])


@compiled
def _develop_colour(
    canvas: Canvas, view: View, body: Record, texels: np.ndarray, out: np.ndarray
) -> None:
    """Apply the textures and the sensor's noise, and write RGB."""
    levels = int(body.noise_levels)
    gains, middle = levels * 0x010101, max(levels - 1, 0) * 0x010101
    counter = (simd.lane_index() + body.noise_seed) * 0x9E3779B1
    for at in range(0, canvas.stride, simd.WIDTH):
        _fetch_texels(canvas, at, texels)
    for row in range(view.height):
        first = row * canvas.stride
        for start in range(0, view.width, simd.WIDTH):
            # Scalar fetches for the next row share the loop, and the CPU, with vector work.
            _fetch_texels(canvas, first + canvas.stride + start, texels)
            column = min(start, view.width - simd.WIDTH)  # the last vector overlaps
            pixels = simd.load(canvas.pixels, first + column)
            pixels = simd.scale_bytes(simd.load(canvas.texels, first + column), pixels)
            counter = counter + 0xE3779B10
            noise = simd.scale_bytes((counter ^ (counter >> 15)) * 0x85EBCA6B, gains)
            pixels = simd.add_bytes(pixels, simd.subtract_bytes(noise, middle))
            pixels = simd.subtract_bytes(pixels, simd.subtract_bytes(middle, noise))
            simd.store_low_three_bytes(out, 3 * (row * view.width + column), pixels)
    for at in range(view.height * canvas.stride, (view.height + 1) * canvas.stride, simd.WIDTH):
        simd.store(canvas.texels, at, PLAIN_TEXEL)  # the spare row must hold indices again


@compiled
def _develop_truth(canvas: Canvas, view: View, layer: int, out: np.ndarray) -> None:
    for row in range(view.height):
        for start in range(0, view.width, simd.WIDTH):
            column = min(start, view.width - simd.WIDTH)
            source, target = row * canvas.stride + column, row * view.width + column
            if layer == _LABELS:
                simd.store_top_byte(out, target, simd.load(canvas.pixels, source))
            else:
                depth = 1.0 / simd.load(canvas.nearness, source)
                simd.store(out, 4 * target, simd.minimum(depth, FAR_M))
