"""The stages as wrappers of vector envs. Each takes the env, then its stage's arguments."""

from typing import Any

from gymnasium.spaces import Discrete
from gymnasium.vector import VectorActionWrapper, VectorEnv
from gymnasium.vector.utils import batch_space

from .stages.clues import Clues
from .stages.mask_noise import Noise
from .stages.segmentation import Segmentation
from .stages.stack import Stack
from .stages.stage import Model, VectorStageWrapper
from .stages.waypoints import Waypoints
from .steering import chosen, steering_actions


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


class MaskNoise(VectorStageWrapper):
    __doc__ = Noise.__doc__

    def __init__(self, env: VectorEnv, strength: float = 1.0) -> None:
        super().__init__(env, Noise(strength))


class DiscreteSteering(VectorActionWrapper):
    __doc__ = steering_actions.__doc__

    def __init__(self, env: VectorEnv, speed: float = 0.8, turn: float = 0.8) -> None:
        super().__init__(env)
        self._actions = steering_actions(env, speed, turn)
        self.single_action_space = Discrete(len(self._actions))
        self.action_space = batch_space(self.single_action_space, env.num_envs)

    def actions(self, actions: Any) -> Any:
        return chosen(self._actions, actions)
