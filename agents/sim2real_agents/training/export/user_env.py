"""The env that a model acts in, whichever kind it is: single, batched, or one of SB3's."""

from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor

from sim2real_envs import Camera
from sim2real_envs.engine.camera_env import CameraEnv
from sim2real_envs.engine.env import LatestStep, Simulated
from sim2real_envs.errors import UsageError
from sim2real_wrappers.sb3 import SB3VecEnv
from sim2real_wrappers.stages.stage import (
    StageWrapper,
    VectorStageWrapper,
    changes_space,
    wrappers_of,
)

_OURS = StageWrapper, VectorStageWrapper
_CHANGING = (
    gym.ObservationWrapper,
    gym.ActionWrapper,
    gym.vector.VectorObservationWrapper,
    gym.vector.VectorActionWrapper,
)
_HARMLESS = (
    *_OURS,
    Monitor,
    gym.RewardWrapper,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.RecordEpisodeStatistics,
    gym.wrappers.TimeLimit,
    gym.vector.VectorRewardWrapper,
    gym.wrappers.vector.RecordEpisodeStatistics,
)
_HARMLESS_IN_SB3 = (
    vec_env.VecCheckNan,
    vec_env.VecMonitor,
    vec_env.VecTransposeImage,
    vec_env.VecVideoRecorder,
)


class UserEnv:
    """Refuses the wrappers that plainly change observations or actions. It steps only simulators.

    Attributes:
        envs: the Gymnasium envs in this process: one batch, or each single env.
        normaliser: the `VecNormalize` around them, which `reset` and `step` go beneath.
        suspects: the names of the wrappers that only their behaviour can clear.
    """

    def __init__(self, env: Any) -> None:
        self.normaliser: vec_env.VecNormalize | None = None
        while isinstance(env, vec_env.VecEnvWrapper):
            if type(env) is vec_env.VecNormalize and self.normaliser is None:
                self.normaliser = env
            elif not any(_acts_as(type(env), known) for known in _HARMLESS_IN_SB3):
                raise cannot_hold(type(env).__name__)
            env = env.venv
        if isinstance(env, gym.Env):
            env = vec_env.DummyVecEnv([lambda: env])
        if isinstance(env, SB3VecEnv) and not _acts_as(type(env), SB3VecEnv):
            raise cannot_hold(type(env).__name__, "steps in a way of its own")
        self._batch: Any = env.env if isinstance(env, SB3VecEnv) else env
        if not isinstance(self._batch, VectorEnv | vec_env.DummyVecEnv | vec_env.SubprocVecEnv):
            raise UsageError(f"expected a Gymnasium env or SB3's, got {type(env).__name__}")
        base: Any = self._batch.unwrapped
        self._is_remote = isinstance(base, AsyncVectorEnv | vec_env.SubprocVecEnv)
        self.envs: list[Any] = [] if self._is_remote else [self._batch]
        if isinstance(base, SyncVectorEnv | vec_env.DummyVecEnv):
            self.envs = base.envs
        wrappers = [w for each in (self._batch, *self.envs) for w in wrappers_of(each)]
        for wrapper in wrappers:
            if not isinstance(wrapper, _OURS) and _plainly_changes(wrapper):
                raise cannot_hold(type(wrapper).__name__)
        self._monitors = [wrapper for wrapper in wrappers if isinstance(wrapper, Monitor)]
        self.suspects = sorted({type(w).__name__ for w in wrappers if not _is_harmless(w)})
        if self._is_remote:
            self.is_simulated = not base.closed and all(
                self._ask("has_wrapper_attr", "latest_step")
            )
            self.suspects.append("a wrapper in the model's own envs")
        else:
            self.is_simulated = all(isinstance(each.unwrapped, Simulated) for each in self.envs)

    @property
    def count(self) -> int:
        return self._batch.num_envs

    @property
    def camera(self) -> Camera:
        return self.settings("camera")[0]

    @property
    def layer(self) -> str:
        return next(iter(self.settings("layer")), "colour")

    @contextmanager
    def unrecorded(self) -> Iterator[None]:
        """Keeps an export's episodes out of the training's logs, whose files may be closed."""
        states = [vars(monitor) for monitor in self._monitors]
        for monitor, state in zip(self._monitors, states, strict=True):
            lists = {name: [*each] for name, each in state.items() if type(each) is list}
            monitor.__dict__ = state | lists | {"results_writer": None, "allow_early_resets": True}
        try:
            yield
        finally:
            for monitor, state in zip(self._monitors, states, strict=True):
                monitor.__dict__ = state | {"needs_reset": False}

    def settings(self, name: str) -> list[Any]:
        """An attribute of each of our envs that can be asked."""
        if self._is_remote and self.is_simulated:
            return self._ask("get_wrapper_attr", name)
        bases = (env.unwrapped for env in self.envs)
        return [attrgetter(name)(base) for base in bases if isinstance(base, CameraEnv)]

    def reset(self, seed: int) -> np.ndarray:
        if not self.is_simulated:
            raise UsageError("an export resets only simulators")
        if isinstance(self._batch, VectorEnv):
            return self._batch.reset(seed=seed)[0]
        self._batch.seed(seed)
        return self._batch.reset()

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The observations, and which worlds have ended."""
        if not isinstance(self._batch, VectorEnv):
            observations, _, ended, _ = self._batch.step(actions)
            return observations, ended
        observations, _, terminated, truncated, _ = self._batch.step(actions)
        ended = terminated | truncated
        if ended.any() and self._batch.metadata["autoreset_mode"] is AutoresetMode.DISABLED:
            self._batch.reset(options={"reset_mask": ended.copy()})
        return observations, ended

    def latest_step(self) -> LatestStep:
        parts = [env.unwrapped.latest_step() for env in self.envs]
        fields = zip(*(parts or self._ask("latest_step")), strict=True)
        return LatestStep(*map(np.concatenate, fields))

    def _ask(self, method: str, *arguments: Any) -> list[Any]:
        """Each env in another process."""
        base = self._batch.unwrapped
        call = base.call if isinstance(base, AsyncVectorEnv) else base.env_method
        return list(call(method, *arguments))


def _plainly_changes(wrapper: Any) -> bool:
    return isinstance(wrapper, _CHANGING) or any(
        changes_space(wrapper, name) for name in ("observation_space", "action_space")
    )


def _is_harmless(wrapper: Any) -> bool:
    return any(_acts_as(type(wrapper), known) for known in _HARMLESS)


def _acts_as(own: type, known: type) -> bool:
    """A subclass does, unless it steps, resets or observes in a way of its own."""
    names = "step", "step_async", "step_wait", "reset", "observation"
    return all(getattr(own, name, None) == getattr(known, name, None) for name in names)


def cannot_hold(wrapper: str, effect: str = "changes observations or actions") -> UsageError:
    return UsageError(
        f"{wrapper} {effect}, and a bundle cannot hold it: train with the wrappers of "
        "sim2real_wrappers, such as FrameStack, and set the pace with rate_hz"
    )


def cannot_try(wrapper: str) -> UsageError:
    return UsageError(
        f"an export steps only simulators, so it cannot tell what {wrapper} does: pass env=, a "
        "simulator that is wrapped in the same way"
    )
