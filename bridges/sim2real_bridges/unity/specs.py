"""What a scene reports, under the names that `mlagents_envs` uses, so that either can serve."""

from typing import Any, NamedTuple

import numpy as np

from sim2real_envs.errors import UsageError

CHANNELS_FIRST, CHANNELS_LAST = (1, 2, 2), (2, 2, 1)
"""A picture's dimension properties from package 3.0 on, and before."""


class UnityError(UsageError):
    """The scene cannot be reached, has stopped, or sends what cannot be used."""


class ObservationSpec(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dimension_property: tuple[int, ...]


class ActionSpec(NamedTuple):
    continuous_size: int
    discrete_branches: tuple[int, ...]


class BehaviorSpec(NamedTuple):
    observation_specs: list[ObservationSpec]
    action_spec: ActionSpec


class ActionTuple(NamedTuple):
    continuous: np.ndarray
    discrete: np.ndarray


class Steps(NamedTuple):
    """A row for each agent. Pictures that came as PNG stay `uint8`, where Unity's code divides."""

    obs: list[np.ndarray]
    reward: np.ndarray
    agent_id: np.ndarray
    interrupted: np.ndarray
    action_mask: list[np.ndarray] | None
    """By branch. True is forbidden."""
    group_reward: np.ndarray | float = 0.0


def is_channels_first(spec: Any) -> bool:
    return tuple(map(int, spec.dimension_property)) == CHANNELS_FIRST
