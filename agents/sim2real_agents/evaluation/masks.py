"""Segments users' pictures, and scores masks against labels."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_envs.campus.scenery.surfaces import CLASSES, TERRAIN, VEGETATION
from sim2real_envs.errors import UsageError
from sim2real_envs.files import pictures_by_name, read_picture
from sim2real_envs.registry import task_type
from sim2real_wrappers.stages.stage import Model

from ..policies.onnx_model import Segmenter
from .mask_folder import mask_folder

NamedPictures = Iterable[tuple[str, np.ndarray]]
IGNORED = 255
"""The label of a pixel that is in no class."""


def iou(predicted: np.ndarray, true: np.ndarray) -> float:
    """Of two boolean masks. Two empty ones agree fully."""
    union = np.count_nonzero(predicted | true)
    return np.count_nonzero(predicted & true) / union if union else 1.0


def read_line_label(path: Path) -> np.ndarray:
    """True on the line, from a picture of 0 and 1, or of black and any one colour."""
    levels = read_picture(path, None)
    if levels.ndim == 3:
        levels = read_picture(path).max(axis=2)
    return levels > levels.max() / 2


def read_street_label(path: Path, picture: np.ndarray) -> np.ndarray:
    """The campus's class ids from a label's file, which must have its picture's size."""
    ids = read_picture(path, None)
    if ids.ndim != 2 or not np.isin(ids, [*range(len(CLASSES)), IGNORED]).all():
        raise UsageError(
            f"{path} must have one channel of class ids: 0 to {len(CLASSES) - 1}, or {IGNORED}"
        )
    return _sized_as(picture, ids, path)


def _sized_as(picture: np.ndarray, label: np.ndarray, path: Path) -> np.ndarray:
    if label.shape != picture.shape[:2]:
        raise UsageError(
            f"the label {path} is {label.shape}, but its picture is {picture.shape[:2]}"
        )
    return label


class MaskScore(ABC):
    """Compares masks with a user's labels. A task names its own in `Task.mask_score`."""

    @abstractmethod
    def add(self, name: str, ids: np.ndarray, label: Path) -> None:
        """Count one picture's class ids against its label's file."""

    @abstractmethod
    def result(self) -> dict[str, Any]:
        """The figures over all that was added."""


def _score_of(task: str) -> MaskScore:
    if (name := task_type(task).mask_score) is None:
        raise UsageError(f"--labels cannot score the masks of the {task} task")
    return pkgutil.resolve_name(name)()


class LineScore(MaskScore):
    """The IoU of each picture."""

    def __init__(self) -> None:
        self._scores: dict[str, float] = {}

    def add(self, name: str, ids: np.ndarray, label: Path) -> None:
        if ids.max() > 1:
            raise UsageError("the segmenter gives more classes than a line's: add --task campus")
        self._scores[name] = iou(ids == 1, _sized_as(ids, read_line_label(label), label))

    def result(self) -> dict[str, Any]:
        return {"mean_iou": float(np.mean(list(self._scores.values()))), "iou": self._scores}


class StreetScore(MaskScore):
    """The IoU of each class that the labels have, over all pixels."""

    def __init__(self) -> None:
        self._counts = np.zeros((256, 256), np.int64)  # by true class, then predicted

    @classmethod
    def of(cls, model: Model, labelled: Iterable[tuple[np.ndarray, Path]]) -> dict[str, Any]:
        score = cls()
        for picture, label in labelled:
            score.add(label.name, model(picture[None])[0], label)
        return score.result()

    def add(self, name: str, ids: np.ndarray, label: Path) -> None:
        pairs = 256 * read_street_label(label, ids).astype(int) + ids
        self._counts += np.bincount(pairs.ravel(), minlength=256 * 256).reshape(256, 256)

    def result(self) -> dict[str, Any]:
        counts = self._counts[: len(CLASSES)].copy()
        if not counts.any():
            raise UsageError("the labels ignore every pixel")
        if not counts[TERRAIN].any():  # as in CamVid, whose lawns are vegetation
            counts[:, VEGETATION] += counts[:, TERRAIN]
            counts[:, TERRAIN] = 0
        scores = {
            name: float(counts[i, i] / (counts[i].sum() + counts[:, i].sum() - counts[i, i]))
            for i, name in enumerate(CLASSES)
            if counts[i].any()
        }
        return {"mean_iou": float(np.mean(list(scores.values()))), "iou": scores}


def label_paths(folder: Path) -> dict[str, Path]:
    """By the name of their picture, in lower case."""
    return {name.casefold(): path for name, path in pictures_by_name(folder).items()}


def outside(masks: Path | None, source: Path, pictures: NamedPictures) -> NamedPictures:
    """The pictures of `source`, less those of a folder of masks that lies within it."""
    if masks is None or not (within := masks.resolve()).is_relative_to(source.resolve()):
        return pictures
    return (each for each in pictures if not (source / each[0]).resolve().is_relative_to(within))


def with_labels(pictures: NamedPictures, folder: Path) -> Iterator[tuple[np.ndarray, Path]]:
    """Each label in the folder, after its picture. Pictures may go without."""
    unused = label_paths(folder)
    for name, picture in pictures:
        if name.casefold() in unused:
            yield picture, unused.pop(name.casefold())
    if unused:
        raise UsageError(
            f"no picture is named as the label {next(iter(unused.values()))}. To score on other "
            "pictures, give a folder that holds images/ and masks/"
        )


def segment_files(
    segmenter: Segmenter,
    source: NamedPictures,
    out: Path | None,
    labels: Path | None = None,
    task: str = "line",
    source_name: str = "",
) -> dict[str, Any]:
    """Write `NAME.png` of class ids in `out` for each picture, and score any with labels.

    An `out` that was left unfinished is taken up, if its segmenter and `source_name` were these.
    """
    if out is None and labels is None:
        raise UsageError("give --out DIR for the masks, --labels DIR to score them, or both")
    score = _score_of(task) if labels else None
    paths = label_paths(labels) if labels else {}
    count = 0
    with mask_folder(out, segmenter, source_name) if out else nullcontext() as mask_of:
        for name, picture in source:
            if labels and name.casefold() not in paths:
                raise UsageError(f"{labels} has no label for {name}")
            ids = mask_of(name, picture) if mask_of else segmenter(picture[None])[0]
            count += 1
            if score:
                score.add(name, ids, paths[name.casefold()])
    return (
        {"frames": count} | (score.result() if score else {}) | ({"out": str(out)} if out else {})
    )
