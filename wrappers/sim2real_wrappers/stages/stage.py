"""A stage works on arrays of N worlds. Two adapters make it a wrapper of either kind."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, TypeAlias, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from sim2real_envs.engine.camera_env import AnyEnv, CameraEnv
from sim2real_envs.engine.env import LIVE_KEYWORDS
from sim2real_envs.engine.spaces import space_of_batch
from sim2real_envs.errors import UsageError

Model: TypeAlias = Callable[[np.ndarray], np.ndarray]
"""Any function of a batch of observations."""


class Stage(ABC):
    """One step between an env and a policy: a transform of N worlds' observations.

    `StageWrapper` and `VectorStageWrapper` make any stage a wrapper. An instance serves one env,
    and keeps each argument of its constructor as an attribute of the same name.
    """

    model: Any = None
    """What it computes its output with. None takes the simulator's truth, if it needs any."""
    true_layer: ClassVar[str | None] = None
    """What it has the simulator observe, if it has no model."""
    is_stored: ClassVar[bool] = True
    """False for one that serves training alone, which a bundle leaves out."""
    passes_through: ClassVar[bool] = False
    """Whether it only watches, and returns any observation as it is."""

    @abstractmethod
    def connect(self, env: AnyEnv) -> Any:
        """Check and prepare the env. Return the space of one world's output, if it changes."""

    @abstractmethod
    def __call__(self, batch: np.ndarray) -> np.ndarray:
        """Transform one observation from each world."""

    def reset(self, mask: np.ndarray) -> None:  # noqa: B027
        """Forget the past of these worlds."""

    def restart(self, batch: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Transform the first observations of these worlds. No time has passed in the others."""
        self.reset(mask)
        return self(batch)

    def settings(self) -> dict[str, Any]:
        """The arguments that make another like it, as a bundle stores them."""
        return {name: vars(self)[name] for name in inspect.signature(type(self)).parameters}


StageType = TypeVar("StageType", bound=Stage)


class _HandsSettingsOn:
    """Plain assignment, as in `DummyVecEnv.set_attr`, would stop at the outermost wrapper."""

    def __setattr__(self: Any, name: str, value: Any) -> None:
        if name in LIVE_KEYWORDS:
            setattr(self.unwrapped, name, value)
        else:
            super().__setattr__(name, value)


class StageWrapper(_HandsSettingsOn, gym.ObservationWrapper):
    """Makes any `Stage` a wrapper of a single env: `StageWrapper(env, MyStage())`."""

    def __init__(self, env: gym.Env, stage: Stage) -> None:
        if isinstance(env, VectorEnv):
            raise UsageError(f"this is a batch: use sim2real_wrappers.vector.{type(self).__name__}")
        super().__init__(env)
        self.stage, self.observation_space = stage, stage.connect(env)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self.stage.restart(_batch_of(observation), np.ones(1, bool))[0], info

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return self.stage(_batch_of(observation))[0]


def _batch_of(observation: Any) -> Any:
    return [observation] if isinstance(observation, dict) else observation[None]


class VectorStageWrapper(_HandsSettingsOn, VectorWrapper):
    """Makes any `Stage` a wrapper of a vector env, and resets it as each world restarts."""

    def __init__(self, env: VectorEnv, stage: Stage) -> None:
        if not isinstance(env, VectorEnv):
            raise UsageError(f"this is a single env: use sim2real_wrappers.{type(self).__name__}")
        if env.metadata.get("autoreset_mode") is AutoresetMode.SAME_STEP:
            raise UsageError("same-step autoreset is not supported: use next-step or disabled")
        super().__init__(env)
        self.stage, self.single_observation_space = stage, stage.connect(env)
        if not stage.passes_through:
            self.observation_space = space_of_batch(self.single_observation_space, env.num_envs)
        self._ended = np.zeros(env.num_envs, bool)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        batch, info = self.env.reset(seed=seed, options=options)
        self._ended[mask] = False
        return self.stage.restart(batch, mask), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        batch, rewards, terminated, truncated, info = self.env.step(actions)
        self.stage.reset(self._ended)
        self._ended = terminated | truncated
        return self.stage(batch), rewards, terminated, truncated, info


def attach(env: AnyEnv, stage: Stage) -> Any:
    """Wrap an env or a vector env."""
    return (
        VectorStageWrapper(env, stage) if isinstance(env, VectorEnv) else StageWrapper(env, stage)
    )


def wrappers_of(env: Any) -> Iterator[Any]:
    """From the outside in."""
    while env is not env.unwrapped:
        yield env
        env = env.env


def stages_of(env: AnyEnv) -> list[Stage]:
    """In the order that observations pass through them."""
    wrappers = reversed(list(wrappers_of(env)))
    return [w.stage for w in wrappers if isinstance(w, StageWrapper | VectorStageWrapper)]


def find_stage(env: AnyEnv, kind: type[StageType]) -> StageType | None:
    """The first stage of that type around the env."""
    return next((stage for stage in stages_of(env) if isinstance(stage, kind)), None)


def count_worlds(env: AnyEnv) -> int:
    """One for a single env."""
    return env.num_envs if isinstance(env, VectorEnv) else 1


def changes_space(wrapper: Any, name: str) -> bool:
    """Its `observation_space` or `action_space`."""
    if isinstance(wrapper, VectorEnv):  # a batch's own can take gigabytes to compare
        name = f"single_{name}"
    return getattr(wrapper, name) != getattr(wrapper.env, name)


def space_of(env: AnyEnv) -> Any:
    """The space of one world's observation, which must be one array."""
    space = env.single_observation_space if isinstance(env, VectorEnv) else env.observation_space
    if not isinstance(space, gym.spaces.Box):
        raise UsageError(f"this wrapper needs one camera's observation, got {space}")
    return space


def observe_truth(env: AnyEnv, layer: str) -> None:
    """Have the simulator under `env` observe a layer of truth in place of colour."""
    base = env.unwrapped
    if not isinstance(base, CameraEnv):
        raise UsageError(f"{type(base).__name__} has no true {layer}: pass a model")
    if base.layer == layer:
        return
    for wrapper in wrappers_of(env):
        is_stage = isinstance(wrapper, StageWrapper | VectorStageWrapper)
        if is_stage and wrapper.stage.passes_through and wrapper.stage.model is None:
            continue
        kinds = gym.ObservationWrapper, gym.vector.VectorObservationWrapper, VectorStageWrapper
        if isinstance(wrapper, kinds) or changes_space(wrapper, "observation_space"):
            raise UsageError(
                f"{type(wrapper).__name__} already changes the observation, so the true {layer} "
                "cannot replace it: apply this wrapper first"
            )
    base.observe(layer)
