"""One world in a PyBullet client of its own."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pybullet

from ..engine.kernels.geometry import rotation_matrix
from ..engine.kernels.jit import Record
from ..engine.render.camera import Camera
from ..engine.render.canvas import FAR_M, NEAR_M
from ..engine.scene.layout import NO_TEXTURE, Layout
from ..engine.task import Task
from ..engine.vehicles.dynamics import GRAVITY_MPS2
from ..engine.vehicles.vehicle import PHYSICS_HZ
from .meshes import Triangles, face_triangles, tube_triangles
from .quadrotor import Quadrotor
from .rover import Rover

_OUT_OF_SIGHT = (0, 0, -10 * FAR_M)
_TUBES_PER_BODY = 32  # small bodies are culled sooner, and fit PyBullet's limit on vertices


class _Client:
    """PyBullet's functions on one connection. Its own `BulletClient` prints on stdout."""

    def __init__(self) -> None:
        self._id = pybullet.connect(pybullet.DIRECT)
        self.disconnect = weakref.finalize(self, pybullet.disconnect, self._id)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(getattr(pybullet, name), physicsClientId=self._id)


class BulletWorld:
    """Instances may move or hide, and tubes may change. All else is read at resets."""

    def __init__(self, task: Task, layout: Layout, texture_file: Callable[[int], str]) -> None:
        self._scene, self._layout, self._texture_file = task.scene, layout, texture_file
        self._chassis = task.terrain.chassis if task.terrain else None
        self.client = _Client()

    def load(self, body: Record, flies: bool) -> None:
        client, (_, materials, instances, _) = self.client, self._layout
        client.resetSimulation()
        client.setGravity(0, 0, -GRAVITY_MPS2)
        client.setTimeStep(1 / PHYSICS_HZ)
        self._labels: dict[int, int] = {}
        self._instance_of: dict[int, int] = {}
        self._textures: dict[int, int] = {}
        for index, instance in enumerate(instances):
            mesh = self._scene.meshes[instance["mesh"]]
            for slot in np.unique(mesh.materials):
                material = materials[instance["first_material"] + slot]
                triangles = face_triangles(
                    mesh, slot, instance["scale"] or 1.0, material["texture_repeats"]
                )
                self._instance_of[self._add(triangles, material, not material["is_ghost"])] = index
        self._placed: Any = None
        self._laid: Any = None
        self._tube_bodies: list[int] = []
        self.follow_layout()
        self.robot = Quadrotor(client, body) if flies else Rover(client, body, self._chassis)
        for link in range(-1, client.getNumJoints(self.robot.id)):  # keep it out of its own view
            client.changeVisualShape(self.robot.id, link, rgbaColor=(0, 0, 0, 0))

    def _add(self, triangles: Triangles, material: Record, is_solid: bool) -> int:
        client, solid = self.client, -1
        visual = client.createVisualShape(pybullet.GEOM_MESH, **triangles._asdict())
        if is_solid:
            solid = client.createCollisionShape(
                pybullet.GEOM_MESH, vertices=triangles.vertices, indices=triangles.indices
            )
        body = client.createMultiBody(0, solid, visual)
        look: dict[str, Any] = {"rgbaColor": (*material["colour"] / max(1, *material["colour"]), 1)}
        texture = int(material["texture"])
        if texture != NO_TEXTURE:
            if texture not in self._textures:
                self._textures[texture] = client.loadTexture(self._texture_file(texture))
            look["textureUniqueId"] = self._textures[texture]
        client.changeVisualShape(body, -1, **look)
        self._labels[body] = material["label"]
        return body

    def follow_layout(self) -> None:
        """Move whatever the task has moved since the last call."""
        self._place_instances()
        if not np.array_equal(self._layout.tubes, self._laid):
            self._lay_tubes()

    def _lay_tubes(self) -> None:
        while self._tube_bodies:
            self.client.removeBody(self._tube_bodies.pop())
        self._laid = self._layout.tubes.copy()
        tubes = self._laid[self._laid["radius"] > 0]
        for slot in np.unique(tubes["material"]):
            chain, material = tubes[tubes["material"] == slot], self._layout.materials[slot]
            for start in range(0, len(chain), _TUBES_PER_BODY):
                triangles = tube_triangles(chain[start : start + _TUBES_PER_BODY])
                self._tube_bodies.append(self._add(triangles, material, is_solid=False))

    def _place_instances(self) -> None:
        before, self._placed = self._placed, self._layout.instances.copy()
        has_moved = np.ones(len(self._placed), bool) if before is None else self._placed != before
        for body, index in self._instance_of.items():
            if not has_moved[index]:
                continue
            instance = self._layout.instances[index]
            position = instance["position"] if instance["scale"] > 0 else _OUT_OF_SIGHT
            self.client.resetBasePositionAndOrientation(
                body, position, pybullet.getQuaternionFromEuler(instance["angles"])
            )

    def draw(self, camera: Camera, body: Record, layer: str) -> np.ndarray:
        (height, width), light = camera.size, self._layout.lights
        _, _, colour, depth, bodies = self.client.getCameraImage(
            width,
            height,
            _view_matrix(camera, body),
            _projection_matrix(camera, 1 + body["zoom_error"]),
            lightDirection=light["towards_sun"],
            lightColor=light["sun"] / max(light["sun"].mean(), 1e-6),
            lightAmbientCoeff=light["ambient"].mean(),
            lightDiffuseCoeff=light["sun"].mean(),
            shadow=0,
            renderer=pybullet.ER_TINY_RENDERER,
        )
        bodies = np.reshape(bodies, camera.size)
        if layer == "labels":
            labels = np.zeros(max([self.robot.id, *self._labels]) + 2, np.uint8)  # the last is sky
            labels[list(self._labels)] = list(self._labels.values())
            return labels[bodies]
        if layer == "depth":
            metres = (
                FAR_M
                * NEAR_M
                / (FAR_M - (FAR_M - NEAR_M) * np.reshape(depth, camera.size).astype(float))
            )
            return np.where(bodies < 0, FAR_M, np.minimum(metres, FAR_M))
        picture = np.asarray(colour, np.uint8).reshape(height, width, 4)[..., :3].copy()
        picture[bodies < 0] = (255 * light["horizon"]).clip(0, 255)
        return picture


def _view_matrix(camera: Camera, body: Record) -> list[float]:
    world_from_body = np.array(rotation_matrix(body["angles"]))
    axes = (
        world_from_body
        @ rotation_matrix(camera.mount.angles_rad)
        @ rotation_matrix(body["mount_twist"])
    )
    eye = body["position"] + world_from_body @ (camera.mount.position_m + body["mount_shift"])
    return pybullet.computeViewMatrix(eye, eye + axes[:, 0], axes[:, 2])


def _projection_matrix(camera: Camera, zoom: float) -> list[float]:
    """TinyRenderer samples each pixel at its lower left corner, so the view shifts half a pixel."""
    half_sides = NEAR_M * camera.tan_half_fov / zoom
    (x, y), (dx, dy) = half_sides, half_sides / camera.size[::-1]
    return pybullet.computeProjectionMatrix(dx - x, dx + x, dy - y, dy + y, NEAR_M, FAR_M)
