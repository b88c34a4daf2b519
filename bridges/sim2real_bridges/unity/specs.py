"""What a scene reports, under the names that `mlagents_envs` uses, so that either can serve."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from sim2real_envs.errors import Sim2RealError

CHANNELS_FIRST, CHANNELS_LAST = (1, 2, 2), (2, 2, 1)
"""A picture's dimension properties from package 3.0 on, and before."""


class UnityError(Sim2RealError, RuntimeError):
    """A Unity scene cannot be reached, has stopped, or sends what cannot be used."""


class ObservationSpec(NamedTuple):
    """One sensor of an agent."""

    name: str
    shape: tuple[int, ...]
    dimension_property: tuple[int, ...]


class ActionSpec(NamedTuple):
    """How many continuous actions an agent takes, and how many choices each discrete one has."""

    continuous_size: int
    discrete_branches: tuple[int, ...]


class BehaviorSpec(NamedTuple):
    """What all agents of one behavior sense and do."""

    observation_specs: list[ObservationSpec]
    action_spec: ActionSpec


class ActionTuple(NamedTuple):
    """Actions, with a row for each agent."""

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


@runtime_checkable
class Scene(Protocol):
    """A running scene: our `Connection`, or a user's own `mlagents_envs.UnityEnvironment`."""

    @property
    def behavior_specs(self) -> Mapping[str, BehaviorSpec]:
        """Of each behavior whose agents have asked for a decision so far."""

    def reset(self) -> None:
        """Restart every agent."""

    def get_steps(self, behavior_name: str) -> tuple[Steps, Steps]:
        """Of the agents that await an action, and of those whose episode has ended."""

    def set_actions(self, behavior_name: str, action: ActionTuple) -> None:
        """A row for each agent that awaits one, in the order of `get_steps`."""

    def step(self) -> None:
        """Play until some agent needs a decision, or ends."""

    def close(self) -> None:
        """End the scene."""


def is_channels_first(spec: ObservationSpec) -> bool:
    """Whether a sensor's pictures come as channels × height × width."""
    return tuple(map(int, spec.dimension_property)) == CHANNELS_FIRST
