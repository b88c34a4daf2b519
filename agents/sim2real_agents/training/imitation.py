"""Behaviour cloning and DAgger, from the task's expert."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from ..bundle import Bundle
from .convert import to_bundle
from .fit import fit, require_memory, run_generator, tensor
from .flights import record_flights
from .networks import Regressor
from .recipes import ImitationRecipe
from .run import Run

_WORLDS = 64


def imitate(make_envs: Callable[..., Any], recipe: ImitationRecipe, run: Run) -> Bundle:
    """The expert flies the first round. The learner flies the rest, and the expert labels them."""
    envs = make_envs(_WORLDS)
    space = envs.single_observation_space
    # Twice, because each round's frames are joined to the rest in a copy.
    require_memory(
        "the demonstrations", 2 * recipe.rounds * recipe.frames * space.low.nbytes, "frames"
    )
    torch.manual_seed(run.settings["seed"])
    network = Regressor(space.shape, envs.single_action_space.shape[0])
    observations, actions = np.zeros((0, *space.shape), space.dtype), envs.action_space.low[:0]

    def pilot(batch: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return network(tensor(batch)).cpu().numpy()

    def losses(rng: np.random.Generator) -> Iterator[torch.Tensor]:
        while True:
            rows = rng.integers(len(actions), size=recipe.batch)
            yield functional.smooth_l1_loss(
                network(tensor(observations[rows])), tensor(actions[rows]), beta=0.1
            )

    # Each round's flights follow from the seed and the round before, so a resume makes them again.
    for index in range(recipe.rounds):
        phase = f"round-{index + 1}"
        rng = run_generator(run, f"flights of {phase}")
        flights = record_flights(
            envs, recipe.frames, rng, recipe.wobble, pilot if index else None, recipe.longest_steps
        )
        observations = np.concatenate([observations, flights.observations])
        actions = np.concatenate([actions, flights.actions])
        fit(run, phase, network, losses, recipe.steps, recipe.learning_rate)
    return to_bundle(network, envs)
