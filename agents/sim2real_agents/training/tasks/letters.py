"""Trains the letter classifier on plates that are drawn, degraded and cut as a camera's are."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import torch
from matplotlib.figure import Figure
from torch.nn import functional

from sim2real_envs.detective import plate
from sim2real_envs.files import atomically
from sim2real_wrappers.boards.letters import as_letters, cut_cells

from ...policies.onnx_model import OnnxModel
from ..export.graphs import Function, to_onnx
from ..fit import fit, mixed_precision, run_generator, tensor
from ..networks import LetterNetwork
from ..run import Run

# A cell is 5.6 pixels wide on a board of 100, below which people cannot read the course's own.
TRAINED_CELL_PX, LEGIBLE_CELL_PX, SMEARED_CELL_PX = (3.8, 16.0), (5.6, 16.0), (3.8, 5.6)
_BATCH, _LEARNING_RATE, _VALIDATION_LETTERS = 192, 4e-3, 50_000
_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (plate.WIDTH_PX, plate.HEIGHT_PX)


def draw_letters(
    rng: np.random.Generator, count: int, cell_px: tuple[float, float] = TRAINED_CELL_PX
) -> tuple[np.ndarray, np.ndarray]:
    """Crops, and their indices in the alphabet."""
    blank, crops = plate.blank_plate()[..., 1].copy(), []
    labels: list[np.ndarray] = []
    while sum(map(len, labels)) < count:
        symbols = rng.integers(len(plate.ALPHABET) + 3, size=len(plate.CELL_CORNERS_PX))
        is_letter = symbols < len(plate.ALPHABET)
        for (x, y), ink in zip(
            plate.CELL_CORNERS_PX, plate.glyphs().take(symbols, 0, mode="clip"), strict=True
        ):
            blank[y : y + plate.CELL_HEIGHT_PX, x : x + plate.CELL_WIDTH_PX] = 255 - ink
        crops.append(_photograph(blank, rng, cell_px)[is_letter])
        labels.append(symbols[is_letter])
    return np.concatenate(crops)[:count], np.concatenate(labels)[:count]


def _photograph(green: np.ndarray, rng: np.random.Generator, cell_px: tuple[float, float]) -> Any:
    """Small, oblique, blurred or jagged, noisy, compressed, and cut a little off."""
    across = np.exp(rng.uniform(*np.log(cell_px))) / plate.CELL_WIDTH_PX
    zooms = across * np.array([1, np.exp(rng.uniform(-0.3, 0.6))])
    corners = 4 + rng.random(2) + (_CORNERS + rng.normal(0, 8, (4, 2))) * zooms
    # The renderer's texture has between half a texel and two for each pixel.
    texture_size = (_CORNERS[2] * zooms * rng.uniform(1, 2)).astype(int)
    texture = cv2.resize(green, texture_size.tolist(), interpolation=cv2.INTER_AREA)
    sampling = cv2.INTER_NEAREST if rng.random() < 0.3 else cv2.INTER_LINEAR
    picture = cv2.warpPerspective(
        texture,
        _homography(_CORNERS * texture_size / _CORNERS[2], corners),
        (corners.max(axis=0) + 4).astype(int).tolist(),
        flags=sampling,
        borderMode=cv2.BORDER_REPLICATE,
    )
    blur_px = rng.uniform(0.01, 0.6, 2) * max(1, 6 * across)
    picture = cv2.GaussianBlur(picture, (7, 7), blur_px[0], sigmaY=blur_px[1])
    level, faded = rng.uniform(80, 240), rng.uniform(0, 0.2)
    noise = rng.standard_normal(picture.shape, np.float32) * rng.uniform(0, 4)
    picture = cv2.convertScaleAbs(
        picture * np.float32(level * (1 - faded) / 255) + level * faded + noise
    )
    if rng.random() < 0.3:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(75, 98))]
        picture = cv2.imdecode(cv2.imencode(".jpg", picture, quality)[1], cv2.IMREAD_GRAYSCALE)
    believed = _homography(_CORNERS + rng.uniform(-4, 4, 2) + rng.normal(0, 2, (4, 2)), corners)
    return as_letters(cut_cells(picture, believed), level * rng.uniform(0.95, 1.05))


def _homography(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Between corners of pixels, as a map between their centres."""
    return cv2.getPerspectiveTransform(np.float32(source - 0.5), np.float32(target - 0.5))


def learn_letters(run: Run, steps: int) -> tuple[OnnxModel, dict[str, float]]:
    """The classifier and its accuracy. The confusion matrix goes in the run's folder."""
    torch.manual_seed(run.settings["seed"])
    network = LetterNetwork(len(plate.ALPHABET))

    def losses(rng: np.random.Generator) -> Iterator[torch.Tensor]:
        while True:
            crops, labels = draw_letters(rng, _BATCH)
            with mixed_precision():
                logits = network(tensor(crops))
            yield functional.cross_entropy(logits.float(), tensor(labels))

    fit(run, "letters", network, losses, steps, _LEARNING_RATE, weight_decay=0.02)
    rng = run_generator(run, "validation of letters")
    probabilities = Function(lambda crops, network: network(crops).softmax(dim=1), network)
    exported = to_onnx(probabilities, draw_letters(rng, 64)[0], "letters")
    counts = confusion(exported, rng, min(_VALIDATION_LETTERS, 20 * steps))
    with atomically(run.folder / "confusion.png") as scratch:
        plot_confusion(counts).savefig(scratch, dpi=90)
    return exported, {"letter_accuracy": float(counts.trace() / counts.sum())}


def confusion(
    network: OnnxModel,
    rng: np.random.Generator,
    count: int = _VALIDATION_LETTERS,
    cell_px: tuple[float, float] = LEGIBLE_CELL_PX,
) -> np.ndarray:
    """How often each true letter, by row, was read as each other."""
    crops, labels = draw_letters(rng, count, cell_px)
    counts = np.zeros((len(plate.ALPHABET),) * 2, int)
    np.add.at(counts, (labels, network(crops).argmax(axis=1)), 1)
    return counts


def plot_confusion(counts: np.ndarray) -> Figure:
    """A picture of what `confusion` counts, with each mistake's count in red."""
    figure = Figure((8, 8), layout="constrained")
    axes, ticks = figure.subplots(), (range(len(counts)), list(plate.ALPHABET))
    axes.imshow(np.log1p(counts), cmap="Blues")
    for row, column in np.argwhere(counts * (1 - np.eye(len(counts)))):
        axes.text(column, row, counts[row, column], ha="center", va="center", size=8, color="red")
    axes.set_xticks(*ticks)
    axes.set_yticks(*ticks)
    wrong = counts.sum() - counts.trace()
    axes.set(xlabel="read as", ylabel="true", title=f"{wrong} of {counts.sum():,} letters misread")
    return figure
