"""Learns to follow a visual cue in two stages, as RARA does: first its mask, then where to go."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from sim2real_envs.line.floors import floor_textures, procedural_floors
from sim2real_wrappers import vector

from ...policies.bundle import Bundle
from ...policies.onnx_model import OnnxModel, Segmenter
from ..augment import Rng, spoil_masks
from ..export.graphs import Function, bundle_for, to_onnx
from ..fit import fit, mixed_precision, run_generator, tensor, training_seed
from ..networks import MaskHead, SmallMaskNetwork, as_planes
from ..run import Run
from .rara import RaraMaskNetwork, rara_head
from .recipes import CueRecipe
from .rollouts import Flights, record_flights
from .samples import Sampler, fresh_frames, shuffled_frames

EnvFactory = Callable[..., Any]
"""`make_envs(count, **defaults)` gives a batch. The user's own keywords win over the defaults."""

_SMALL_MASK_SIZE = (40, 40)
_NO_LINE_SHARE = 0.08
_SUPERSAMPLING = 2
_TRAINING_FLOORS = 512
_FEWEST_LINE_PIXELS = 20
_PAPER_BRIGHTNESS = 140 / 255


class CueLearner:
    def __init__(self, make_envs: EnvFactory, recipe: CueRecipe, run: Run) -> None:
        control = recipe.head
        if control == "auto":
            control = "waypoint" if make_envs(1).robot.flies else "velocity"
        self._world = make_envs(1, control=control)  # the user's own `control` wins
        self.recipe = replace(recipe, head=self._world.control)
        self._make_envs, self._run = make_envs, run
        self._cue = self._world.task.cue
        self._size = self._world.camera.size
        self._backgrounds = [
            p for name in recipe.backgrounds for p in floor_textures(name, self._cue)
        ]
        torch.manual_seed(run.settings["seed"])
        self._is_small = recipe.network == "small"
        self.network: Any = (SmallMaskNetwork if self._is_small else RaraMaskNetwork)(
            recipe.deep_supervision
        )

    def learn(self) -> Bundle:
        self.learn_masks()
        return self.learn_head()

    def learn_masks(self) -> None:
        recipe = self.recipe
        fit(
            self._run,
            "masks",
            self.network,
            self._mask_losses,
            recipe.mask_steps,
            recipe.mask_learning_rate,
            anneal=recipe.anneal,
        )

    def learn_head(self) -> Bundle:
        """With the mask's layers frozen."""
        recipe, outputs = self.recipe, len(self._world.action_scale)
        head = (
            MaskHead(_SMALL_MASK_SIZE, outputs)
            if self._is_small
            else rara_head(self.network, outputs)
        )
        fit(
            self._run,
            recipe.head,
            head,
            lambda rng: self._head_losses(head, rng),
            recipe.head_steps,
            recipe.head_learning_rate,
            anneal=recipe.anneal,
        )
        return self._bundle(head)

    def segmenter(self) -> OnnxModel:
        logits = Function(
            lambda pictures, network: network(self._prepare(pictures))[0][-1], self.network
        )
        return to_onnx(logits, self._world.reset(seed=0)[0].repeat(2, 0), "segmenter")

    @cached_property
    def white_flights(self) -> tuple[Flights, Flights]:
        """The paper's data set, to train and to validate on. Every tenth flight is held out."""
        envs = self._make_envs(16, control="waypoint", line="paper", floor="white", randomize=0.0)
        flights = record_flights(
            envs, self.recipe.white_frames, run_generator(self._run, "white"), 0.1, with_masks=True
        )
        shows_line = np.count_nonzero(flights.masks, axis=(1, 2)) >= _FEWEST_LINE_PIXELS
        held_out = flights.flight % 10 == 0
        return flights.rows(shows_line & ~held_out), flights.rows(shows_line & held_out)

    def validation_flights(self, frames: int) -> Flights:
        """Frames from across the white world's held-out flights, with the recipe's augmentation."""
        held_out = self.white_flights[1]
        chosen = held_out.rows(np.linspace(0, len(held_out.masks) - 1, frames).astype(int))
        return chosen._replace(observations=self._dressed(chosen, np.random.default_rng(0)))

    def _dressed(self, flights: Flights, rng: Rng) -> np.ndarray:
        """Whole frames, with the recipe's backgrounds and changes."""
        sampler = Sampler(self.recipe, self._backgrounds, rng)
        frames = zip(flights.observations, flights.masks, strict=True)
        return np.stack(
            [sampler.dress(p, mask.astype(np.float32), sampler.background()) for p, mask in frames]
        )

    def _prepare(self, pictures: torch.Tensor) -> torch.Tensor:
        """What a trained network is given."""
        planes = as_planes(pictures)
        if not self.recipe.normalize_brightness:
            return planes
        mean = planes.mean(dim=3, keepdim=True).mean(dim=(1, 2), keepdim=True)
        return (planes * _PAPER_BRIGHTNESS / mean.clamp(min=0.01)).clamp(max=1)

    def _mask_losses(self, rng: Rng) -> Iterator[torch.Tensor]:
        recipe, zoom = self.recipe, 1
        if recipe.world == "white":
            frames = shuffled_frames(self.white_flights[0], rng)
        else:
            # Floors of its own, so that evaluation's are unseen.
            floors, zoom = (
                procedural_floors(_TRAINING_FLOORS, training_seed(rng), self._cue),
                _SUPERSAMPLING,
            )
            size = (zoom * self._size[0], zoom * self._size[1])
            frames = fresh_frames(
                self._make_envs(
                    8, force={"image_size": size}, start="anywhere", floor=floors, distractors=16
                ),
                rng,
            )
        sampler = Sampler(recipe, self._backgrounds, rng, zoom)
        while True:
            pictures, coverage = sampler.batch(frames)
            with mixed_precision():
                logits, features = self.network(as_planes(tensor(pictures)))
                vectors = self.network.embed(features).float() if recipe.triplet_weight else None
            anchors = slice(recipe.mask_batch)
            true = tensor(coverage[anchors, None])
            loss = torch.stack(
                [mask_loss(each[anchors].float(), true, recipe) for each in logits]
            ).mean()
            if vectors is not None:
                anchor, positive, negative = vectors.chunk(3)
                triplet = functional.triplet_margin_loss(anchor, positive, negative, swap=True)
                loss = loss + recipe.triplet_weight * triplet
            yield loss

    def _head_losses(self, head: nn.Module, rng: Rng) -> Iterator[torch.Tensor]:
        recipe = self.recipe
        inputs, flights = self._small_masks(rng) if self._is_small else self._frozen_features(rng)
        targets = flights.waypoints if recipe.head == "waypoint" else flights.velocities
        while True:
            rows = rng.integers(len(targets), size=recipe.head_batch)
            if self._is_small:
                # Some frames lose their line, and teach it to stay put for scraps and specks alone.
                has_line = rng.random((len(rows), 1)) > _NO_LINE_SHARE
                masks = spoil_masks(inputs[rows] * has_line[..., None, None], ~has_line[:, 0], rng)
                yield functional.smooth_l1_loss(
                    head(tensor(masks)), tensor(targets[rows] * has_line), beta=0.02
                )
            else:
                with mixed_precision():
                    vectors = head[0](tensor(inputs[rows]).permute(0, 3, 1, 2).float())  # type: ignore[index]
                yield functional.mse_loss(head[1:](vectors.float()), tensor(targets[rows]))  # type: ignore[index]

    def _small_masks(self, rng: Rng) -> tuple[np.ndarray, Flights]:
        """True masks from flights that start anywhere, and from flights as users will fly them."""
        parts = []
        for start, longest_steps, wobble in (("anywhere", 25, 0.25), ("beginning", None, 0.05)):
            envs = self._make_envs(64, control=self.recipe.head, start=start)
            masks = vector.SegmentationObservation(envs, encoding="grey", size=_SMALL_MASK_SIZE)
            parts.append(
                record_flights(
                    masks,
                    self.recipe.head_frames // 2 + 1,
                    rng,
                    wobble,
                    longest_steps=longest_steps,
                )
            )
        flights = Flights(*map(np.concatenate, zip(*parts, strict=True)))
        return flights.observations, flights

    def _frozen_features(self, rng: Rng) -> tuple[np.ndarray, Flights]:
        """Block 4's output, worked out once for each frame and background."""
        if self.recipe.world == "white":
            flights = self.white_flights[0]
        else:
            envs = self._make_envs(64, control=self.recipe.head, start="anywhere")
            flights = record_flights(
                envs,
                min(self.recipe.head_frames, 10_000),
                rng,
                0.25,
                longest_steps=25,
                with_masks=True,
            )
        chosen = np.resize(rng.permutation(len(flights.masks)), self.recipe.head_frames)
        features = []
        with torch.no_grad(), mixed_precision():
            for rows in np.array_split(chosen, -(-len(chosen) // 8)):
                planes = as_planes(tensor(self._dressed(flights.rows(rows), rng)))
                features.append(self.network(planes)[1].permute(0, 2, 3, 1).half().cpu().numpy())
        labels = flights._replace(observations=flights.observations[:0], masks=flights.masks[:0])
        return np.concatenate(features), labels.rows(chosen)

    def _bundle(self, head: nn.Module) -> Bundle:
        segmenter, envs = self.segmenter(), self._make_envs(8, control=self.recipe.head)
        if self._is_small:
            envs = vector.SegmentationObservation(
                envs, Segmenter(segmenter), encoding="grey", size=_SMALL_MASK_SIZE
            )
        else:
            head = Function(
                lambda pictures, network, head: head(network(self._prepare(pictures))[1]),
                self.network,
                head,
            )
        if self.recipe.head == "waypoint":
            envs = vector.WaypointObservation(
                envs, to_onnx(head, envs.reset(seed=0)[0], "waypoint")
            )
            head = nn.Identity()
        scale = torch.tensor(envs.unwrapped.action_scale, dtype=torch.float32)
        actor = Function(lambda inputs, head: (head(inputs) / scale).clamp(-1, 1), head)
        bundle = bundle_for(envs, to_onnx(actor, envs.reset(seed=0)[0], "actor"))
        return replace(bundle, networks=bundle.networks | {"segmenter": segmenter})


def mask_loss(logits: torch.Tensor, true: torch.Tensor, recipe: CueRecipe) -> torch.Tensor:
    """Weighted cross-entropy, and a soft Dice loss for each picture, which thin lines need."""
    odds = torch.tensor(recipe.line_weight / (1 - recipe.line_weight))
    loss = (1 - recipe.line_weight) * functional.binary_cross_entropy_with_logits(
        logits, true, pos_weight=odds
    )
    if recipe.dice_weight:
        chance = logits.sigmoid()
        gap, total = (
            (chance - true).square().sum((1, 2, 3)),
            (chance.square() + true.square()).sum((1, 2, 3)),
        )
        loss = loss + recipe.dice_weight * (gap / (total + 50)).mean()
    return loss
