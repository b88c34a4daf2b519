"""What stages, policies and evaluation may ask of an env, whatever is behind it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import gymnasium as gym
import numpy as np

from ..errors import UsageError
from .render.camera import Camera
from .simulator import Simulator
from .task import Task
from .vehicles.robot import Robot

AnyEnv: TypeAlias = gym.Env[Any, Any] | gym.vector.VectorEnv[Any, Any, Any]
"""A Gymnasium env or vector env, with or without wrappers."""


class PolicyNeeds(NamedTuple):
    """What a trained policy tells an env before it acts there."""

    task: str
    camera: Camera
    keywords: Mapping[str, Any]
    """The task's, in training."""
    command: str
    """The one that trained it."""


class CameraEnv(ABC):
    """What `env.unwrapped` offers in our simulators, in Unity and on a robot.

    An env implements this beside `gymnasium.Env` or `VectorEnv`. Actions are from -1 to 1, and
    frames and signs follow REP 103.
    """

    task_type: type[Task]
    """The task that it plays, whose attributes name the classes and bound the waypoints."""
    simulator: Simulator | None = None
    """The truth about every world, which only our own simulators have."""
    true_layers: tuple[str, ...] = ()
    """What `observe` can put in place of colour: any of `labels`, `depth` and `waypoint`."""
    has_colour = True
    """False where the only camera shows labels."""
    score_tracker: object | None = None
    """Where answers are submitted, if the task keeps a score."""

    @property
    @abstractmethod
    def robot(self) -> Robot:
        """The robot as its profile describes it."""

    @property
    @abstractmethod
    def camera(self) -> Camera:
        """The camera whose pictures are the observation, or the first of several."""

    @property
    @abstractmethod
    def control(self) -> str:
        """Whether an action is a `velocity` or a `waypoint`."""

    @property
    @abstractmethod
    def rate_hz(self) -> float:
        """How many steps make a second."""

    @property
    @abstractmethod
    def action_scale(self) -> np.ndarray:
        """The SI value of an action of 1 on each axis."""

    @property
    def layer(self) -> str:
        """What the observation is: `colour`, or one of `true_layers`."""
        return "colour"

    @property
    def training_hint(self) -> str:
        """What to tell a user whose policy does not fit."""
        return "Train one for it"

    @abstractmethod
    def configure(
        self, control: str, rate_hz: float, action_scale: Sequence[float] | None = None
    ) -> None:
        """Change what actions mean, or refuse. The next call must be `reset`."""

    def observe(self, layer: str) -> None:
        """Make one of `true_layers` the observation."""
        raise UsageError(f"{type(self).__name__} has no true {layer}: pass a model")

    def draw(self, layer: str = "colour") -> Any:
        """A layer of the present view, shaped like an observation."""
        raise UsageError(f"{type(self).__name__} gives pictures only as its observations")

    def noise_streams(self) -> np.ndarray:
        """Two random states for each world: one that lasts an episode, and one for this frame."""
        raise UsageError("mask noise is for simulated masks, and not for a robot's")

    def seed_next_episode(self, world: int, seed: int) -> None:  # noqa: B027
        """Choose the episode that one world of a batch restarts with, where that is possible."""

    def adopt(self, needs: PolicyNeeds) -> None:  # noqa: B027
        """Take on a policy's task and camera, where those were not fixed when the env was made."""

    def follow(self, wrapped: AnyEnv | None) -> None:  # noqa: B027
        """Learn the stages through which a policy sees this env. With None, a person drives."""


def camera_env(env: AnyEnv) -> CameraEnv:
    """The env beneath any wrappers."""
    if not isinstance(base := env.unwrapped, CameraEnv):
        raise UsageError(
            f"{type(base).__name__} is not an env of this package: use gym.make or gym.make_vec"
        )
    return base


def simulator_of(env: AnyEnv, user: str) -> Simulator:
    """The simulator beneath an env. `user` names what needs it, for the error."""
    if (simulator := camera_env(env).simulator) is None:
        raise UsageError(f"{user} needs a simulator's truth, which this env does not have")
    return simulator
