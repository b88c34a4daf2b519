"""The batched core, which serves `gym.make` and `gym.make_vec` alike."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from ..errors import UsageError, check_choice, check_count, check_range, import_extra
from . import contract
from .backends import SIMULATED
from .kernels.geometry import put
from .kernels.jit import kernel
from .kernels.rng import next_bits
from .render.camera import Camera, spoil
from .render.renderer import BODY, LAYERS, layer_space
from .task import EPISODE, Task, Worlds
from .vehicles.control import rates_towards
from .vehicles.dynamics import nominal_model
from .vehicles.robot import AnyRobot, Robot, find_robot
from .vehicles.terrain import set_down
from .vehicles.vehicle import (
    PHYSICS_HZ,
    SIMULATED_CONTROLS,
    VEHICLE,
    Spread,
    Timing,
    launch,
    send,
    stand,
)

MAX_WORLDS, MAX_BATCH_PIXELS = 16384, 10**9

Cameras = str | Camera | Sequence[str] | Mapping[str, str | Camera]


class Simulator:
    """Every task also takes the keywords below.

    Args:
        image_size: the height and width of each picture.
        cameras: a camera's name in the robot's profile, a `Camera`, or several of either.
        actual_robot: the robot as it truly is, where that differs from what its controller assumes.
        control: whether an action is a `velocity` or a `waypoint`.
        rate_hz: how many steps make a second.
        time_limit_s: after this long, an episode is truncated.
        randomize: how widely looks and dynamics vary between episodes, from 0 to 1.
        exposure, blur: spoil each picture, by a gain and by a share of its width.
        backend: `native`, `pybullet` or `unity`.
    """

    def __init__(
        self,
        task: Task,
        count: int,
        threads: int = 1,
        *,
        image_size: tuple[int, int] | None = None,
        cameras: Cameras | None = None,
        actual_robot: AnyRobot | None = None,
        control: str = "velocity",
        rate_hz: float | None = None,
        time_limit_s: float | None = None,
        randomize: float = 1.0,
        exposure: float = 1.0,
        blur: float = 0.0,
        backend: str = "native",
    ) -> None:
        count = check_count("num_envs", count, high=MAX_WORLDS)
        threads = check_count("threads", threads, high=256)
        check_choice("backend", backend, SIMULATED)
        self.task, self.layer = task, "colour"
        if self.task.is_checked:
            contract.check_built(task)
        if time_limit_s is not None:
            task.time_limit_s = contract.check_time_limit(time_limit_s)
        self.randomize = check_range("randomize", randomize, 0, 1)
        self._exposure = check_range("exposure", exposure, 0.01, 10)
        self._blur = check_range("blur", blur, 0, 0.1)
        self.robot = task.robot
        self.cameras = _choose_cameras(cameras, self.robot, image_size)
        pixels = count * sum(math.prod(camera.size) for camera in self.cameras.values())
        if pixels > MAX_BATCH_PIXELS:
            raise UsageError(
                f"a batch would have {pixels:,} pixels, and the limit is {MAX_BATCH_PIXELS:,}: "
                "lower num_envs or image_size"
            )
        self.everyone = np.arange(count)
        self.worlds = Worlds(task.allocate(count), np.zeros(count, BODY), np.zeros(count, EPISODE))
        self._check_layout()
        self.vehicles = np.zeros(count, VEHICLE)
        self.vehicles["nominal"] = nominal_model(self.robot)
        actual = find_robot(self.robot if actual_robot is None else actual_robot)
        if (actual.vehicle, actual.commands) != (self.robot.vehicle, self.robot.commands):
            raise UsageError(
                "actual_robot must be the same kind of vehicle as robot, with the same commands"
            )
        self.vehicles["model"] = self.vehicles["typical"] = nominal_model(actual)
        self.configure(control, task.default_rate_hz if rate_hz is None else rate_hz)
        self._timing = Timing.of(actual, self.robot)
        mounted = {n: c.moved_as(self.robot.camera, actual.camera) for n, c in self.cameras.items()}
        backend_type = import_extra(SIMULATED[backend], backend).Backend
        self.backend = backend_type(task, self.worlds, self.vehicles, mounted, min(threads, count))

    def configure(
        self, control: str, rate_hz: float, action_scale: Sequence[float] | None = None
    ) -> None:
        rate_hz = check_range("rate_hz", rate_hz, 1, PHYSICS_HZ)
        check_choice("control", control, SIMULATED_CONTROLS)
        self.action_scale = self.robot.action_scale(
            control, self.task.waypoint_reach_m, action_scale
        )
        self.control, self.rate_hz = control, rate_hz
        self._axes = np.array(self.robot.action_axes(control))
        self.vehicles["control"] = SIMULATED_CONTROLS.index(control)
        self.latest_actions = np.zeros((len(self.everyone), len(self.action_scale)))

    @property
    def action_space(self) -> spaces.Box:
        return spaces.Box(-1, 1, self.action_scale.shape, np.float32)

    @property
    def observation_space(self) -> spaces.Space:
        if self.layer == "waypoint":
            return spaces.Box(
                -self.task.waypoint_reach_m, self.task.waypoint_reach_m, (3,), np.float32
            )
        classes = len(self.task.classes)
        boxes = {
            name: layer_space(camera, self.layer, classes) for name, camera in self.cameras.items()
        }
        return spaces.Dict(dict(boxes)) if len(boxes) > 1 else boxes.popitem()[1]

    def seed(self, world: int, seed: int | None) -> None:
        state = np.random.SeedSequence(seed).generate_state(1, np.uint64)
        self.worlds.episodes["seeds"][world] = state
        self.worlds.episodes["serial"][world] = int(state[0] if seed is None else seed) % 2**62 - 1

    def reset(self, which: np.ndarray, poses: np.ndarray | None = None) -> None:
        """Start new episodes, at the x, y and yaw in each row of `poses` if it is given."""
        bodies, episodes = self.worlds.bodies, self.worlds.episodes
        _begin(episodes, self.vehicles, which)
        self.task.reset(self.worlds, which, self.randomize, poses)
        self._place(which, poses)
        _launch(self.vehicles, bodies, which, self._timing, self.task.spread, self.randomize)
        self._check_layout()
        self.backend.load(which)
        self.task.judge(self.worlds, which, 0.0)
        self._check_layout()
        if self.task.is_checked:
            contract.check_info(self.task, self.worlds)

    def teleport(self, which: np.ndarray, poses: np.ndarray) -> None:
        """Put robots at rest at these poses, within their episodes."""
        self._place(which, poses)
        _stand(self.vehicles, self.worlds.bodies, which)
        self.backend.load(which)

    def _place(self, which: np.ndarray, poses: np.ndarray | None) -> None:
        bodies = self.worlds.bodies
        if poses is not None:
            bodies["position"][which, :2], bodies["angles"][which, 2] = poses[:, :2], poses[:, 2]
        if self.task.terrain is not None:
            set_down(self.task.terrain, bodies, which)

    def step(self, actions: np.ndarray, which: np.ndarray) -> None:
        """Advance the listed worlds. `actions` is `float64`, with a row for every world."""
        _, bodies, episodes = self.worlds
        self.latest_actions = actions
        _act(
            self.vehicles,
            bodies,
            episodes,
            which,
            actions,
            self.action_scale,
            self._axes,
            self.rate_hz,
        )
        self.backend.move(which)
        self.task.judge(self.worlds, which, 1 / self.rate_hz)
        self._check_layout()
        _keep_time(episodes, which, self.task.time_limit_s * self.rate_hz)

    def _check_layout(self) -> None:
        if self.task.is_checked:
            contract.check_layout(self.task, self.worlds)

    def draw(self, layer: str, which: np.ndarray) -> dict[str, np.ndarray]:
        """Each camera's pictures."""
        drawn = self.backend.draw(check_choice("layer", layer, LAYERS), which)
        if layer == "colour" and (self._blur or self._exposure != 1):
            for picture in (batch[world] for batch in drawn.values() for world in which):
                spoil(picture, self._exposure, self._blur)
        return drawn

    def first_camera(self, layer: str, which: np.ndarray) -> np.ndarray:
        """As `draw`, for the first camera alone."""
        return next(iter(self.draw(layer, which).values()))

    def truth(self) -> dict[str, np.ndarray]:
        """What `info` holds."""
        episodes = self.worlds.episodes
        return {
            "pose": self.vehicles["motion"]["pose"].copy(),
            "progress": episodes["progress_m"].copy(),
            "is_success": episodes["success"].copy(),
            "waypoint": episodes["waypoint"].astype(np.float32),
        } | self.task.info(self.worlds)

    def expert_velocities(self) -> np.ndarray:
        """The body-frame velocity and yaw rate that the expert wants."""
        if (planned := self.task.expert_velocities()) is not None:
            return planned
        rates = np.empty((len(self.everyone), 4), np.float32)
        _follow_waypoints(self.worlds.episodes, self.vehicles, rates)
        return rates[:, self.robot.axes]

    def expert_actions(self) -> np.ndarray:
        if self.control == "driver":
            raise UsageError("the expert gives velocities or waypoints, not a driver's commands")
        by_velocity = self.control == "velocity"
        wanted = self.expert_velocities() if by_velocity else self.worlds.episodes["waypoint"]
        return np.clip(wanted / self.action_scale, -1, 1).astype(np.float32)


