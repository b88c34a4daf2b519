"""What moves the robots and draws their pictures. The task and the controller stay the same."""

from collections.abc import Mapping

import numpy as np

from .kernels.jit import kernel
from .render.camera import Camera
from .render.renderer import Renderer
from .task import Task, Worlds
from .vehicles.terrain import Terrain, ride
from .vehicles.vehicle import drive


class Backend:
    """The engine's own dynamics and renderer. Other back ends override every method."""

    def __init__(
        self,
        task: Task,
        worlds: Worlds,
        vehicles: np.ndarray,
        cameras: Mapping[str, Camera],
        threads: int,
    ) -> None:
        self._worlds, self._vehicles, self._terrain = worlds, vehicles, task.terrain
        self._renderers = {
            name: Renderer(task.scene, camera, threads) for name, camera in cameras.items()
        }

    def load(self, which: np.ndarray) -> None:
        """Take in the layouts and starting poses that a reset has written."""

    def move(self, which: np.ndarray) -> None:
        """Run each vehicle up to its `due_substep`, and write its motion and its body's pose."""
        if self._terrain is None:
            _move(self._vehicles, self._worlds.bodies, which)
        else:
            _move_on(self._terrain, self._vehicles, self._worlds.bodies, which)

    def draw(self, layer: str, which: np.ndarray) -> dict[str, np.ndarray]:
        """Each camera's pictures, as `Renderer.draw` gives them."""
        layout, bodies, _ = self._worlds
        return {name: r.draw(layout, bodies, layer, which) for name, r in self._renderers.items()}

    def close(self) -> None:
        pass


@kernel
def _move(vehicles: np.ndarray, bodies: np.ndarray, which: np.ndarray) -> None:
    for world in which:
        drive(vehicles[world], bodies[world])


@kernel
def _move_on(terrain: Terrain, vehicles: np.ndarray, bodies: np.ndarray, which: np.ndarray) -> None:
    for world in which:
        ride(terrain, vehicles[world], bodies[world])
