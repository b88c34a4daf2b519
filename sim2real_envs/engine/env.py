"""Gymnasium's two interfaces on the batched core."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from ..errors import UsageError, check_choice, check_count, check_range
from ..settings import check_keywords
from .backends import external_backend
from .camera_env import CameraEnv
from .contract import check_time_limit
from .render.camera import Camera
from .render.renderer import LAYERS
from .simulator import Simulator
from .spaces import space_of_batch
from .task import Task
from .vehicles.robot import Robot

_MAX_POSE_M = 1e4
LIVE_KEYWORDS = ("randomize", "time_limit_s")


class LatestStep(NamedTuple):
    """What worlds took and gave, beneath any wrappers. Each array has a row for each world."""

    counts: np.ndarray
    """Of steps since the reset."""
    actions: np.ndarray
    observations: np.ndarray
    noise_streams: np.ndarray


class Simulated(CameraEnv):
    """What `env.unwrapped` offers on every task, single or batched."""

    simulator: Simulator
    true_layers = ("labels", "depth", "waypoint")
    metadata: dict[str, Any]
    render_mode: str | None
    _fixed_keywords: frozenset[str] = frozenset()

    _is_open = False

    def __new__(cls, *_: Any, **keywords: Any) -> Any:
        if (backend := external_backend(keywords)) is None:
            return super().__new__(cls)
        del keywords["backend"]
        make = backend.vector_env if issubclass(cls, VectorEnv) else backend.env
        return make(**{"task": cls.task_type.name} | keywords)

    def _build(
        self, count: int, threads: int, render_mode: str | None, keywords: dict[str, Any]
    ) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
        for_task = inspect.signature(self.task_type).parameters
        check_keywords(keywords, Simulator, also=[*for_task, "render_mode"])
        self.task_keywords = {name: keywords.pop(name) for name in for_task if name in keywords}
        task = self.task_type(**self.task_keywords)
        self.task_keywords.pop("robot", None)  # `robot` describes it in full
        self.simulator = Simulator(task, count, threads, **keywords)
        self.render_mode, self._has_reset, self._is_open = render_mode, False, True
        self.score_tracker = task.score_tracker(self.simulator)
        self._describe()
        for_core = inspect.signature(Simulator).parameters.values()
        known = [*for_task, *(each.name for each in for_core if each.kind is each.KEYWORD_ONLY)]
        self._fixed_keywords = frozenset(known).difference(LIVE_KEYWORDS)

    def __setattr__(self, name: str, value: Any) -> None:
        self._refuse_fixed(name)
        super().__setattr__(name, value)

    def _refuse_fixed(self, name: str) -> None:
        """Python would make a new attribute, which reads back as if it had taken effect."""
        if name in self._fixed_keywords:
            raise UsageError(
                f"{name} is fixed when the env is made: only {' and '.join(LIVE_KEYWORDS)} can "
                "be set afterwards"
            )

    @property
    def randomize(self) -> float:
        """A new value holds from each world's next episode."""
        return self.simulator.randomize

    @randomize.setter
    def randomize(self, value: float) -> None:
        self.simulator.randomize = check_range("randomize", value, 0, 1)

    @property
    def time_limit_s(self) -> float:
        """A new value holds at once."""
        return self.task.time_limit_s

    @time_limit_s.setter
    def time_limit_s(self, value: float) -> None:
        self.task.time_limit_s = check_time_limit(value)

    @property
    def task(self) -> Task:
        return self.simulator.task

    @property
    def cameras(self) -> Mapping[str, Camera]:
        return self.simulator.cameras

    @property
    def camera(self) -> Camera:
        """The first."""
        return next(iter(self.cameras.values()))

    @property
    def robot(self) -> Robot:
        return self.simulator.robot

    @property
    def layer(self) -> str:
        """What the observation is."""
        return self.simulator.layer

    @property
    def control(self) -> str:
        return self.simulator.control

    @property
    def rate_hz(self) -> float:
        return self.simulator.rate_hz

    @property
    def action_scale(self) -> np.ndarray:
        """The SI value of an action of 1 on each axis."""
        return self.simulator.action_scale.copy()

    def configure(
        self, control: str, rate_hz: float, action_scale: Sequence[float] | None = None
    ) -> None:
        """Change what actions mean. The next call must be `reset`."""
        self.simulator.configure(control, rate_hz, action_scale)
        self._has_reset = False
        self._describe()

    def observe(self, layer: str) -> None:
        """Make `colour`, `labels`, `depth` or `waypoint` the observation. Only that is drawn."""
        self.simulator.layer = check_choice("layer", layer, [*LAYERS, "waypoint"])
        self._describe()

    def draw(self, layer: str = "colour") -> Any:
        """Any layer of the present view, shaped like an observation."""
        self._require_reset("draw")
        return self._pictures(layer, self.simulator.everyone)

    def expert_action(self) -> np.ndarray:
        """What the privileged expert would do now."""
        self._require_reset("expert_action")
        return self._unbatch(self.simulator.expert_actions())

    def noise_streams(self) -> np.ndarray:
        _, bodies, episodes = self.simulator.worlds
        return np.c_[episodes["seeds"], bodies["noise_seed"]]

    def seed_next_episode(self, world: int, seed: int) -> None:
        self.simulator.seed(world, seed)

    def latest_step(self) -> LatestStep:
        """By this an export sees what wrappers did, also from another process."""
        simulator = self.simulator
        return LatestStep(
            simulator.worlds.episodes["steps"].copy(),
            simulator.latest_actions.clip(-1, 1),
            np.array(self.draw(self.layer), ndmin=len(simulator.observation_space.shape or ()) + 1),
            self.noise_streams(),
        )

    def _release(self) -> None:
        self._has_reset = False
        if self._is_open:  # Gymnasium also closes a batch that failed to build
            self.simulator.backend.close()

    def _describe(self) -> None:
        self.metadata = {**self.metadata, "render_fps": self.rate_hz}

    def _unbatch(self, batch: np.ndarray) -> Any:
        return batch

    def _pictures(self, layer: str, which: np.ndarray) -> Any:
        if layer == "waypoint":
            return self._unbatch(self.simulator.truth()["waypoint"])
        pictures = {
            name: self._unbatch(batch) for name, batch in self.simulator.draw(layer, which).items()
        }
        return pictures if len(pictures) > 1 else pictures.popitem()[1]

    def _frames(self) -> np.ndarray:
        self._require_reset("render")
        return self.task.render(self.simulator)

    def _require_reset(self, call: str) -> None:
        if not self._has_reset:
            raise gym.error.ResetNeeded(f"call reset() before {call}()")


