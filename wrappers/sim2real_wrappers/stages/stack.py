"""The one frame stacker, for training, evaluation and robots."""

import numpy as np
from gymnasium import spaces

from sim2real_envs.engine.kernels.jit import kernel
from sim2real_envs.engine.kernels.recycling import Recycler
from sim2real_envs.errors import check_count

from .stage import AnyEnv, Stage, count_worlds, space_of

_MOST_CHANNELS = 4


class Stack(Stage):
    """The last `frames` observations along the last axis, oldest first.

    A new episode repeats its first observation. Masks of ids gain a channel axis.
    """

    def __init__(self, frames: int = 2) -> None:
        self.frames = check_count("frames", frames, high=64)

    def connect(self, env: AnyEnv) -> spaces.Box:
        space, count = space_of(env), count_worlds(env)
        self._frame_shape = (*space.shape, 1) if len(space.shape) == 2 else space.shape
        self._history = list(np.zeros((self.frames, count, *self._frame_shape), space.dtype))
        self._is_fresh, self._recycler = np.ones(count, bool), Recycler()
        low, high = (
            np.tile(bound.reshape(self._frame_shape), self.frames)
            for bound in (space.low, space.high)
        )
        return spaces.Box(low, high, dtype=space.dtype)

    def reset(self, mask: np.ndarray) -> None:
        self._is_fresh |= mask

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        self._history.append(self._history.pop(0))
        self._history[-1][:] = batch.reshape(-1, *self._frame_shape)
        return self.restart(batch, self._is_fresh)

    def restart(self, batch: np.ndarray, mask: np.ndarray) -> np.ndarray:
        for frame in self._history if mask.any() else ():
            frame[mask] = batch[mask].reshape(-1, *self._frame_shape)
        self._is_fresh = self._is_fresh & ~mask
        *shape, channels = self._history[0].shape
        if channels > _MOST_CHANNELS or self._history[0].dtype != np.uint8:
            return np.concatenate(self._history, axis=-1)
        stacked = self._recycler.empty((*shape, self.frames * channels), self._history[0].dtype)
        _interleave(
            tuple(frame.ravel() for frame in self._history), (0,) * channels, stacked.ravel()
        )
        return stacked


@kernel
def _interleave(
    frames: tuple[np.ndarray, ...], pixel: tuple[int, ...], stacked: np.ndarray
) -> None:
    """`np.concatenate` is slow on so short an axis. Tuples fix their lengths at compile time."""
    count, channels = len(frames), len(pixel)
    for index in range(len(frames[0]) // channels):
        for age in range(count):
            for channel in range(channels):
                at = (index * count + age) * channels + channel
                stacked[np.uint64(at)] = frames[age][np.uint64(index * channels + channel)]
