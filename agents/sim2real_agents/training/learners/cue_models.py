"""The two networks that can learn a cue, each with the head that suits it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from torch import nn
from torch.nn import functional

from sim2real_wrappers import vector

from ...policies.onnx_model import OnnxModel, Segmenter
from ..augment import Rng, spoil_masks
from ..export.graphs import Function
from ..fit import mixed_precision, tensor
from ..networks import MaskHead, SmallMaskNetwork, as_planes
from .cue_frames import CueFrames
from .rara import RaraMaskNetwork, rara_head
from .recipes import CueRecipe
from .rollouts import Rollouts, record_rollouts

_SMALL_MASK_SIZE = (40, 40)
_NO_LINE_SHARE = 0.08
_PAPER_BRIGHTNESS = 140 / 255


class CueModel(ABC):
    """A mask network, and how a head is put on it, trained and run."""

    network_type: ClassVar[type[SmallMaskNetwork | RaraMaskNetwork]]
    episodes: ClassVar[int | None] = None
    """Of the closing evaluation, where the task's own number would take too long."""

    def __init__(self, recipe: CueRecipe, frames: CueFrames) -> None:
        self._recipe, self._frames = recipe, frames
        self.network = self.network_type(recipe.deep_supervision)

    def prepare(self, pictures: torch.Tensor) -> torch.Tensor:
        """What the trained network is given."""
        planes = as_planes(pictures)
        if not self._recipe.normalize_brightness:
            return planes
        mean = planes.mean(dim=3, keepdim=True).mean(dim=(1, 2), keepdim=True)
        return (planes * _PAPER_BRIGHTNESS / mean.clamp(min=0.01)).clamp(max=1)

    @abstractmethod
    def new_head(self, outputs: int) -> nn.Module:
        """An untrained one."""

    @abstractmethod
    def head_losses(self, head: Any, rng: Rng) -> Iterator[torch.Tensor]:
        """The head's loss on one new batch after another."""

    @abstractmethod
    def deployed(
        self, envs: VectorEnv, head: nn.Module, segmenter: OnnxModel
    ) -> tuple[VectorEnv, nn.Module]:
        """The envs behind any stage that the head needs, and the module to run on them."""

    def _targets(self, rollouts: Rollouts) -> np.ndarray:
        return rollouts.waypoints if self._recipe.head == "waypoint" else rollouts.velocities


class _Small(CueModel):
    """Ours. The head sees only a small mask, so it learns from true ones."""

    network_type = SmallMaskNetwork

    def new_head(self, outputs: int) -> nn.Module:
        return MaskHead(_SMALL_MASK_SIZE, outputs)

    def head_losses(self, head: Any, rng: Rng) -> Iterator[torch.Tensor]:
        rollouts = self._true_masks(rng)
        inputs, targets = rollouts.observations, self._targets(rollouts)
        while True:
            rows = rng.integers(len(targets), size=self._recipe.head_batch)
            # Some frames lose their line, and teach it to stay put for scraps and specks alone.
            has_line = rng.random((len(rows), 1)) > _NO_LINE_SHARE
            masks = spoil_masks(inputs[rows] * has_line[..., None, None], ~has_line[:, 0], rng)
            yield functional.smooth_l1_loss(
                head(tensor(masks)), tensor(targets[rows] * has_line), beta=0.02
            )

    def deployed(
        self, envs: VectorEnv, head: nn.Module, segmenter: OnnxModel
    ) -> tuple[VectorEnv, nn.Module]:
        return _masked(envs, Segmenter(segmenter)), head

    def _true_masks(self, rng: Rng) -> Rollouts:
        """From episodes that start anywhere, and from episodes as users will run them."""
        parts, frames = [], self._recipe.head_frames // 2 + 1
        for start, longest_steps, wobble in (("anywhere", 25, 0.25), ("beginning", None, 0.05)):
            envs = _masked(self._frames.make_envs(64, control=self._recipe.head, start=start))
            parts.append(record_rollouts(envs, frames, rng, wobble, longest_steps=longest_steps))
        return Rollouts(*map(np.concatenate, zip(*parts, strict=True)))


def _masked(envs: VectorEnv, segmenter: Segmenter | None = None) -> VectorEnv:
    return vector.SegmentationObservation(envs, segmenter, encoding="grey", size=_SMALL_MASK_SIZE)


class _Residual(CueModel):
    """RARA's. The head sees block 4's features."""

    network: RaraMaskNetwork
    network_type, episodes = RaraMaskNetwork, 16

    def new_head(self, outputs: int) -> nn.Module:
        return rara_head(self.network, outputs)

    def head_losses(self, head: Any, rng: Rng) -> Iterator[torch.Tensor]:
        inputs, targets = self._frozen_features(rng)
        while True:
            rows = rng.integers(len(targets), size=self._recipe.head_batch)
            with mixed_precision():
                vectors = head[0](tensor(inputs[rows]).permute(0, 3, 1, 2).float())
            yield functional.mse_loss(head[1:](vectors.float()), tensor(targets[rows]))

    def deployed(
        self, envs: VectorEnv, head: nn.Module, segmenter: OnnxModel
    ) -> tuple[VectorEnv, nn.Module]:
        return envs, Function(
            lambda pictures, network, head: head(network(self.prepare(pictures))[1]),
            self.network,
            head,
        )

    def _frozen_features(self, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
        """Block 4's output, worked out once for each frame and background, and the targets."""
        recipe, frames = self._recipe, self._frames
        if recipe.world == "white":
            rollouts = frames.white[0]
        else:
            envs = frames.make_envs(64, control=recipe.head, start="anywhere")
            count = min(recipe.head_frames, 10_000)
            rollouts = record_rollouts(envs, count, rng, 0.25, longest_steps=25, with_masks=True)
        chosen = np.resize(rng.permutation(len(rollouts.masks)), recipe.head_frames)
        features = []
        with torch.no_grad(), mixed_precision():
            for rows in np.array_split(chosen, -(-len(chosen) // 8)):
                planes = as_planes(tensor(frames.dressed(rollouts.rows(rows), rng)))
                features.append(self.network(planes)[1].permute(0, 2, 3, 1).half().cpu().numpy())
        return np.concatenate(features), self._targets(rollouts)[chosen]


MODELS: dict[str, type[CueModel]] = {"small": _Small, "residual": _Residual}
"""By the recipe's `network`."""
