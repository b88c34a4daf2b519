"""Pictures become class masks."""

from collections.abc import Sequence

import cv2
import numpy as np
from gymnasium import spaces

from sim2real_envs import CameraEnv
from sim2real_envs.engine.kernels import simd
from sim2real_envs.engine.kernels.jit import kernel
from sim2real_envs.engine.render.camera import check_size
from sim2real_envs.errors import UsageError, check_choice, check_count

from .stage import AnyEnv, Model, Stage, observe_truth, space_of

_CHANNELS = {"palette": (3,), "grey": (1,), "ids": ()}


class Segmentation(Stage):
    """Class masks, from the simulator's truth or from a model.

    Args:
        model: maps N RGB `uint8` pictures to N × height × width class ids. None takes the truth.
        encoding: `palette` gives each class's colour. `grey` gives one channel, with the classes
            spread evenly from 0 to 255. `ids` gives height × width class ids.
        size: shrink to this height and width. Colours and greys are averaged, which keeps thin
            things visible. Ids are picked, because an average would invent a class.
        palette: an RGB colour for each class. The default is the task's.
        greys: a level for each class, in place of the even spread. Classes may share one.
    """

    true_layer = "labels"

    def __init__(
        self,
        model: Model | None = None,
        encoding: str = "palette",
        size: tuple[int, int] | None = None,
        palette: Sequence[Sequence[int]] | None = None,
        greys: Sequence[int] | None = None,
    ) -> None:
        self.model, self.encoding = model, check_choice("encoding", encoding, _CHANNELS)
        self.size, self.palette = size and check_size(size, 1), palette
        self.greys, self.latest_ids = greys, np.zeros((0, 0, 0), np.uint8)
        self.spoil: Model = np.asarray

    def connect(self, env: AnyEnv) -> spaces.Box:
        if self.model is None:
            observe_truth(env, self.true_layer)
        elif space_of(env).shape[2:] != (3,):
            raise UsageError(f"a segmentation model needs RGB pictures, got {space_of(env)}")
        if self.palette is None:
            if not isinstance(base := env.unwrapped, CameraEnv):
                raise UsageError("this env does not name its classes: pass palette=")
            self.palette = list(base.task_type.classes.values())
        self._classes = len(self.palette)
        self._greys = np.zeros(256, np.uint8)
        greys = np.linspace(0, 255, self._classes).round() if self.greys is None else self.greys
        if np.shape(greys) != (self._classes,):
            raise UsageError(f"greys needs a level for each of {self._classes} classes")
        self._greys[: self._classes] = [check_count("a grey", grey, 0, 255) for grey in greys]
        self._colours = (np.array(self.palette, np.uint8) @ (1, 1 << 8, 1 << 16)).astype(np.uint32)
        size = self.size or space_of(env).shape[:2]
        self._shape = (*size, *_CHANNELS[self.encoding])
        return spaces.Box(
            0, self._classes - 1 if self.encoding == "ids" else 255, self._shape, np.uint8
        )

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        ids = batch if self.model is None else self._checked(self.model(batch), batch)
        self.latest_ids = self.spoil(ids)
        return self._encode(self.latest_ids)

    def _encode(self, ids: np.ndarray) -> np.ndarray:
        masks = ids
        if self.encoding == "grey":
            masks = cv2.LUT(ids.reshape(-1, ids.shape[2]), self._greys).reshape(ids.shape)
        elif self.encoding == "palette":
            masks = np.empty((*ids.shape, 3), np.uint8)
            _paint(ids.ravel(), self._colours, masks.ravel())
        if self.size is not None:
            shrinking = cv2.INTER_NEAREST_EXACT if self.encoding == "ids" else cv2.INTER_AREA
            # Rows of different masks do not mix if they divide evenly, so one call then does all.
            pieces = 1 if ids.shape[1] % self.size[0] == 0 and self.encoding != "ids" else len(ids)
            size = self.size[1], self.size[0] * len(ids) // pieces
            tall = masks.reshape(pieces, -1, *masks.shape[2:])
            masks = np.stack([cv2.resize(each, size, interpolation=shrinking) for each in tall])
        return masks.reshape(len(ids), *self._shape)

    def _checked(self, output: np.ndarray, pictures: np.ndarray) -> np.ndarray:
        ids = np.asarray(output)
        if ids.shape != pictures.shape[:3] or ids.dtype.kind not in "biu":
            raise UsageError(
                f"the model must give whole class ids of shape {pictures.shape[:3]}, "
                f"got {ids.dtype} of shape {ids.shape}"
            )
        if ids.min() < 0 or ids.max() >= self._classes:
            raise UsageError(
                f"the model gave class ids {ids.min()} to {ids.max()}, "
                f"but this task has 0 to {self._classes - 1}"
            )
        return ids.astype(np.uint8, order="C", copy=False)


@kernel
def _paint(ids: np.ndarray, colours: np.ndarray, rgb: np.ndarray) -> None:
    """With few classes, choosing among them 16 pixels at a time beats a lookup table."""
    whole = len(ids) - len(ids) % simd.WIDTH
    for start in range(0, whole, simd.WIDTH):
        some_ids = simd.load(ids, start)
        pixels = (some_ids & 0) | colours[0]
        for index in range(1, len(colours)):
            pixels = simd.where(some_ids < index, pixels, colours[index])
        simd.store_low_three_bytes(rgb, 3 * start, pixels)
    for index in range(3 * whole, len(rgb)):
        rgb[index] = colours[ids[index // 3]] >> 8 * (index % 3)
