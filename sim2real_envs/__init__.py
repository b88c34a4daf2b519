"""Camera tasks for sim-to-real learning. Importing the package registers them with Gymnasium."""

import gymnasium

from .engine.camera import Camera, Mount
from .engine.robot import Robot
from .errors import UsageError

__all__ = ["TASKS", "Camera", "Mount", "Robot", "UsageError"]

TASKS = {"line": "Sim2Real/LineFollowing-v0"}
"""The env id of each task."""

# The core keeps time and checks the order of calls itself, so `gym.make` adds no wrapper.
gymnasium.register(
    TASKS["line"],
    entry_point="sim2real_envs.line.task:LineFollowingEnv",
    vector_entry_point="sim2real_envs.line.task:LineFollowingVectorEnv",
    order_enforce=False,
    disable_env_checker=True,
)
