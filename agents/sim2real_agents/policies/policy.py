"""The interface that every policy offers, and the two that are not bundles."""

import inspect
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from sim2real_envs import TASKS, Camera, CameraEnv
from sim2real_envs.engine.backends import with_defaults
from sim2real_envs.engine.camera_env import camera_env
from sim2real_envs.engine.env import Simulated
from sim2real_envs.errors import UsageError, closed_on_failure
from sim2real_envs.registry import find_task, task_type
from sim2real_envs.user_code import import_file
from sim2real_wrappers.stages.clues import Clues
from sim2real_wrappers.stages.mask_noise import Noise
from sim2real_wrappers.stages.segmentation import Segmentation
from sim2real_wrappers.stages.stage import AnyEnv, Model, attach, find_stage, space_of


class Policy(ABC):
    """Acts in any env of its task, once `wrap` has prepared that env."""

    task: str
    uses_truth: bool
    """Whether it needs what only a simulator knows."""

    @property
    def trained_camera(self) -> Camera | None:
        """The camera whose pictures it needs, if it needs any in particular."""
        return None

    @abstractmethod
    def wrap(self, env: AnyEnv) -> Any:
        """Configure an env or vector env, and add the policy's stages."""

    @abstractmethod
    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        """The action for one observation of the wrapped env, or for a batch, as in SB3."""

    def wrap_at(self, env: AnyEnv, rate_hz: float | None) -> Any:
        """As `wrap`, but at this rate, if one is given, in place of the policy's own."""
        wrapped = self.wrap(env)
        if rate_hz is not None:
            base = camera_env(env)
            base.configure(base.control, rate_hz, base.action_scale.tolist())
        return wrapped

    def make_env(self, **keywords: Any) -> gym.Env:
        """The policy's task, wrapped. All keywords but `mask_noise` go to `gym.make`."""
        return self._make(gym.make, **keywords)

    def make_vec(self, num_envs: int | None, **keywords: Any) -> gym.vector.VectorEnv:
        """As `make_env`, for a batch."""
        return self._make(gym.make_vec, num_envs=num_envs, **keywords)

    def _make(self, make: Any, mask_noise: float = 0, **keywords: Any) -> Any:
        defaults = {**task_type(self.task).evaluation_keywords, **self._env_defaults(keywords)}
        with closed_on_failure(make(TASKS[self.task], **with_defaults(keywords, defaults))) as env:
            env = self.wrap_at(env, keywords.get("rate_hz"))
            return attach(env, Noise(mask_noise)) if mask_noise else env

    def _env_defaults(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Its own keywords for an env, where the user gives these."""
        return {}


def _with_true_clues(env: AnyEnv) -> AnyEnv:
    """So that a policy with no reader is scored by the boards that it brings into view."""
    base = env.unwrapped
    has_true_clues = isinstance(base, CameraEnv) and base.simulator and base.score_tracker
    return attach(env, Clues()) if has_true_clues and not find_stage(env, Clues) else env


class Expert(Policy):
    """The task's privileged expert. It ignores observations, and asks the env last wrapped."""

    uses_truth = True

    def __init__(self, task: str) -> None:
        self.task = find_task(task)
        self._base: Simulated | None = None

    def wrap(self, env: AnyEnv) -> AnyEnv:
        if not isinstance(base := env.unwrapped, Simulated):
            raise UsageError("the expert needs a simulator's truth, which this env does not have")
        self._base = base
        return _with_true_clues(env)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        if self._base is None:
            raise UsageError("the expert has no env yet: call make_env() or wrap(env) first")
        return self._base.expert_action(), None


class Controller(Policy):
    """A user's own code: a function from one observation to one action, or a class of such.

    A class is made anew for each episode, so its instances may remember the past. The observation
    is the RGB picture, or with a `segmenter` its class ids.
    """

    uses_truth = False

    def __init__(self, task: str, controller: Any, segmenter: Model | None = None) -> None:
        self.task = find_task(task)
        self._controller, self._segmenter = controller, segmenter
        is_class = inspect.isclass(controller)
        try:
            inspect.signature(controller).bind(*[None] * (not is_class))
        except TypeError as error:
            raise UsageError(
                f"a controller takes one observation, and a class takes nothing: {error}"
            ) from error
        self._running: dict[int, Any] = {}
        self._dimensions = 3 if segmenter is None else 2

    @classmethod
    def from_file(
        cls, task: str, path: Path, name: str, segmenter: Model | None = None
    ) -> "Controller":
        module = import_file(path)
        if not callable(getattr(module, name, None)):
            raise UsageError(f"{path} has no function or class {name!r}")
        return cls(task, getattr(module, name), segmenter)

    def wrap(self, env: AnyEnv) -> AnyEnv:
        if self._segmenter is not None:
            env = attach(env, Segmentation(self._segmenter, "ids"))
        self._dimensions, self._running = len(space_of(env).shape), {}
        return _with_true_clues(env)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        is_batch = np.ndim(observation) > self._dimensions
        batch = observation if is_batch else [observation]
        for world, starts in enumerate(np.broadcast_to(episode_start, len(batch))):
            if starts or world not in self._running:
                is_class = inspect.isclass(self._controller)
                self._running[world] = self._controller() if is_class else self._controller
        given = [self._running[world](one) for world, one in enumerate(batch)]
        try:
            actions = np.array(given, np.float32)
        except (TypeError, ValueError) as error:
            raise UsageError(f"a controller must return numbers, got {given[0]!r:.80}") from error
        return actions if is_batch else actions[0], None