def _choose_cameras(
    cameras: Cameras | None, robot: Robot, image_size: tuple[int, int] | None
) -> dict[str, Camera]:
    chosen: Any = next(iter(robot.cameras)) if cameras is None else cameras
    if not isinstance(chosen, Mapping):
        listed = chosen if isinstance(chosen, list | tuple) else [chosen]
        chosen = {c if isinstance(c, str) else f"camera{i}": c for i, c in enumerate(listed)}
    if not chosen:
        raise UsageError("cameras is empty: name at least one")
    found = {
        name: c
        if isinstance(c, Camera)
        else robot.cameras[check_choice("a camera", c, robot.cameras)]
        for name, c in chosen.items()
    }
    return found if image_size is None else {n: c.resized(image_size) for n, c in found.items()}


@kernel
def _begin(episodes: np.ndarray, vehicles: np.ndarray, which: np.ndarray) -> None:
    """Streams start afresh, so that an episode does not depend on how the last one went."""
    for world in which:
        episode = episodes[world]
        episode.stream[0] = next_bits(episode.seeds)
        vehicles[world].stream[0] = next_bits(episode.seeds)
        episode.serial, episode.steps, episode.truncated = episode.serial + 1, 0, False


@kernel
def _launch(
    vehicles: np.ndarray,
    bodies: np.ndarray,
    which: np.ndarray,
    timing: Timing,
    spread: Spread,
    randomize: float,
) -> None:
    for world in which:
        launch(vehicles[world], bodies[world], timing, spread, randomize)
        bodies[world].noise_seed = next_bits(vehicles[world].stream)


