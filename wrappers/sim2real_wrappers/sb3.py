"""Stable-Baselines3's vector interface on a Gymnasium vector env."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.wrappers.vector import DictInfoToList, NormalizeObservation, NormalizeReward
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from sim2real_envs.engine.env import Simulated
from sim2real_envs.errors import UsageError

from .stages.stage import wrappers_of

_SPACES = "observation_space", "action_space"
# The first refuses to reset one world alone, and the second then forgets every world's return.
_UNFIT_WRAPPERS = {
    NormalizeObservation: "put SB3's VecNormalize around SB3VecEnv in its place",
    NormalizeReward: "put SB3's VecNormalize around SB3VecEnv in its place",
    DictInfoToList: "leave it out, since SB3VecEnv gives a list of infos",
}


class SB3VecEnv(VecEnv):
    """Resets ended worlds within the step, as SB3 expects, and logs episodes like `VecMonitor`."""

    def __init__(self, env: VectorEnv) -> None:
        if not isinstance(env, VectorEnv):
            raise UsageError(
                "SB3VecEnv takes a batch from gym.make_vec. SB3 takes a single env as it is"
            )
        if env.metadata.get("autoreset_mode") is AutoresetMode.SAME_STEP:
            raise UsageError("same-step autoreset is not supported: use next-step or disabled")
        for kind, advice in _UNFIT_WRAPPERS.items():
            if any(isinstance(wrapper, kind) for wrapper in wrappers_of(env)):
                raise UsageError(f"Gymnasium's {kind.__name__} cannot serve SB3: {advice}")
        self.env: Any = env
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        self._shortcut = {"draw_others": False} if isinstance(env.unwrapped, Simulated) else {}
        self._returns, self._lengths = np.zeros(env.num_envs), np.zeros(env.num_envs, int)
        self._started_s = time.monotonic()

    def reset(self) -> Any:
        if any(options != self._options[0] for options in self._options):
            raise UsageError("a batch takes the same reset options for every world")
        observations, info = self.env.reset(
            seed=list(self._seeds), options=self._options[0] or None
        )
        self.reset_infos = _split(info, self.num_envs)
        self._reset_seeds()
        self._reset_options()
        self._returns[:], self._lengths[:] = 0, 0
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.env.step(self._actions)
        infos, ended = _split(info, self.num_envs), terminated | truncated
        self._returns += rewards
        self._lengths += 1
        for world_info, timed_out in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            world_info["TimeLimit.truncated"] = timed_out
        if ended.any():
            firsts, info = self.env.reset(options={"reset_mask": ended.copy(), **self._shortcut})
            worlds = np.flatnonzero(ended)
            for world, first_info in zip(
                worlds.tolist(), _split(info, len(worlds), worlds), strict=True
            ):
                self.reset_infos[world] = first_info
                infos[world]["terminal_observation"] = _swap(observations, firsts, world)
                infos[world]["episode"] = {
                    "r": float(self._returns[world]),
                    "l": int(self._lengths[world]),
                    "t": time.monotonic() - self._started_s,
                }
            self._returns[ended], self._lengths[ended] = 0, 0
        return observations, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        return list(self.env.render() or [])

    def _holder_of(self, name: str) -> Any:
        return next((w for w in wrappers_of(self.env) if hasattr(w, name)), self.env.unwrapped)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        holder = self if attr_name in _SPACES else self._holder_of(attr_name)
        return [getattr(holder, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        """Set what the batch or one of its wrappers already has, such as `randomize`."""
        self._require_everyone(indices)
        holder = self._holder_of(attr_name)
        if not hasattr(holder, attr_name):
            raise UsageError(f"the env has no attribute {attr_name!r}, so none would take effect")
        setattr(holder, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any
    ) -> list[Any]:
        """Call it once, on the batch. A result with a row for each world is split."""
        if method_name == "get_wrapper_attr":
            return self.get_attr(args[0], indices)
        self._require_everyone(indices)
        if method_name in ("reset", "step"):
            raise UsageError(f"call the VecEnv's own {method_name}, which keeps count of episodes")
        result: Any = True
        if method_name == "set_wrapper_attr":
            self.set_attr(*args)
        else:
            result = getattr(self._holder_of(method_name), method_name)(*args, **kwargs)
        if method_name == "render" and result is not None:
            result = np.array(result)
        return [self._share(result, world) for world in self._get_indices(indices)]

    def _require_everyone(self, indices: Any) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise UsageError(
                "the worlds of a batch share their attributes and methods: leave out indices"
            )

    def _share(self, result: Any, world: int) -> Any:
        if isinstance(result, dict):
            return {name: self._share(part, world) for name, part in result.items()}
        has_rows = isinstance(result, np.ndarray) and result.shape[:1] == (self.num_envs,)
        return result[world] if has_rows else result

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        # `evaluate_policy` asks for a Monitor before it trusts `info["episode"]`.
        found = wrapper_class is Monitor or any(
            isinstance(w, wrapper_class) for w in wrappers_of(self.env)
        )
        return [found for _ in self._get_indices(indices)]


def _split(info: dict[str, Any], count: int, rows: Any = slice(None)) -> list[dict[str, Any]]:
    infos: list[dict[str, Any]] = [{} for _ in range(count)]
    for key, values in info.items():
        if not key.startswith("_") and isinstance(values, np.ndarray):
            chosen = values[rows].tolist() if values.ndim == 1 else values[rows]
            for world_info, value in zip(infos, chosen, strict=True):
                world_info[key] = value
            if (present := info.get(f"_{key}")) is not None and not present[rows].all():
                for absent in np.flatnonzero(~present[rows]):
                    del infos[absent][key]
    return infos


def _swap(observations: Any, firsts: Any, world: int) -> Any:
    """Put a world's first observation in place of its last, and return the last."""
    if isinstance(observations, dict):
        return {name: _swap(batch, firsts[name], world) for name, batch in observations.items()}
    last = observations[world].copy()
    observations[world] = firsts[world]
    return last
