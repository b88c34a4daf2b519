"""What a task gives the core: a scene and rules, written once on arrays of N worlds."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from .robot import Robot
from .scene import XYZ, Layout, Scene, record

# The core sets the first row of fields, and a task's `judge` the second.
EPISODE = record(
    seeds=("u8", 1), stream=("u8", 1), steps="i8", truncated="?",
    reward="f8", progress_m="f8", waypoint=XYZ, terminated="?", success="?",
)  # fmt: skip


class Worlds(NamedTuple):
    """The state of N worlds, with one row of each array for each world."""

    layout: Layout
    bodies: np.ndarray
    episodes: np.ndarray


class Task(ABC):
    """Its methods take `which`, the indices of the worlds to work on.

    They draw random numbers from `episode.stream` alone, so that no world depends on its batch.
    """

    name: ClassVar[str]
    classes: ClassVar[Mapping[str, tuple[int, int, int]]]
    """The name and palette colour of each label, in order."""
    default_rate_hz: ClassVar[float]
    waypoint_reach_m: ClassVar[float]
    """No component of a waypoint is larger. It is also what a waypoint action of 1 means."""

    robot: Robot
    scene: Scene
    time_limit_s: float

    @abstractmethod
    def allocate(self, count: int) -> Layout:
        """Make room for `count` worlds. Called once."""

    @abstractmethod
    def reset(self, worlds: Worlds, which: np.ndarray, randomize: float) -> None:
        """Write a new layout, and the body's starting position and angles."""

    @abstractmethod
    def judge(self, worlds: Worlds, which: np.ndarray, step_s: float) -> None:
        """Score where the bodies now are. Also called after a reset, when `steps` is 0.

        The waypoint is in the body frame, levelled: it turns with yaw but does not tilt.
        """

    @abstractmethod
    def route(self, index: int = 0) -> np.ndarray:
        """The x and y along the way that one world's robot should take, in metres."""
