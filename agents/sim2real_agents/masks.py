"""Segments users' pictures, and scores masks against labels."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sim2real_envs.errors import UsageError
from sim2real_envs.files import atomically, pictures_by_name, read_picture, require_unused
from sim2real_wrappers.stage import Model

NamedPictures = Iterable[tuple[str, np.ndarray]]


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


def segment_files(
    segmenter: Model, source: NamedPictures, out: Path | None, labels: Path | None = None
) -> dict[str, Any]:
    """Write `NAME.png` of class ids in `out` for each picture, and score any with labels."""
    if out is None and labels is None:
        raise UsageError("give --out DIR for the masks, --labels DIR to score them, or both")
    if out is None:
        return _segment(segmenter, source, None, labels)
    require_unused(out)
    with atomically(out) as scratch:
        return _segment(segmenter, source, scratch, labels) | {"out": str(out)}


def _segment(
    segmenter: Model, source: NamedPictures, out: Path | None, labels: Path | None
) -> dict[str, Any]:
    label_paths = (
        {n.casefold(): path for n, path in pictures_by_name(labels).items()} if labels else {}
    )
    count, scores = 0, {}
    for name, picture in source:
        ids, count = segmenter(picture[None])[0], count + 1
        if out is not None:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(ids).save(out / f"{name}.png")
        if labels is not None:
            if name.casefold() not in label_paths:
                raise UsageError(f"{labels} has no label for {name}")
            true = read_line_label(label_paths[name.casefold()])
            if true.shape != ids.shape:
                raise UsageError(
                    f"the label for {name} is {true.shape}, but its picture is {ids.shape}"
                )
            scores[name] = iou(ids == 1, true)
    scored = {"mean_iou": float(np.mean(list(scores.values()))), "iou": scores} if scores else {}
    return {"frames": count} | scored
