"""The stages as Gymnasium wrappers. Each takes the env, then its stage's arguments."""

from typing import Any

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs

from .stages.clues import Clues
from .stages.mask_noise import Noise
from .stages.segmentation import Segmentation
from .stages.stack import Stack
from .stages.stage import Model, StageWrapper
from .stages.waypoints import Waypoints
from .steering import chosen, steering_actions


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


class MaskNoise(StageWrapper, RecordConstructorArgs):
    __doc__ = Noise.__doc__

    def __init__(self, env: gym.Env, strength: float = 1.0) -> None:
        RecordConstructorArgs.__init__(self, strength=strength)
        super().__init__(env, Noise(strength))


class DiscreteSteering(gym.ActionWrapper, RecordConstructorArgs):
    __doc__ = steering_actions.__doc__

    def __init__(self, env: gym.Env, speed: float = 0.8, turn: float = 0.8) -> None:
        RecordConstructorArgs.__init__(self, speed=speed, turn=turn)
        super().__init__(env)
        self._actions = steering_actions(env, speed, turn)
        self.action_space = gym.spaces.Discrete(len(self._actions))

    def action(self, action: Any) -> Any:
        return chosen(self._actions, action)
