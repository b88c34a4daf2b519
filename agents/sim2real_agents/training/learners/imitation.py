"""Behaviour cloning and DAgger, from the task's expert or from recordings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from sim2real_envs.engine.kernels.threads import usable_cores
from sim2real_envs.errors import UsageError

from ...policies.bundle import Bundle
from ..augment import recolour_and_cover
from ..export.convert import to_bundle
from ..fit import fit, mixed_precision, require_memory, tensor
from ..networks import ACTORS
from ..run import Run
from .learner import Checked, Demonstrations, Learner, Request
from .recipes import ImitationRecipe
from .rollouts import record_rollouts

_WORLDS = 64
_SLIGHT_ERROR = 0.02


class ImitationLearner(Learner[ImitationRecipe]):
    """Fits a network to the expert's actions, or to those in a person's recordings."""

    @classmethod
    def check(cls, recipe: ImitationRecipe, request: Request) -> Checked[ImitationRecipe]:
        needs_pixels = request.has_recordings or recipe.network != "small"
        observation = request.observation_or("pixels" if needs_pixels else "masks")
        idle = recipe.idle_keys(observation)
        if request.has_recordings:
            if observation != "pixels":
                raise UsageError("recordings hold pictures, so the observation must be pixels")
            unused = "frames", "memory", "wobble", "longest_steps"
            idle |= dict.fromkeys(unused, "every frame comes from the recordings")
        if observation != "pixels":
            idle["disguise"] = f"it changes colour pictures, and the observation is {observation}"
            if recipe.network != "small":
                idle["network"] = f"only the small network learns from {observation}"
            recipe = replace(recipe, network="small", disguise=False)
        return Checked(recipe, observation, idle)

    def learn(self) -> Bundle:
        data = self.data
        batches = [data.make_envs(_WORLDS, threads=usable_cores(), **v) for v in data.variants]
        return _imitate(batches, self.recipe, self.run, data.demonstrations(batches[0]))


class _Memory:
    """The latest frames. The few that the learner gets wrong are drawn more often."""

    def __init__(self, capacity: int, envs: Any) -> None:
        space = envs.single_observation_space
        require_memory("the demonstrations", capacity * space.low.nbytes, "memory")
        self.observations = np.empty((capacity, *space.shape), space.dtype)
        self.actions = np.empty((capacity, *envs.single_action_space.shape), np.float32)
        self.errors, self._added = np.zeros(capacity), 0

    def add(self, observations: np.ndarray, actions: np.ndarray, errors: Any = 1.0) -> None:
        rows = (self._added + np.arange(len(actions))) % len(self.actions)
        self.observations[rows], self.actions[rows], self.errors[rows] = (
            observations,
            actions,
            errors,
        )
        self._added += len(actions)

    def draw(self, rng: np.random.Generator, size: int, focus: float) -> np.ndarray:
        rows = rng.integers(min(self._added, len(self.actions)), size=16 * size)
        weights = (self.errors[rows] + _SLIGHT_ERROR) ** focus
        return rng.choice(rows, size, p=weights / weights.sum())


def _imitate(
    batches: Sequence[Any], recipe: ImitationRecipe, run: Run, shown: Demonstrations | None
) -> Bundle:
    """The expert drives the first round. The learner drives the rest, and the expert labels them.

    Args:
        batches: vector envs with the same spaces, which share each round.
        shown: a person's demonstrations, to clone in place of the expert's.
    """
    envs = batches[0]
    torch.manual_seed(run.settings["seed"])
    network = ACTORS[recipe.network](
        envs.single_observation_space.shape, envs.single_action_space.shape[0]
    )
    is_fast = recipe.network != "small"  # bfloat16 pays only where convolutions are the work
    memory = _Memory(
        len(shown[1]) if shown else min(recipe.memory, recipe.rounds * recipe.frames), envs
    )

    def act(batch: np.ndarray) -> torch.Tensor:
        with mixed_precision(is_fast):
            return network(tensor(batch)).float()

    @torch.no_grad()
    def actor(batch: np.ndarray) -> np.ndarray:
        return act(batch).cpu().numpy()

    def gather(rng: np.random.Generator, is_first: bool) -> None:
        for envs in batches:
            rollouts = record_rollouts(
                envs,
                -(-recipe.frames // len(batches)),
                rng,
                recipe.wobble,
                None if is_first else actor,
                recipe.longest_steps,
            )
            errors = np.abs(rollouts.chosen - rollouts.actions).mean(axis=1) + is_first
            memory.add(rollouts.observations, rollouts.actions, errors)

    # A resumed run gathers its frames afresh.
    def losses(rng: np.random.Generator) -> Iterator[torch.Tensor]:
        for index in count():
            network.eval()
            memory.add(*shown) if shown else gather(rng, index == 0)
            network.train()
            for _ in range(recipe.steps):
                rows = memory.draw(rng, recipe.batch, recipe.focus)
                observations, wanted = memory.observations[rows], tensor(memory.actions[rows])
                if recipe.disguise:
                    recolour_and_cover(observations, rng)
                actions = act(observations)
                memory.errors[rows] = (actions.detach() - wanted).abs().mean(dim=1).cpu().numpy()
                yield functional.smooth_l1_loss(actions, wanted, beta=recipe.squared_below)

    fit(
        run,
        "driver",
        network,
        losses,
        recipe.rounds * recipe.steps,
        recipe.learning_rate,
        recipe.weight_decay,
    )
    return to_bundle(network, envs)