@kernel
def _stand(vehicles: np.ndarray, bodies: np.ndarray, which: np.ndarray) -> None:
    for world in which:
        stand(vehicles[world], bodies[world])


@kernel
def _act(
    vehicles: np.ndarray,
    bodies: np.ndarray,
    episodes: np.ndarray,
    which: np.ndarray,
    actions: np.ndarray,
    action_scale: np.ndarray,
    axes: np.ndarray,
    rate_hz: float,
) -> None:
    for world in which:
        vehicle, episode = vehicles[world], episodes[world]
        send(vehicle, actions[world], action_scale, axes)
        put(episode.action, vehicle.action)
        episode.steps += 1
        vehicle.due_substep = round(episode.steps * PHYSICS_HZ / rate_hz)
        bodies[world].noise_seed = next_bits(vehicle.stream)


@kernel
def _keep_time(episodes: np.ndarray, which: np.ndarray, step_limit: float) -> None:
    for world in which:
        episode = episodes[world]
        is_late = episode.steps >= step_limit - 1e-9  # 16.6 s at 15 Hz rounds to just over 249
        episode.truncated = is_late and not episode.terminated


@kernel
def _follow_waypoints(episodes: np.ndarray, vehicles: np.ndarray, rates: np.ndarray) -> None:
    for world in range(len(episodes)):
        point = episodes[world].waypoint
        put(rates[world], rates_towards(point[0], point[1], point[2], vehicles[world].nominal))
