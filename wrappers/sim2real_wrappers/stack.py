"""The one frame stacker, for training, evaluation and robots."""

import numpy as np
from gymnasium import spaces

from sim2real_envs.errors import check_count

from .stage import AnyEnv, Stage, space_of


class Stack(Stage):
    """The last `frames` observations along the last axis, oldest first.

    A new episode repeats its first observation. Masks of ids gain a channel axis.
    """

    def __init__(self, frames: int = 2) -> None:
        self.frames = check_count("frames", frames, high=64)

    def connect(self, env: AnyEnv) -> spaces.Box:
        space, count = space_of(env), getattr(env, "num_envs", 1)
        self._frame_shape = (*space.shape, 1) if len(space.shape) == 2 else space.shape
        self._history = np.zeros((self.frames, count, *self._frame_shape), space.dtype)
        self._is_fresh = np.ones(count, bool)
        low, high = (
            np.tile(bound.reshape(self._frame_shape), self.frames)
            for bound in (space.low, space.high)
        )
        return spaces.Box(low, high, dtype=space.dtype)

    def reset(self, mask: np.ndarray) -> None:
        self._is_fresh |= mask

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        self._history[:-1] = self._history[1:]
        self._history[-1] = batch.reshape(-1, *self._frame_shape)
        return self.restart(batch, self._is_fresh)

    def restart(self, batch: np.ndarray, mask: np.ndarray) -> np.ndarray:
        self._history[:, mask] = batch[mask].reshape(-1, *self._frame_shape)
        self._is_fresh = self._is_fresh & ~mask
        return np.concatenate(list(self._history), axis=-1)
