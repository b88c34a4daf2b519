"""Camera tasks for sim-to-real learning. Importing the package registers them with Gymnasium."""

from typing import Any

import gymnasium

from .engine.camera import Camera, Mount
from .engine.robot import Robot
from .errors import UsageError, check_choice

__all__ = ["TASKS", "Camera", "Mount", "Robot", "UsageError"]

TASKS = {
    "line": "Sim2Real/LineFollowing-v0",
    "campus": "Sim2Real/CampusDriving-v0",
    "detective": "Sim2Real/Detective-v0",
}
"""The env id of each task."""

# The core keeps time and checks the order of calls itself, so `gym.make` adds no wrapper.
for _name, _id in TASKS.items():
    _entry_point = f"sim2real_envs.{_name}.task:{_id.removeprefix('Sim2Real/').partition('-')[0]}"
    gymnasium.register(
        _id,
        entry_point=f"{_entry_point}Env",
        vector_entry_point=f"{_entry_point}VectorEnv",
        order_enforce=False,
        disable_env_checker=True,
    )

UNITY = "Sim2Real/UnityCampusDriving-v0"
gymnasium.register(
    UNITY,
    entry_point="sim2real_bridges:UnityBridge",
    vector_entry_point="sim2real_bridges:UnityVectorBridge",
    kwargs={"task": "campus"},
    order_enforce=False,
    disable_env_checker=True,
)


def task_type(name: str) -> Any:
    """The `Task` subclass, whose attributes name its classes and bound its waypoints."""
    entry_point = gymnasium.spec(TASKS[check_choice("task", name, TASKS)]).entry_point
    return gymnasium.envs.registration.load_env_creator(str(entry_point)).task_type  # type: ignore[union-attr]
