"""Learns to follow a visual cue in two phases, as RARA does: first its mask, then where to go."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import nn
from torch.nn import functional

from sim2real_envs.engine.camera_env import camera_env
from sim2real_envs.errors import UsageError
from sim2real_wrappers import vector

from ...policies.bundle import Bundle
from ...policies.onnx_model import OnnxModel
from ..augment import Rng
from ..export.graphs import Function, bundle_for, to_onnx
from ..fit import fit, mixed_precision, tensor
from ..networks import as_planes
from ..run import Run
from .cue_frames import CueFrames
from .cue_models import MODELS
from .learner import Checked, Learner, Request, TrainingData
from .recipes import CueRecipe


class CueLearner(Learner[CueRecipe]):
    """Learns a segmenter for the line, and then a head that gives a waypoint or a velocity."""

    def __init__(self, recipe: CueRecipe, data: TrainingData, run: Run) -> None:
        control = recipe.head
        if control == "auto":
            control = "waypoint" if camera_env(data.make_envs(1)).robot.flies else "velocity"
        self._env = data.make_envs(1, control=control)  # the user's own `control` wins
        super().__init__(replace(recipe, head=camera_env(self._env).control), data, run)
        self.frames = CueFrames(self.recipe, data, run, self._env)
        torch.manual_seed(run.settings["seed"])
        self.model = MODELS[recipe.network](self.recipe, self.frames)

    @classmethod
    def check(cls, recipe: CueRecipe, request: Request) -> Checked[CueRecipe]:
        if request.observation:
            raise UsageError(
                f"{request.algo} learns its own masks from pixels: --observation is for ppo, sac, "
                "bc and dagger"
            )
        if recipe.head not in ("auto", control := request.keywords.get("control", recipe.head)):
            raise UsageError(
                f"{request.algo} takes its control from its head: use --recipe head={control}"
            )
        reason = "it sizes the white world's data set: add --recipe world=white"
        idle = {} if recipe.world == "white" else {"white_frames": reason}
        return Checked(recipe, None, idle, MODELS[recipe.network].episodes)

    def learn(self) -> Bundle:
        self.learn_masks()
        return self._bundle(self.learn_head())

    def learn_masks(self) -> None:
        """The first phase alone."""
        recipe = self.recipe
        fit(
            self.run,
            "masks",
            self.model.network,
            self._mask_losses,
            recipe.mask_steps,
            recipe.mask_learning_rate,
            anneal=recipe.anneal,
        )

    def segmenter(self) -> OnnxModel:
        """The mask network as it now is, exported."""
        logits = Function(
            lambda pictures, network: network(self.model.prepare(pictures))[0][-1],
            self.model.network,
        )
        return to_onnx(logits, self._env.reset(seed=0)[0].repeat(2, 0), "segmenter")

    def learn_head(self) -> nn.Module:
        """The second phase alone, with the mask's layers frozen."""
        recipe, head = self.recipe, self.model.new_head(len(camera_env(self._env).action_scale))
        fit(
            self.run,
            recipe.head,
            head,
            lambda rng: self.model.head_losses(head, rng),
            recipe.head_steps,
            recipe.head_learning_rate,
            anneal=recipe.anneal,
        )
        return head

    def _mask_losses(self, rng: Rng) -> Iterator[torch.Tensor]:
        recipe, network = self.recipe, self.model.network
        for pictures, coverage in self.frames.mask_batches(rng):
            with mixed_precision():
                logits, features = network(as_planes(tensor(pictures)))
                vectors = network.embed(features).float() if recipe.triplet_weight else None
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

    def _bundle(self, head: nn.Module) -> Bundle:
        segmenter, bare = self.segmenter(), self.data.make_envs(8, control=self.recipe.head)
        envs, head = self.model.deployed(bare, head, segmenter)
        if self.recipe.head == "waypoint":
            waypoints = to_onnx(head, envs.reset(seed=0)[0], "waypoint")
            envs, head = vector.WaypointObservation(envs, waypoints), nn.Identity()
        scale = torch.tensor(camera_env(envs).action_scale, dtype=torch.float32)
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
