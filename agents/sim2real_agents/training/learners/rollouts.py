"""Data sets of episodes, labelled by the expert."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..fit import training_seed

_WOBBLE_MEMORY = 0.85  # of the disturbance, from one step to the next


class Rollouts(NamedTuple):
    """One row for each frame. The frames of an episode are consecutive and share a number."""

    observations: np.ndarray
    masks: np.ndarray  # empty unless asked for
    waypoints: np.ndarray  # metres
    velocities: np.ndarray  # the expert's, in SI units
    actions: np.ndarray  # the expert's
    episode: np.ndarray
    chosen: np.ndarray  # the actor's actions

    def rows(self, which: np.ndarray) -> "Rollouts":
        return Rollouts(*(column[which] if len(column) else column for column in self))


def record_rollouts(
    envs: Any,
    frames: int,
    rng: np.random.Generator,
    wobble: float = 0.0,
    actor: Callable[[np.ndarray], np.ndarray] | None = None,
    longest_steps: int | None = None,
    with_masks: bool = False,
) -> Rollouts:
    """Drive a batch of worlds, and keep what each saw and what the expert would have done.

    Args:
        wobble: the largest spread of a slow disturbance to the actions, which shows recoveries.
        actor: maps observations to the actions taken. The default is the expert.
        longest_steps: start afresh this often, for more varied frames.
    """
    base, count = envs.unwrapped, envs.num_envs
    steps = -(-frames // count)
    observations, info = envs.reset(seed=training_seed(rng))
    columns: list[np.ndarray] = []
    episode, drift = np.arange(count), np.zeros(envs.action_space.shape)
    spread = wobble * rng.random((count, 1)) ** 2 * np.sqrt(1 - _WOBBLE_MEMORY**2)
    for step in range(steps):
        wanted = base.expert_action()
        chosen = actor(observations) if actor else wanted
        masks = base.draw("labels") if with_masks else np.zeros((0, 0), np.uint8)
        row = (
            observations,
            masks,
            info["waypoint"],
            base.simulator.expert_velocities(),
            wanted,
            episode,
            chosen,
        )
        columns = columns or [
            np.empty((len(part), steps, *part.shape[1:]), part.dtype) for part in row
        ]
        for column, part in zip(columns, row, strict=True):
            column[:, step] = part

        drift = _WOBBLE_MEMORY * drift + spread * rng.standard_normal(drift.shape)
        observations, _, terminated, truncated, info = envs.step(chosen + drift)
        ended = terminated | truncated | bool(longest_steps and (step + 1) % longest_steps == 0)
        if ended.any():
            observations, info = envs.reset(options={"reset_mask": ended})
            episode, drift[ended] = episode + count * ended, 0
    return Rollouts(*(column.reshape(len(column) * steps, *column.shape[2:]) for column in columns))
