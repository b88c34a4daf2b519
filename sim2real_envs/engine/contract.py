"""Holds a user's task to what the core relies on. The renderer trusts every index that it gets."""

import inspect
from typing import Any

import numpy as np

from ..errors import UsageError, check_range
from .scene.layout import NO_TEXTURE, Layout, Scene
from .task import Task, Worlds

_ATTRIBUTES = "name", "classes", "default_robot", "default_rate_hz", "waypoint_reach_m"


def check_class(task: type[Task]) -> None:
    """Refuse a task that lacks a member, or whose methods take other arguments."""
    lacking = [name for name in _ATTRIBUTES if not hasattr(task, name)]
    if lacking := lacking + sorted(task.__abstractmethods__):
        raise UsageError(f"the task {task.__name__} lacks {', '.join(lacking)}")
    check_name(task.name)
    for method in Task.__abstractmethods__ | {"info"}:
        wanted = list(inspect.signature(getattr(Task, method)).parameters)
        try:
            inspect.signature(getattr(task, method)).bind(*wanted)
        except TypeError as error:
            raise UsageError(f"{task.__name__}.{method} must take {', '.join(wanted)}") from error


def check_name(name: Any) -> None:
    """Refuse a task's name that is not a plain word."""
    if not (isinstance(name, str) and name.replace("-", "_").isidentifier()):
        raise UsageError(f"{name!r} is not a task's name: use letters, digits, - and _")


def check_built(task: Task) -> None:
    """Refuse a task whose `__init__` left something unset."""
    if not isinstance(getattr(task, "scene", None), Scene) or not hasattr(task, "robot"):
        raise UsageError("a task's __init__ must call super().__init__, and set scene to a Scene")
    check_time_limit(getattr(task, "time_limit_s", None))


def check_time_limit(seconds: Any) -> float:
    """An episode's length in seconds, as a float."""
    return check_range("the task's time_limit_s", seconds, 0.01, 1e9)


def check_layout(task: Task, worlds: Worlds) -> None:
    """Refuse a layout with an index that is out of range."""
    layout, count, scene = worlds.layout, len(worlds.bodies), task.scene
    if not isinstance(layout, Layout) or any(len(part) != count for part in layout):
        raise UsageError("allocate(count) must return Layout.empty(count, ...)")
    _, materials, instances, tubes = layout

    def check(name: str, values: np.ndarray, low: int, end: int) -> None:
        if values.size and not low <= values.min() <= values.max() < end:
            raise UsageError(f"in the task's layout, each {name} must be from {low} to {end - 1}")

    check("label", materials["label"], 0, len(task.classes))
    check("texture", materials["texture"], NO_TEXTURE, len(scene.textures))
    check("tube's material", tubes["material"], 0, materials.shape[1])
    check("instance's mesh", instances["mesh"], 0, len(scene.meshes))
    used = scene.material_ranges[instances["mesh"]] + instances["first_material"][..., None]
    check("face's material", used, 0, materials.shape[1])


def check_info(task: Task, worlds: Worlds) -> None:
    """Refuse an `info` that has no row for each world, or lacks the task's figures."""
    info = task.info(worlds)
    if not isinstance(info, dict) or not all(
        isinstance(values, np.ndarray) and values.shape[:1] == worlds.bodies.shape
        for values in info.values()
    ):
        raise UsageError("a task's info must return a dict of arrays, with a row for each world")
    if isinstance(task.figures, str) or not set(task.figures) <= info.keys():
        raise UsageError(f"figures must be a tuple of keys of info, got {task.figures!r}")
