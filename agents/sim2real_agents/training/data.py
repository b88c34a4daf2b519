"""The envs and recordings that a plan's learner learns from."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from sim2real_envs import TASKS
from sim2real_envs.engine.backends import with_defaults
from sim2real_wrappers.stages.camera_match import CameraMatch
from sim2real_wrappers.stages.stage import attach

from .job import Plan
from .learners.learner import Demonstrations


class PlannedData(ExitStack):
    """A plan's `TrainingData`. Use it in a `with`, which closes every env that it has made."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._plan, self.variants = plan, plan.training.variants

    def make_envs(
        self, count: int, force: Mapping[str, Any] | None = None, **defaults: Any
    ) -> VectorEnv:
        plan, training = self._plan, self._plan.training
        keywords = {**plan.job.keywords, **(force or {})}
        view, shrunk = training.view(plan.observation, plan.recipe, keywords)
        defaults = {**view, **defaults, **training.keywords, "num_envs": count}
        seed = 2**30 + plan.job.seed  # far from evaluation's
        envs = gym.make_vec(TASKS[training.task.name], **with_defaults(keywords, defaults, seed))
        self.callback(envs.close)
        stages = training.stages(plan.observation, plan.recipe)
        for stage in [CameraMatch(shrunk), *stages] if shrunk else stages:
            envs = attach(envs, stage)
        return envs

    def demonstrations(self, envs: VectorEnv) -> Demonstrations | None:
        recordings, read = self._plan.job.recordings, self._plan.job.read_recordings
        return read(recordings, envs) if recordings and read else None
