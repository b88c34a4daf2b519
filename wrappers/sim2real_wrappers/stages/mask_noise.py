"""Gives true masks the faults of a real segmenter's."""

from typing import Any

import numpy as np

from sim2real_envs.engine.camera_env import camera_env
from sim2real_envs.engine.kernels.jit import compiled, kernel
from sim2real_envs.engine.kernels.rng import jitter, next_bits, pick, uniform
from sim2real_envs.errors import UsageError, check_range

from .segmentation import Segmentation
from .stage import AnyEnv, Stage, find_stage

_ABSENT = 255


class Noise(Stage):
    """Ragged edges, blobs, missed people, sidewalk taken for road, and flicker.

    Put it anywhere outside `SegmentationObservation`, whose class ids it spoils before they are
    encoded. The faults follow the env's seed. A bundle does not keep it.

    Args:
        strength: how large and frequent the faults are, from 0 to 4. Recipes train at 1.
    """

    passes_through, is_stored = True, False

    def __init__(self, strength: float = 1.0) -> None:
        self.strength = check_range("the mask noise's strength", strength, 0, 4)

    def connect(self, env: AnyEnv) -> None:
        if (masks := find_stage(env, Segmentation)) is None:
            raise UsageError(
                "mask noise needs a simulator's masks: add SegmentationObservation first"
            )
        self._base = camera_env(env)
        names = list(self._base.task_type.classes)
        named = (names.index(n) if n in names else _ABSENT for n in ("person", "sidewalk", "road"))
        self._classes = len(names), *named
        masks.spoil = self._spoil

    def __call__(self, batch: Any) -> Any:
        return batch

    def _spoil(self, ids: np.ndarray) -> np.ndarray:
        spoilt = np.empty_like(ids)
        _spoil(ids, spoilt, self._base.noise_streams(), self._classes, self.strength)
        return spoilt


@kernel
def _spoil(
    masks: np.ndarray, spoilt: np.ndarray, streams: np.ndarray, classes: Any, strength: float
) -> None:
    count, person, sidewalk, road = classes
    for world in range(len(masks)):
        mask, lasting, passing = spoilt[world], streams[world, :1], streams[world, 1:]
        _roughen(masks[world], mask, passing, strength)
        miss_chance, confusion_chance = uniform(lasting, 0.0, 0.3), uniform(lasting, -0.3, 1.0)
        if uniform(passing, 0.0, 1.0) < miss_chance * strength:
            _erase(mask, person)
        x, y = uniform(lasting, 0.0, 1.0) + jitter(passing, 0.1), uniform(lasting, 0.5, 0.8)
        if uniform(passing, 0.0, 1.0) < confusion_chance * strength and sidewalk != _ABSENT:
            _blot(mask, x, y, uniform(passing, 0.1, 0.3), 0.2, sidewalk, road)
        for _ in range(pick(passing, 5 * strength)):
            x, y = uniform(passing, 0.0, 1.0), uniform(passing, 0.0, 1.0)
            wide, tall = uniform(passing, 0.01, 0.06), uniform(passing, 0.01, 0.06)
            _blot(mask, x, y, wide, tall, _ABSENT, pick(passing, count))
        if uniform(passing, 0.0, 1.0) < 0.04 * strength:
            _blot(mask, 0.5, 0.5, 1.0, 1.0, pick(passing, count), pick(passing, count))


@compiled
def _roughen(source: np.ndarray, mask: np.ndarray, stream: np.ndarray, strength: float) -> None:
    """Each small block is copied from a little way off."""
    height, width = mask.shape
    block = max(4, width // 16)
    reach_y, reach_x = strength * height / 48 / 128, strength * width / 64 / 128
    for top in range(0, height, block):
        for left in range(0, width, block):
            bits, right = np.int64(next_bits(stream) >> np.uint64(8)), min(left + block, width)
            dy, dx = (
                round(((bits & 255) - 128) * reach_y),
                round(((bits >> 8 & 255) - 128) * reach_x),
            )
            dx = min(max(dx, -left), width - right)
            for row in range(top, min(top + block, height)):
                shifted = np.uint64(min(max(row + dy, 0), height - 1))
                for column in range(left, right):
                    mask[np.uint64(row), np.uint64(column)] = source[
                        shifted, np.uint64(column + dx)
                    ]


@compiled
def _erase(mask: np.ndarray, missed: int) -> None:
    """What is to its left takes its place."""
    for row in range(mask.shape[0]):
        for column in range(1, mask.shape[1]):
            if mask[row, column] == missed:
                mask[row, column] = mask[row, column - 1]


@compiled
def _blot(
    mask: np.ndarray, x: float, y: float, wide: float, tall: float, old: int, new: int
) -> None:
    """Within an ellipse, given in shares of the picture, change one class, or all if `_ABSENT`."""
    height, width = mask.shape
    for row in range(max(0, round((y - tall) * height)), min(height, round((y + tall) * height))):
        half = wide * max(0.0, 1 - (((row + 0.5) / height - y) / tall) ** 2) ** 0.5
        for column in range(
            max(0, round((x - half) * width)), min(width, round((x + half) * width))
        ):
            if old == _ABSENT or mask[row, column] == old:
                mask[row, column] = new
