"""`backend="pybullet"`: an independent test of a policy. It shares no dynamics or drawing code."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pybullet
from PIL import Image

from ..engine import backend
from ..engine.kernels.jit import kernel
from ..engine.render.camera import Camera
from ..engine.render.renderer import layer_space
from ..engine.scene.layout import Layout
from ..engine.task import Task, Worlds
from ..engine.vehicles.vehicle import PHYSICS_HZ, pilot
from ..errors import check_count
from .world import BulletWorld

_MAX_WORLDS = 64  # each is a PyBullet client of its own


class Backend(backend.Backend):
    """Moves and draws each world in a PyBullet client of its own."""

    def __init__(
        self,
        task: Task,
        worlds: Worlds,
        vehicles: np.ndarray,
        cameras: Mapping[str, Camera],
        threads: int,
    ) -> None:
        count = check_count("num_envs on PyBullet", len(vehicles), high=_MAX_WORLDS)
        self._scene, self._bodies = task.scene, worlds.bodies
        self._vehicles, self._cameras = vehicles, cameras
        self._folder = tempfile.TemporaryDirectory(prefix="sim2real-textures-")
        layouts = (Layout(*(part[index] for part in worlds.layout)) for index in range(count))
        self._bullets = [BulletWorld(task, layout, self._texture_file) for layout in layouts]

    def _texture_file(self, index: int) -> str:
        path = Path(self._folder.name, f"{index}.png")
        if not path.exists():
            Image.fromarray(self._scene.textures[index]).save(path)
        return str(path)

    def _up_to_date(self, index: int) -> BulletWorld:
        """The task moves things between our calls, and a step may or may not be drawn."""
        self._bullets[index].follow_layout()
        return self._bullets[index]

    def load(self, which: np.ndarray) -> None:
        for index in which:
            self._bullets[index].load(self._bodies[index], self._vehicles[index]["model"]["flies"])

    def move(self, which: np.ndarray) -> None:
        for index in which:
            world, vehicle, body = (
                self._up_to_date(index),
                self._vehicles[index],
                self._bodies[index],
            )
            robot, motion = world.robot, vehicle["motion"]
            for substep in range(vehicle["due_substep"] - vehicle["substep"]):
                _pilot(self._vehicles, index, substep == 0)
                robot.push(vehicle["controller"]["command"], vehicle["model"], 1 / PHYSICS_HZ)
                world.client.stepSimulation()
                position, orientation = world.client.getBasePositionAndOrientation(robot.id)
                velocity, spin = world.client.getBaseVelocity(robot.id)
                body["position"], body["angles"] = (
                    position,
                    pybullet.getEulerFromQuaternion(orientation),
                )
                motion["pose"], motion["rates"] = (
                    (*position, body["angles"][2]),
                    (*velocity, spin[2]),
                )

    def draw(self, layer: str, which: np.ndarray) -> dict[str, np.ndarray]:
        pictures = {}
        for name, camera in self._cameras.items():
            space = layer_space(camera, layer, 256)
            pictures[name] = np.zeros((len(self._bullets), *space.shape), space.dtype)
            for index in which:
                pictures[name][index] = self._up_to_date(index).draw(
                    camera, self._bodies[index], layer
                )
        return pictures

    def close(self) -> None:
        while self._bullets:
            self._bullets.pop().client.disconnect()
        self._folder.cleanup()


@kernel
def _pilot(vehicles: np.ndarray, index: int, is_new: bool) -> None:
    pilot(vehicles[index], is_new)
