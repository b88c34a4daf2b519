"""`UnityBridge`: a Unity scene as a Gymnasium env, or as a batch with a slot for each agent."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv

from sim2real_envs.engine.backends import ExternalBackend, Keywords
from sim2real_envs.engine.spaces import space_of_batch
from sim2real_envs.errors import (
    UsageError,
    check_count,
    check_range,
    closed_on_failure,
    import_extra,
)
from sim2real_envs.settings import check_keywords

from .actions import action_tuple
from .description import SceneDescription, SceneKeywords
from .slots import Slot, Slots
from .specs import Scene

_EXACT_SEEDS = 2**24  # a parameter is a float32
_BONUS_FACTOR = 2  # a goal's reward is more than this many times a usual step's
_USUAL_SHARE = 0.99  # of steps, since a checkpoint may pay as much as the goal


class _Bridge(SceneDescription):
    """Opens, steps and closes a scene, as a batch of `count` agents."""

    np_random: Any
    _scene: Scene | None = None
    _send_parameter: Callable[[str, float], None] | None = None

    def __init__(self, file_name: Any, count: int | None, keywords: dict[str, Any]) -> None:
        names = SceneKeywords._fields
        told = SceneKeywords(**{name: keywords.pop(name) for name in names if name in keywords})
        self._scene, self._has_reset = file_name if isinstance(file_name, Scene) else None, False
        with closed_on_failure(self):
            if told.success_reward is not None:
                check_range("success_reward", told.success_reward, -3e38, 3e38)
            super().__init__(told)
            if self._scene is None:
                self._scene = self._connect(file_name, keywords)
            elif keywords:
                raise UsageError(
                    f"{next(iter(keywords))} is for a build: set it on your own UnityEnvironment"
                )
            self._slots = Slots(self._scene, told.behavior, count)
            # Unity's own client has no public way to tell.
            is_blind = keywords.get("no_graphics") or getattr(file_name, "_no_graphics", False)
            self._read_spec(self._slots.behavior, self._slots.spec, has_graphics=not is_blind)

    def noise_streams(self) -> np.ndarray:
        streams = self.np_random.integers(2**63, size=(self._slots.count, 2), dtype=np.uint64)
        streams[:, 0] = [(index << 32) + s.episodes for index, s in enumerate(self._slots.slots)]
        return streams

    def set_parameter(self, name: str, value: float) -> None:
        """Set one of the scene's environment parameters, from the next step or reset on."""
        if self._send_parameter is None:
            raise UsageError("set parameters through your UnityEnvironment's own side channel")
        self._send_parameter(name, value)

    def close(self, **_: Any) -> None:
        """Close the scene, and end its build."""
        scene, self._scene = self._scene, None
        self.closed, self._has_reset = True, False
        if scene is not None:
            scene.close()

    def _connect(self, file_name: Any, keywords: dict[str, Any]) -> Scene:
        connection_type = import_extra(f"{__package__}.connection", "unity").Connection
        check_keywords(keywords, connection_type, also=SceneKeywords._fields)
        connection = connection_type(file_name and str(file_name), **keywords)
        self._send_parameter = connection.set_parameter
        return connection

    def _restart(self, seed: int | None) -> list[Slot]:
        if self._scene is None:
            raise UsageError("the bridge is closed")
        if seed is not None and self._send_parameter:
            self._send_parameter("seed", seed % _EXACT_SEEDS)
        with closed_on_failure(self):
            slots, self._has_reset = self._slots.reset(), True
        return slots

    def _act(self, actions: Any, idle: np.ndarray) -> list[Slot]:
        if not self._has_reset:
            raise gym.error.ResetNeeded("call reset() before step()")
        given = action_tuple(actions, len(idle), *self._spec.action_spec)
        given.continuous[:] *= self._gains
        with closed_on_failure(self):
            slots = self._slots.step(given, idle)
            for sensor in self._observed:
                sensor.watch(slots[0].observations)
        return slots

    def _seen(self, slots: list[Slot], with_endings: bool) -> Any:
        agents = [(s.ending if s.ending and with_endings else s).observations for s in slots]
        with closed_on_failure(self):
            return self._observations(agents)

    def _outcome(self, slots: list[Slot]) -> tuple[Any, ...]:
        """As a batch's `step` gives it."""
        truncated = np.array([bool(slot.ending and slot.ending.is_timeout) for slot in slots])
        terminated = np.array([slot.ending is not None for slot in slots]) & ~truncated
        with closed_on_failure(self):
            verdicts = [self._is_success(slot) for slot in slots]
        info = self._info(slots) | {
            "is_success": np.array(verdicts, bool),
            "_is_success": np.array([verdict is not None for verdict in verdicts]),
        }
        rewards = np.array([slot.reward for slot in slots])
        return self._seen(slots, with_endings=True), rewards, terminated, truncated, info

    def _is_success(self, slot: Slot) -> bool | None:
        """The protocol does not say, so the last reward must. None is for one that does not."""
        if slot.ending is None or slot.ending.is_timeout:
            return False
        reward, others = slot.ending.reward, self._slots.step_rewards
        if self._told.success_reward is not None:
            return reward > self._told.success_reward
        if reward <= 0:
            return False
        if others and reward > _BONUS_FACTOR * np.quantile(others, _USUAL_SHARE, method="higher"):
            return True
        if self._camera:  # it acts as a task, whose episodes are scored
            raise UsageError(
                f"an episode ended with a reward of {reward:.3g}, much like any other step's, so "
                "a goal cannot be told from a crash: give success_reward=, which only a goal's "
                "last reward exceeds"
            )
        return None

    def _info(self, slots: list[Slot]) -> dict[str, np.ndarray]:
        info = {"is_away": np.array([slot.is_away for slot in slots])}
        if slots[0].forbidden is not None:
            info["action_mask"] = ~np.array([slot.forbidden for slot in slots])
        return info | {f"_{key}": np.ones(len(slots), bool) for key in info}


