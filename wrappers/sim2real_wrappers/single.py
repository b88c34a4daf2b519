"""The stages as Gymnasium wrappers. Each takes the env, then its stage's arguments."""

from typing import Any

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs

from .clues import Clues
from .segmentation import Segmentation
from .stack import Stack
from .stage import Model, StageWrapper
from .waypoints import Waypoints


class SegmentationObservation(StageWrapper, RecordConstructorArgs):
    __doc__ = Segmentation.__doc__

    def __init__(self, env: gym.Env, model: Model | None = None, **options: Any) -> None:
        RecordConstructorArgs.__init__(self, model=model, _disable_deepcopy=True, **options)
        super().__init__(env, Segmentation(model, **options))


class WaypointObservation(StageWrapper, RecordConstructorArgs):
    __doc__ = Waypoints.__doc__

    def __init__(self, env: gym.Env, model: Model | None = None, **options: Any) -> None:
        RecordConstructorArgs.__init__(self, model=model, _disable_deepcopy=True, **options)
        super().__init__(env, Waypoints(model, **options))


class FrameStack(StageWrapper, RecordConstructorArgs):
    __doc__ = Stack.__doc__

    def __init__(self, env: gym.Env, frames: int = 2) -> None:
        RecordConstructorArgs.__init__(self, frames=frames)
        super().__init__(env, Stack(frames))


class ClueReader(StageWrapper, RecordConstructorArgs):
    __doc__ = Clues.__doc__

    def __init__(self, env: gym.Env, model: Any = None) -> None:
        RecordConstructorArgs.__init__(self, model=model, _disable_deepcopy=True)
        super().__init__(env, Clues(model))
