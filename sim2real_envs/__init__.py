"""Camera tasks for sim-to-real learning. Importing the package registers them with Gymnasium."""

from .engine.camera import Camera, Mount
from .engine.robot import Robot
from .engine.scene import Layout, Mesh, Scene
from .engine.task import Task, Worlds
from .errors import UsageError
from .registry import TASKS, register_task

__all__ = [
    "TASKS",
    "Camera",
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
