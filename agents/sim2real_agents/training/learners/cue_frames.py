"""The frames that a cue is learnt from: a new cluttered world for each, or RARA's white world."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from gymnasium.vector import VectorEnv

from sim2real_envs.engine.camera_env import camera_env, simulator_of
from sim2real_envs.errors import UsageError
from sim2real_envs.line.floors import floor_textures, procedural_floors
from sim2real_envs.line.task import LineFollowing

from ..augment import Rng
from ..fit import run_generator, training_seed
from ..run import Run
from .learner import TrainingData
from .recipes import CueRecipe
from .rollouts import Rollouts, record_rollouts
from .samples import Sampler, fresh_frames, shuffled_frames

_SUPERSAMPLING = 2
_TRAINING_FLOORS = 512
_FEWEST_LINE_PIXELS = 20


class CueFrames:
    """Draws a recipe's frames, with the cue and the picture size that `env` has."""

    def __init__(self, recipe: CueRecipe, data: TrainingData, run: Run, env: VectorEnv) -> None:
        if not isinstance(task := simulator_of(env, "learning a cue").task, LineFollowing):
            raise UsageError(f"the {task.name} task has no line to learn")
        self._recipe, self.make_envs, self._run = recipe, data.make_envs, run
        self._cue, self._size = task.cue, camera_env(env).camera.size
        self._backgrounds = [
            picture for name in recipe.backgrounds for picture in floor_textures(name, task.cue)
        ]

    @cached_property
    def white(self) -> tuple[Rollouts, Rollouts]:
        """The paper's data set, to train and to validate on. Every tenth episode is held out."""
        envs = self.make_envs(16, control="waypoint", line="paper", floor="white", randomize=0.0)
        rng = run_generator(self._run, "white")
        frames = record_rollouts(envs, self._recipe.white_frames, rng, 0.1, with_masks=True)
        shows_line = np.count_nonzero(frames.masks, axis=(1, 2)) >= _FEWEST_LINE_PIXELS
        held_out = frames.episode % 10 == 0
        return frames.rows(shows_line & ~held_out), frames.rows(shows_line & held_out)

    def validation(self, count: int) -> Rollouts:
        """Frames from across the white world's held-out part, with the recipe's augmentation."""
        held_out = self.white[1]
        chosen = held_out.rows(np.linspace(0, len(held_out.masks) - 1, count).astype(int))
        return chosen._replace(observations=self.dressed(chosen, np.random.default_rng(0)))

    def dressed(self, rollouts: Rollouts, rng: Rng) -> np.ndarray:
        """Whole frames, with the recipe's backgrounds and changes."""
        sampler = Sampler(self._recipe, self._backgrounds, rng)
        frames = zip(rollouts.observations, rollouts.masks, strict=True)
        return np.stack(
            [sampler.dress(p, mask.astype(np.float32), sampler.background()) for p, mask in frames]
        )

    def mask_batches(self, rng: Rng) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Crops and the line's coverage of them, without end."""
        if self._recipe.world == "white":
            frames, zoom = shuffled_frames(self.white[0], rng), 1
        else:
            # Floors of its own, so that evaluation's are unseen.
            floors = procedural_floors(_TRAINING_FLOORS, training_seed(rng), self._cue)
            zoom = _SUPERSAMPLING
            larger = {"image_size": (zoom * self._size[0], zoom * self._size[1])}
            envs = self.make_envs(8, larger, start="anywhere", floor=floors, distractors=16)
            frames = fresh_frames(envs, rng)
        sampler = Sampler(self._recipe, self._backgrounds, rng, zoom)
        while True:
            yield sampler.batch(frames)
