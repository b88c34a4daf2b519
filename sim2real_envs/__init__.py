"""Camera tasks for sim-to-real learning. Importing the package registers them with Gymnasium."""

from .engine.camera_env import CameraEnv
from .engine.render.camera import Camera, Mount
from .engine.scene.layout import Layout, Mesh, Scene
from .engine.task import Task, Worlds
from .engine.vehicles.robot import Robot
from .errors import UsageError
from .registry import TASKS, register_task

__all__ = [
    "TASKS",
    "Camera",
    "CameraEnv",
    "Layout",
    "Mesh",
    "Mount",
    "Robot",
    "Scene",
    "Task",
    "UsageError",
    "Worlds",
    "register_task",
]
