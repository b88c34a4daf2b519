"""A behavior's actions as a Gymnasium space, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from sim2real_envs.engine.env import checked_actions
from sim2real_envs.errors import UsageError

from .specs import ActionTuple


def action_space(axes: int, branches: tuple[int, ...]) -> spaces.Space:
    """A `Box`, `Discrete` or `MultiDiscrete`, or for hybrid actions a `Dict` of two."""
    continuous = spaces.Box(-1, 1, (axes,), np.float32)
    if not branches:
        return continuous
    discrete = (
        spaces.MultiDiscrete([*branches]) if len(branches) > 1 else spaces.Discrete(branches[0])
    )
    return spaces.Dict(continuous=continuous, discrete=discrete) if axes else discrete


def action_tuple(actions: Any, count: int, axes: int, branches: tuple[int, ...]) -> ActionTuple:
    """Check the actions of `count` agents, and lay them out as a scene takes them."""
    parts: Any = {"continuous": np.zeros((count, 0)), "discrete": np.zeros((count, 0))}
    if not (axes and branches):
        parts["discrete" if branches else "continuous"] = actions
    elif isinstance(actions, Mapping) and actions.keys() == parts.keys():
        parts = actions
    else:
        raise UsageError("a hybrid action is a dict with the keys continuous and discrete")
    shape = (count,) if len(branches) == 1 else (count, len(branches))
    choices = checked_actions(parts["discrete"], shape).reshape(count, len(branches))
    if ((choices % 1 != 0) | (choices < 0) | (choices >= branches)).any():
        raise UsageError(
            f"discrete actions are whole numbers below {branches}, got {choices.tolist()}"
        )
    continuous = checked_actions(parts["continuous"], (count, axes)).clip(-1, 1)
    return ActionTuple(continuous.astype(np.float32), choices.astype(np.int32))
