"""The NTHU paper's three actions: left, straight and right."""

import numpy as np

from sim2real_envs.engine.camera_env import camera_env
from sim2real_envs.errors import UsageError, check_range

from .stages.stage import AnyEnv


def steering_actions(env: AnyEnv, speed: float, turn: float) -> np.ndarray:
    """Discrete actions for a ground robot: 0 turns left, 1 goes straight and 2 turns right.

    Args:
        speed, turn: shares of the robot's top speed and yaw rate.
    """
    if camera_env(env).action_scale.shape != (2,):
        raise UsageError("left, straight and right are for a ground robot under velocity control")
    speed, turn = check_range("speed", speed, 0, 1), check_range("turn", turn, 0, 1)
    return np.array([(speed, turn), (speed, 0), (speed, -turn)], np.float32)


def chosen(actions: np.ndarray, choices: object) -> np.ndarray:
    """The continuous action for each discrete choice."""
    indices = np.asarray(choices)
    if indices.dtype.kind not in "iu" or ((indices < 0) | (indices >= len(actions))).any():
        raise UsageError(f"the action must be 0 (left), 1 (straight) or 2 (right), got {choices!r}")
    return actions[indices]
