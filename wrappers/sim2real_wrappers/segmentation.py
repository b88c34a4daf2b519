"""Pictures become class masks."""

from collections.abc import Sequence

import cv2
import numpy as np
from gymnasium import spaces

from sim2real_envs.engine.camera import check_size
from sim2real_envs.errors import UsageError, check_choice

from .stage import AnyEnv, Model, Stage, observe_truth, space_of

ENCODINGS = ("palette", "grey", "ids")


class Segmentation(Stage):
    """Class masks, from the simulator's truth or from a model.

    Args:
        model: maps N RGB `uint8` pictures to N × height × width class ids. None takes the truth.
        encoding: `palette` gives each class's colour. `grey` gives one channel, with the classes
            spread evenly from 0 to 255. `ids` gives height × width class ids.
        size: shrink to this height and width. Colours and greys are averaged, which keeps thin
            things visible. Ids are picked, because an average would invent a class.
        palette: an RGB colour for each class. The default is the task's.
    """

    def __init__(
        self,
        model: Model | None = None,
        encoding: str = "palette",
        size: tuple[int, int] | None = None,
        palette: Sequence[Sequence[int]] | None = None,
    ) -> None:
        self.model, self.encoding = model, check_choice("encoding", encoding, ENCODINGS)
        self.size, self.palette = size and check_size(size, 1), palette
        self.latest_ids = np.zeros((0, 0, 0), np.uint8)

    def connect(self, env: AnyEnv) -> spaces.Box:
        if self.model is None:
            observe_truth(env, "labels")
        elif space_of(env).shape[2:] != (3,):
            raise UsageError(f"a segmentation model needs RGB pictures, got {space_of(env)}")
        if self.palette is None:
            if not hasattr(env.unwrapped, "task"):
                raise UsageError("this env does not name its classes: pass palette=")
            self.palette = list(env.unwrapped.task.classes.values())
        self._classes = len(self.palette)
        greys = np.linspace(0, 255, self._classes).round()[:, None]
        colours = np.array(self.palette if self.encoding == "palette" else greys, np.uint8)
        self._table = np.zeros((256, 1, colours.shape[1]), np.uint8)
        self._table[: self._classes, 0] = colours
        size = self.size or space_of(env).shape[:2]
        self._shape = size if self.encoding == "ids" else (*size, colours.shape[1])
        return spaces.Box(
            0, self._classes - 1 if self.encoding == "ids" else 255, self._shape, np.uint8
        )

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        self.latest_ids = batch if self.model is None else self._checked(self.model(batch), batch)
        return self.encode(self.latest_ids)

    def encode(self, ids: np.ndarray) -> np.ndarray:
        masks = np.empty((len(ids), *self._shape), np.uint8)
        for source, mask in zip(ids, masks, strict=True):
            if self.encoding == "ids":
                cv2.resize(source, self._shape[::-1], mask, interpolation=cv2.INTER_NEAREST_EXACT)
            elif self.size is None:
                self._paint(source, mask)
            else:
                cv2.resize(self._paint(source), self.size[::-1], mask, interpolation=cv2.INTER_AREA)
        return masks

    def _paint(self, ids: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        source = cv2.cvtColor(ids, cv2.COLOR_GRAY2RGB) if self.encoding == "palette" else ids
        return cv2.LUT(source, self._table, out)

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
