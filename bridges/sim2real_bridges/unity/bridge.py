"""`UnityBridge`: a Unity scene as a Gymnasium env, or as a batch with a slot for each agent."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv

from sim2real_envs import Camera
from sim2real_envs.engine.render.camera import resized
from sim2real_envs.engine.spaces import space_of_batch
from sim2real_envs.engine.vehicles.robot import AnyRobot, find_robot
from sim2real_envs.errors import (
    UsageError,
    check_count,
    check_keywords,
    check_range,
    closed_on_failure,
    import_extra,
)
from sim2real_envs.registry import task_type

from .actions import action_space, action_tuple
from .sensors import Palette, sensors_of
from .slots import Slot, Slots
from .specs import UnityError

_EXACT_SEEDS = 2**24  # a parameter is a float32
_BONUS_FACTOR = 2  # a goal's reward is more than this many times a usual step's
_USUAL_SHARE = 0.99  # of steps, since a checkpoint may pay as much as the goal


class _Scene:
    """What both bridges offer. `docs/unity.md` explains the keywords."""

    training_hint = "See what a scene must expose in docs/unity.md"
    control = "velocity"
    np_random: Any

    def _open(
        self,
        count: int | None,
        file_name: Any,
        *,
        task: str | None = None,
        behavior: str | None = None,
        segmentation: str | None = None,
        palette: Sequence[Sequence[int]] | None = None,
        robot: AnyRobot | None = None,
        fov_deg: Any = None,
        rate_hz: float | None = None,
        image_size: tuple[int, int] | None = None,
        success_reward: float | None = None,
        render_mode: None = None,
        **connecting: Any,
    ) -> None:
        if success_reward is not None:
            check_range("success_reward", success_reward, -3e38, 3e38)
        self._success_reward = success_reward
        self._own_robot, self._own_rate_hz = robot and find_robot(robot), rate_hz
        self._fov_deg, self._image_size, self._colours = fov_deg, image_size, palette
        self.layer, self._has_reset, self._gains = "colour", False, 1.0
        self._camera: Camera | None = None
        self._describe_task(task or "campus")
        if not hasattr(file_name, "get_steps"):
            connection = import_extra(f"{__package__}.connection", "unity").Connection
            check_keywords(connecting, connection, self._open)
            self._scene = connection(file_name and str(file_name), **connecting)
        elif connecting:
            raise UsageError(
                f"{next(iter(connecting))} is for a build: set it on your own UnityEnvironment"
            )
        else:
            self._scene = file_name
        with closed_on_failure(self):
            self._slots = Slots(self._scene, behavior, count)
            self._sensors, self._labels = sensors_of(
                self._slots.spec.observation_specs, segmentation
            )
            self.has_only_labels = bool(self._labels) and not any(s.is_rgb for s in self._sensors)
            if self._labels and not self._sensors:
                self._sensors = [self._labels]
            if not self._sensors:
                raise UnityError(f"the agents of {self._slots.behavior} observe nothing")
            has_camera = self._labels or any(sensor.is_picture for sensor in self._sensors)
            if has_camera and getattr(self._scene, "_no_graphics", False):
                raise UnityError("with no_graphics, the scene's cameras would show only grey")
            self.adopt(task) if task or image_size else self._describe()

    def adopt(self, task: str | None, camera: Camera | None = None) -> None:
        """Hold the scene to a task's spaces: one RGB camera, and the robot's actions."""
        self._describe_task(task or self.task.name)
        axes, branches = self._slots.spec.action_spec
        if branches or axes != len(self.action_scale):
            raise UnityError(
                f"the {self.task.name} task has {len(self.action_scale)} continuous actions, and "
                f"{self._slots.behavior} has {axes}, and {len(branches)} discrete ones"
            )
        seen = next((sensor for sensor in self._sensors if sensor.is_rgb), self._labels)
        if seen is None:
            raise UnityError(f"{self._slots.behavior} has no RGB camera that is not stacked")
        own, size = self.robot.camera, self._image_size or seen.shape[:2]
        self._camera = Camera(size, self._fov_deg or own.fov_deg, own.mount)
        self._sensors = [seen]
        self._describe()

    @property
    def camera(self) -> Camera:
        if self._camera is None:
            self.adopt(None)
        return self._camera  # type: ignore[return-value]

    def configure(
        self, control: str, rate_hz: float, action_scale: Sequence[float] | None = None
    ) -> None:
        """The scene sets its own pace, so only the scale can change."""
        if (control, rate_hz) != (self.control, self.rate_hz):
            raise UsageError(
                f"the scene takes velocities at rate_hz={self.rate_hz:g}, and not {control} "
                f"actions at {rate_hz:g}"
            )
        self.action_scale = self.robot.action_scale(control, 1, action_scale)
        self._gains = self.action_scale / self.robot.action_scale(control, 1)

    def observe(self, layer: str) -> None:
        """Make `labels` the observation: the segmentation camera's class ids."""
        if layer != "labels" or self._labels is None:
            raise UsageError(
                f"the scene has no true {layer}. For labels, name its colour-coded camera with "
                "segmentation="
            )
        classes = self.task.palette()
        self._palette = Palette(classes if self._colours is None else self._colours, len(classes))
        self.layer = layer
        self._describe()

    def noise_streams(self) -> np.ndarray:
        """As a simulator's, for `MaskNoise`."""
        streams = self.np_random.integers(2**63, size=(self._slots.count, 2), dtype=np.uint64)
        streams[:, 0] = [(index << 32) + s.episodes for index, s in enumerate(self._slots.slots)]
        return streams

    def set_parameter(self, name: str, value: float) -> None:
        """An environment parameter, which goes with the next step or reset."""
        if not hasattr(self._scene, "set_parameter"):
            raise UsageError("set parameters through your UnityEnvironment's own side channel")
        self._scene.set_parameter(name, value)

    def close(self, **_: Any) -> None:
        self.closed = True
        self._has_reset = False
        if scene := vars(self).pop("_scene", None):
            scene.close()

    def _describe_task(self, name: str) -> None:
        self.task = task_type(name)
        self.robot = self._own_robot or find_robot(self.task.default_robot)
        self.rate_hz = check_range(
            "rate_hz", self._own_rate_hz or self.task.default_rate_hz, 1, 1000
        )
        self.action_scale = self.robot.action_scale(self.control, 1)

    def _describe(self) -> None:
        boxes: dict[str, spaces.Space] = {sensor.name: sensor.space for sensor in self._sensors}
        observed: spaces.Space = spaces.Dict(boxes) if len(boxes) > 1 else boxes.popitem()[1]
        if self.layer == "labels":
            size = self._camera.size if self._camera else self._labels.shape[:2]  # type: ignore[union-attr]
            observed = spaces.Box(0, len(self.task.classes) - 1, size, np.uint8)
        elif self._camera:
            observed = spaces.Box(0, 255, (*self._camera.size, 3), np.uint8)
        self._set_spaces(observed, action_space(*self._slots.spec.action_spec))

    def _set_spaces(self, observed: spaces.Space, acted: spaces.Space) -> None:
        self.observation_space, self.action_space = observed, acted

    def _restart(self, seed: int | None) -> list[Slot]:
        if not hasattr(self, "_scene"):
            raise UnityError("the bridge is closed")
        if seed is not None and hasattr(self._scene, "set_parameter"):
            self.set_parameter("seed", seed % _EXACT_SEEDS)
        with closed_on_failure(self):
            slots, self._has_reset = self._slots.reset(), True
        return slots

    def _act(self, actions: Any, idle: np.ndarray) -> list[Slot]:
        if not self._has_reset:
            raise gym.error.ResetNeeded("call reset() before step()")
        given = action_tuple(actions, len(idle), *self._slots.spec.action_spec)
        given.continuous[:] *= self._gains
        with closed_on_failure(self):
            slots = self._slots.step(given, idle)
            for sensor in [self._labels] if self.layer == "labels" else self._sensors:
                sensor.watch(slots[0].observations)  # type: ignore[union-attr]
        return slots

    def _seen(self, slots: list[Slot], with_endings: bool) -> Any:
        rows = [s.ending[0] if s.ending and with_endings else s.observations for s in slots]
        if self.layer == "labels":
            batches = {"": [self._palette(self._labels(row)) for row in rows]}  # type: ignore[misc]
        else:
            batches = {sensor.name: list(map(sensor, rows)) for sensor in self._sensors}
        stacked = {
            name: np.array(
                [resized(each, self._camera.size) for each in batch] if self._camera else batch
            )
            for name, batch in batches.items()
        }
        return stacked if len(stacked) > 1 else stacked.popitem()[1]

    def _outcome(self, slots: list[Slot]) -> tuple[Any, ...]:
        """As a batch's `step` gives it."""
        truncated = np.array([bool(slot.ending and slot.ending[1]) for slot in slots])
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
        if slot.ending is None or slot.ending[1]:
            return False
        reward, others = slot.ending[2], self._slots.step_rewards
        if self._success_reward is not None:
            return reward > self._success_reward
        if reward <= 0:
            return False
        if others and reward > _BONUS_FACTOR * np.quantile(others, _USUAL_SHARE, method="higher"):
            return True
        if self._camera:  # it acts as a task, whose episodes are scored
            raise UnityError(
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


class UnityBridge(_Scene, gym.Env):
    """One agent of a Unity scene. Any others get zero actions.

    Args:
        file_name: a build to launch, your own `mlagents_envs.UnityEnvironment`, or None to wait
            for the Editor. Closing the bridge closes it.
    """

    def __init__(self, file_name: Any = None, **keywords: Any) -> None:
        self._open(1, file_name, **keywords)
        self._has_ended = False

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


class UnityVectorBridge(_Scene, VectorEnv):
    """A slot for each of `num_envs` agents, or with None for all that the scene starts with.

    An ended slot restarts at the next step, or at once by `reset(options={"reset_mask": ended})`.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(self, file_name: Any = None, num_envs: int | None = None, **keywords: Any) -> None:
        self._open(
            None if num_envs is None else check_count("num_envs", num_envs), file_name, **keywords
        )
        self._ended = np.zeros(self.num_envs, bool)

    def _set_spaces(self, observed: spaces.Space, acted: spaces.Space) -> None:
        self.num_envs = self._slots.count
        self.single_observation_space, self.single_action_space = observed, acted
        super()._set_spaces(*(space_of_batch(each, self.num_envs) for each in (observed, acted)))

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


def _refuse(options: dict[str, Any]) -> None:
    if options:
        raise UsageError(f"a Unity scene takes no reset options, got {', '.join(options)}")


def _first_info(info: dict[str, np.ndarray]) -> dict[str, Any]:
    return {key: _first(rows) for key, rows in info.items() if info.get(f"_{key}", [False])[0]}


def _first(batch: Any) -> Any:
    if isinstance(batch, dict):
        return {key: _first(value) for key, value in batch.items()}
    return batch[0] if batch.ndim > 1 else batch.item()