class UnityBridge(_Bridge, gym.Env):
    """One agent of a Unity scene, as an env. Any others get zero actions.

    The spaces are the agent's own sensors and actions, or with `task=` that task's. The reward is
    the agent's plus its group's. `EndEpisode` terminates an episode, and `MaxStep` truncates it.
    If the scene fails, the bridge closes and raises `UnityError`.

    Args:
        file_name: a build to launch, your own `mlagents_envs.UnityEnvironment`, or None to wait
            for the Editor. Closing the bridge closes it.
        keywords: `task`, `behavior`, `segmentation`, `palette`, `robot`, `fov_deg`, `rate_hz`,
            `image_size` and `success_reward` describe the scene. `port`, `seed`, `parameters`,
            `engine`, `no_graphics`, `arguments` and `timeout_s` are for a build or the Editor.
            `docs/unity.md` explains each.
    """

    def __init__(self, file_name: Any = None, **keywords: Any) -> None:
        super().__init__(file_name, 1, keywords)
        self._has_ended = False

    def _set_spaces(self, observed: spaces.Space, acted: spaces.Space) -> None:
        self.observation_space, self.action_space = observed, acted

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        _refuse(options or {})
        super().reset(seed=seed)
        has_restarted = self._has_reset and self._has_ended and seed is None
        slots, self._has_ended = self._slots.slots if has_restarted else self._restart(seed), False
        return _first(self._seen(slots, with_endings=False)), _first_info(self._info(slots))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        batch = {k: [v] for k, v in action.items()} if isinstance(action, Mapping) else [action]
        *outcome, info = self._outcome(self._act(batch, np.zeros(1, bool)))
        observation, reward, terminated, truncated = map(_first, outcome)
        self._has_ended = terminated or truncated
        return observation, reward, terminated, truncated, _first_info(info)


class UnityVectorBridge(_Bridge, VectorEnv):
    """As `UnityBridge`, for `num_envs` agents, or with None for all that the scene starts with.

    An ended slot restarts at the next step, or at once by `reset(options={"reset_mask": ended})`.
    While it has no agent, `info["is_away"]` marks it.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(self, file_name: Any = None, num_envs: int | None = None, **keywords: Any) -> None:
        count = None if num_envs is None else check_count("num_envs", num_envs)
        super().__init__(file_name, count, keywords)
        self._ended = np.zeros(self.num_envs, bool)

    def _set_spaces(self, observed: spaces.Space, acted: spaces.Space) -> None:
        self.num_envs = self._slots.count
        self.single_observation_space, self.single_action_space = observed, acted
        self.observation_space = space_of_batch(observed, self.num_envs)
        self.action_space = space_of_batch(acted, self.num_envs)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        options = dict(options or {})
        mask = options.pop("reset_mask", None)
        _refuse(options)
        if mask is not None and self._has_reset and self._ended[mask].all():
            slots, self._ended[mask] = self._slots.slots, False
        elif mask is None or np.all(mask):
            first = seed[0] if np.ndim(seed) else seed
            super().reset(seed=None if first is None else int(first))
            slots, self._ended[:] = self._restart(first), False
        else:
            raise UsageError(
                "Unity restarts an agent when its episode ends, or all of them at once"
            )
        return self._seen(slots, with_endings=False), self._info(slots)

    def step(self, actions: Any) -> tuple[Any, ...]:  # type: ignore[override]
        outcome = self._outcome(self._act(actions, self._ended))
        self._ended = outcome[2] | outcome[3]
        return outcome


def _with_defaults(keywords: Keywords, defaults: Keywords, seed: int | None) -> dict[str, Any]:
    """A scene has its own robot, looks and number of agents, so few defaults mean anything."""
    kept = {"image_size": defaults["image_size"]} if "image_size" in defaults else {}
    if "num_envs" in defaults:
        kept["num_envs"] = None
    is_users_own = isinstance(keywords.get("file_name"), Scene)  # which they have seeded
    return {**kept, **keywords} | ({} if seed is None or is_users_own else {"seed": seed})


BACKEND = ExternalBackend(UnityBridge, UnityVectorBridge, _with_defaults)
"""What `backend="unity"` makes."""


def _refuse(options: dict[str, Any]) -> None:
    if options:
        raise UsageError(f"a Unity scene takes no reset options, got {', '.join(options)}")


def _first_info(info: dict[str, np.ndarray]) -> dict[str, Any]:
    return {key: _first(rows) for key, rows in info.items() if info.get(f"_{key}", [False])[0]}


def _first(batch: Any) -> Any:
    if isinstance(batch, dict):
        return {key: _first(value) for key, value in batch.items()}
    return batch[0] if batch.ndim > 1 else batch.item()