class TaskEnv(Simulated, gym.Env):
    """A batch of one. `env_types` makes a subclass for each task."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **keywords: Any) -> None:
        self._build(1, 1, render_mode, keywords)
        self.simulator.seed(0, None)

    def _describe(self) -> None:
        super()._describe()
        self.observation_space = self.simulator.observation_space
        self.action_space = self.simulator.action_space

    def _unbatch(self, batch: np.ndarray) -> Any:
        return batch[0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        simulator = self.simulator
        poses = _start_poses(options or {}, 1, ["pose"])
        super().reset(seed=seed)
        if seed is not None:
            simulator.seed(0, seed)
        simulator.reset(simulator.everyone, poses)
        self._has_reset = True
        return self._pictures(simulator.layer, simulator.everyone), self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._require_reset("step")
        simulator = self.simulator
        simulator.step(
            checked_actions(action, simulator.action_scale.shape)[None], simulator.everyone
        )
        episode = simulator.worlds.episodes[0]
        outcome = float(episode["reward"]), bool(episode["terminated"]), bool(episode["truncated"])
        return self._pictures(simulator.layer, simulator.everyone), *outcome, self._info()

    def render(self) -> Any:
        return self._frames()[0] if self.render_mode else None

    def close(self) -> None:
        self._release()

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        self._refuse_fixed(name)  # or the outermost wrapper would take it
        return super().set_wrapper_attr(name, value, force=force)

    def _info(self) -> dict[str, Any]:
        return {k: v[0] if v.ndim > 1 else v.item() for k, v in self.simulator.truth().items()}


class TaskVectorEnv(Simulated, VectorEnv):
    """N worlds. World i of `reset(seed=s)` equals a single env's `reset(seed=s + i)`.

    Args:
        threads: how many threads draw. Results do not depend on it.
        autoreset_mode: `NEXT_STEP`, or `DISABLED` to reset with `options={"reset_mask": mask}`.
            Add `"draw_others": False` there to leave the other worlds' pictures blank.
        max_episode_steps: truncates as Gymnasium's `TimeLimit` does, within `time_limit_s`.
    """

    metadata = {"render_modes": ["rgb_array"], "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        threads: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **keywords: Any,
    ) -> None:
        if max_episode_steps is not None:
            check_count("max_episode_steps", max_episode_steps)
        self._max_episode_steps = max_episode_steps
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        check_choice("autoreset_mode", mode, ["NextStep", "Disabled"])
        self.metadata = {**self.metadata, "autoreset_mode": AutoresetMode(mode)}
        self._build(num_envs, threads, render_mode, keywords)
        self._ended = np.zeros(self.num_envs, bool)
        for world in range(self.num_envs):
            self.simulator.seed(world, None)

    def _describe(self) -> None:
        super()._describe()
        self.num_envs = len(self.simulator.everyone)
        self.single_observation_space = self.simulator.observation_space
        self.single_action_space = self.simulator.action_space
        self.observation_space = space_of_batch(self.single_observation_space, self.num_envs)
        self.action_space = space_of_batch(self.single_action_space, self.num_envs)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        simulator, count, options = self.simulator, self.num_envs, options or {}
        poses = _start_poses(options, count, ["pose", "reset_mask", "draw_others"])
        mask = np.array(options.get("reset_mask", np.ones(count, bool)))
        if mask.dtype != bool or mask.shape != (count,):
            raise UsageError(f"reset_mask must be {count} booleans, got {mask!r}")
        if not mask.all():
            self._require_reset("a partial reset")
        which = np.flatnonzero(mask)
        if seed is not None:
            seeds: Any = seed if np.ndim(seed) else range(seed, seed + count)  # type: ignore
            if len(seeds) != count or any(s is not None and s < 0 for s in seeds):
                raise UsageError(
                    f"seed must be one number from 0 up, or {count} of them; got {seed}"
                )
            seeded = [world for world in which.tolist() if seeds[world] is not None]
            for world in seeded:
                simulator.seed(world, seeds[world])
            super().reset(seed=int(seeds[seeded[0]]) if seeded else None)
        if len(which):
            simulator.reset(which, None if poses is None else poses[which])
        self._has_reset, self._ended[which] = True, False
        drawn = simulator.everyone if options.get("draw_others", True) else which
        return self._pictures(simulator.layer, drawn), self._info(mask)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        self._require_reset("step")
        simulator, episodes = self.simulator, self.simulator.worlds.episodes
        actions = checked_actions(actions, (self.num_envs, len(simulator.action_scale)))
        ended, going = self._ended, simulator.everyone
        if ended.any():
            if self.metadata["autoreset_mode"] is AutoresetMode.DISABLED:
                raise gym.error.ResetNeeded(
                    f"worlds {np.flatnonzero(ended).tolist()} have ended and autoreset is "
                    "disabled: "
                    'call reset(options={"reset_mask": ended})'
                )
            simulator.reset(np.flatnonzero(ended))
            going = np.flatnonzero(~ended)
        if len(going):
            simulator.step(actions, going)
        rewards = np.where(ended, 0.0, episodes["reward"])
        terminated, truncated = episodes["terminated"] & ~ended, episodes["truncated"].copy()
        if self._max_episode_steps:
            truncated |= episodes["steps"] >= self._max_episode_steps
        self._ended[:] = terminated | truncated
        pictures = self._pictures(simulator.layer, simulator.everyone)
        return pictures, rewards, terminated, truncated, self._info(np.ones(self.num_envs, bool))

    def render(self) -> Any:
        return tuple(self._frames()) if self.render_mode else None

    def close_extras(self, **_: Any) -> None:
        self._release()

    def _info(self, present: np.ndarray) -> dict[str, Any]:
        truth = self.simulator.truth()
        return truth | {f"_{key}": present.copy() for key in truth}


def env_types(task: type[Task]) -> tuple[type[TaskEnv], type[TaskVectorEnv]]:
    """A task's single and batched env, whose `help()` describes the task and lists its keywords."""
    doc = f"{inspect.cleandoc(task.__doc__ or task.name)}\n\n{inspect.getdoc(Simulator)}"
    types: list[Any] = []
    for base in (TaskEnv, TaskVectorEnv):
        (_, *own), tasks, cores = (
            inspect.signature(each).parameters.values() for each in (base.__init__, task, Simulator)
        )
        named = [
            *(each for each in [*own, *tasks] if each.kind is not each.VAR_KEYWORD),
            *(each for each in cores if each.kind is each.KEYWORD_ONLY),
        ]
        parameters = {each.name: each.replace(kind=each.KEYWORD_ONLY) for each in named}
        members = {
            "task_type": task,
            "__module__": task.__module__,
            "__doc__": doc,
            "__signature__": inspect.Signature(list(parameters.values())),
        }
        types.append(type(task.__name__ + base.__name__.removeprefix("Task"), (base,), members))
    return types[0], types[1]


def _numbers(name: str, value: Any) -> np.ndarray:
    try:
        numbers = np.array(value, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} must be an array of numbers, got {value!r}") from error
    if not np.isfinite(numbers).all():
        raise UsageError(f"{name} holds NaN or infinity: {value!r}")
    return numbers


def checked_actions(actions: Any, shape: tuple[int, ...]) -> np.ndarray:
    """The actions as `float64`, if they have this shape and are finite."""
    numbers = _numbers("the action", actions)
    if numbers.shape != shape:
        raise UsageError(f"the action must have shape {shape}, got {numbers.shape}")
    return numbers


def _start_poses(options: dict[str, Any], count: int, known: list[str]) -> np.ndarray | None:
    for name in options:
        check_choice("a reset option", name, known)
    if options.get("pose") is None:
        return None
    poses = _numbers("pose", options["pose"])
    if poses.shape not in ((3,), (count, 3)) or np.abs(poses).max() > _MAX_POSE_M:
        raise UsageError(
            f"pose must be (x, y, yaw), within {_MAX_POSE_M:g} m; got {options['pose']!r}"
        )
    return np.broadcast_to(poses, (count, 3))
