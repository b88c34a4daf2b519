"""One adaptation from start to finish: read the footage, teach, distil, and show the result."""

import hashlib
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image

from sim2real_envs.campus.scenery.surfaces import CLASSES
from sim2real_envs.campus.task import CampusDriving
from sim2real_envs.engine.render.camera import resized
from sim2real_envs.errors import UsageError, check_count
from sim2real_envs.files import atomically, write_json
from sim2real_envs.registry import task_type
from sim2real_wrappers.stages.stage import Model

from ..evaluation.masks import IGNORED, NamedPictures, StreetScore, read_street_label
from ..jobs.folders import claimed
from ..policies.bundle import Bundle
from ..policies.loading import load_segmenter
from ..training.run import Run, recipe_of, refuse_idle, stored_settings
from .backbones import Features
from .recipe import FEWEST_PICTURES, PICTURE_SIZE, AdaptRecipe
from .sources import CampusSource, FolderSource, Source
from .student import Student, distil
from .teacher import Teacher

_LEAST_CHANCE = 0.4
_SHEET_ROWS, _SHEET_SIZE = 6, (200, 300)


def adapt(
    footage: NamedPictures | None,
    policy: Bundle,
    folder: Path,
    changes: dict[str, Any],
    source_folder: Path | None = None,
    labelled: Callable[[], Any] | None = None,
    seed: int = 0,
    resume: bool = False,
    command: str | None = None,
) -> dict[str, Any]:
    """Fill `folder` with `bundle/`, `contact-sheet.png`, `results.json` and a run's files.

    Args:
        footage: None learns from the source alone.
        changes: to the recipe.
        labelled: gives pairs of a picture and its label's path, to score on.
    """
    started_s = time.monotonic()
    if list(task_type(policy.task).classes) != list(CLASSES) or not policy.acts_on_masks:
        raise UsageError("adapt needs a campus policy that acts on masks")
    stored = stored_settings(folder) if resume else {}
    recipe = recipe_of(AdaptRecipe(), changes, stored)
    refuse_idle(changes, recipe.idle_keys(footage is not None), stored)
    for picture, path in labelled() if labelled else ():
        read_street_label(path, picture)  # a fault should show now, and not after training
    rng = np.random.default_rng(check_count("seed", seed, 0, 2**32 - 1))
    pictures = [] if footage is None else sample_footage(footage, recipe.pictures, rng)
    settings = {
        "seed": seed,
        "footage": _digest(pictures),
        "source": source_folder and str(source_folder.resolve()),
        "recipe": asdict(recipe),
    }
    reading_s = time.monotonic() - started_s
    with claimed(folder), closing(Run(folder, settings, resume)) as run:
        source = open_source(source_folder, recipe)
        if not run.has_learnt:
            origin = policy.origin | {"segmenter": {"command": command} | run.settings}
            adapted = policy.with_segmenter(learn_segmenter(source, pictures, recipe, run))
            run.keep(replace(adapted, origin=origin))
        models = {"after": load_segmenter(folder / "bundle")}
        if pictures:
            models = {"before": policy.segmenter or load_segmenter("campus")} | models
        shown = pictures or [source(rng)[0] for _ in range(2 * _SHEET_ROWS)]
        with atomically(folder / "contact-sheet.png") as scratch:
            Image.fromarray(_contact_sheet(shown, models)).save(scratch)
        results: dict[str, Any] = {
            "bundle": str(folder / "bundle"),
            "contact_sheet": str(folder / "contact-sheet.png"),
            "pictures": len(pictures),
        }
        if labelled:
            results |= {name: StreetScore.of(model, labelled()) for name, model in models.items()}
        results["total_seconds"] = run.times()["total_seconds"] + reading_s
        write_json(folder / "results.json", results)
    return results


def sample_footage(footage: NamedPictures, most: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Each picture is as likely as any other to be kept, and no more than `most` are ever held."""
    kept: list[np.ndarray] = []
    for seen, (_, picture) in enumerate(footage):
        slot = seen if seen < most else rng.integers(seen + 1)
        if slot < most:
            kept[slot : slot + 1] = [resized(picture, PICTURE_SIZE)]
    if len(kept) < FEWEST_PICTURES:
        raise UsageError(
            f"the footage has {len(kept)} pictures, and adapting needs at least {FEWEST_PICTURES}. "
            "A few minutes of video is best"
        )
    return kept


def open_source(folder: Path | None, recipe: AdaptRecipe) -> Source:
    """Labelled pictures from a GTA5 or Cityscapes folder, or else from our campus."""
    riders = list(CLASSES).index(recipe.riders)
    return (
        FolderSource(folder, PICTURE_SIZE, riders) if folder else CampusSource(PICTURE_SIZE, riders)
    )


def learn_segmenter(
    source: Source, pictures: list[np.ndarray], recipe: AdaptRecipe, run: Run
) -> Any:
    torch.manual_seed(run.settings["seed"])
    student = Student(recipe.student)  # first, so that a failed download wastes no time
    labels = np.zeros((len(pictures), *PICTURE_SIZE), np.uint8)
    if (start := run.restore("labels", {"labels": labels})) < len(pictures):
        teacher = Teacher(Features(recipe.teacher), recipe)
        teacher.learn(source, pictures, run)
        with run.phase("labels", {"labels": labels}, start, len(pictures)) as reached:
            for index in range(start, len(pictures)):
                chances = teacher.chances(pictures[index])
                is_sure = chances.max(axis=0) >= _LEAST_CHANCE
                labels[index] = np.where(is_sure, chances.argmax(axis=0), IGNORED)
                reached(index + 1)
    return distil(student, source, list(zip(pictures, labels, strict=True)), recipe, run)


def _digest(pictures: list[np.ndarray]) -> str | None:
    """So that a resume notices other footage."""
    digest = hashlib.sha256()
    for picture in pictures:
        digest.update(picture.tobytes())
    return digest.hexdigest()[:16] if pictures else None


def _contact_sheet(pictures: list[np.ndarray], models: dict[str, Any]) -> np.ndarray:
    """Two columns of pictures, each beside every model's mask, over a legend."""
    shown = np.array(
        [pictures[i] for i in np.linspace(0, len(pictures) - 1, 2 * _SHEET_ROWS, dtype=int)]
    )
    columns = {"picture": shown} | {name: _overlaid(shown, model) for name, model in models.items()}
    strips = [
        np.vstack(
            [_tag(name, _SHEET_SIZE[1]), *(resized(each, _SHEET_SIZE) for each in column[half::2])]
        )
        for half in range(2)
        for name, column in columns.items()
    ]
    sheet = np.hstack(strips)
    legend = np.hstack([_tag(name, sheet.shape[1] // 9, rgb) for name, rgb in CLASSES.items()])
    return np.vstack([sheet, resized(legend, (len(legend), sheet.shape[1]))])


def _overlaid(pictures: np.ndarray, model: Model) -> np.ndarray:
    return (0.4 * pictures + 0.6 * CampusDriving.palette()[model(pictures)]).astype(np.uint8)


def _tag(text: str, width_px: int, rgb: tuple[int, int, int] = (30, 30, 30)) -> np.ndarray:
    tag, ink = np.full((26, width_px, 3), rgb, np.uint8), (255 * (rgb[1] < 200),) * 3
    return cv2.putText(tag, text, (8, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.55, ink, 1, cv2.LINE_AA)
