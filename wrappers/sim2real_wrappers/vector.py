"""The stages as wrappers of vector envs. Each takes the env, then its stage's arguments."""

from typing import Any

from gymnasium.vector import VectorEnv

from .clues import Clues
from .segmentation import Segmentation
from .stack import Stack
from .stage import Model, VectorStageWrapper
from .waypoints import Waypoints


class SegmentationObservation(VectorStageWrapper):
    __doc__ = Segmentation.__doc__

    def __init__(self, env: VectorEnv, model: Model | None = None, **options: Any) -> None:
        super().__init__(env, Segmentation(model, **options))


class WaypointObservation(VectorStageWrapper):
    __doc__ = Waypoints.__doc__

    def __init__(self, env: VectorEnv, model: Model | None = None, **options: Any) -> None:
        super().__init__(env, Waypoints(model, **options))


class FrameStack(VectorStageWrapper):
    __doc__ = Stack.__doc__

    def __init__(self, env: VectorEnv, frames: int = 2) -> None:
        super().__init__(env, Stack(frames))


class ClueReader(VectorStageWrapper):
    __doc__ = Clues.__doc__

    def __init__(self, env: VectorEnv, model: Any = None) -> None:
        super().__init__(env, Clues(model))
