"""A Unity scene as a `CameraEnv`: its task, robot, camera and spaces. Nothing here steps it."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from sim2real_envs import Camera, CameraEnv, Robot
from sim2real_envs.engine.camera_env import PolicyNeeds
from sim2real_envs.engine.render.camera import resized
from sim2real_envs.engine.vehicles.robot import AnyRobot, find_robot
from sim2real_envs.errors import UsageError, check_range
from sim2real_envs.registry import task_type

from .actions import action_space
from .sensors import Palette, Sensor, sensors_of
from .specs import BehaviorSpec, UnityError

_USUAL_TASK = "campus"


class SceneKeywords(NamedTuple):
    """What the user says of a scene, since the protocol does not. See `docs/unity.md`."""

    task: str | None = None
    behavior: str | None = None
    segmentation: str | None = None
    palette: Sequence[Sequence[int]] | None = None
    robot: AnyRobot | None = None
    fov_deg: Any = None
    rate_hz: float | None = None
    image_size: tuple[int, int] | None = None
    success_reward: float | None = None
    render_mode: str | None = None
    """Tools pass it to any env. A scene shows itself."""


class SceneDescription(CameraEnv):
    """A scene keeps its own spaces until it is held to a task's: one camera, the robot's actions.

    The keywords `task` and `image_size`, a policy's `wrap`, and asking for `camera` each do that.
    """

    def __init__(self, told: SceneKeywords) -> None:
        self._told, self._own_robot = told, told.robot and find_robot(told.robot)
        self._camera: Camera | None = None
        self._palette: Palette | None = None
        self._observed: list[Sensor] = []
        self._gains: np.ndarray | float = 1.0
        self._set_task(told.task or _USUAL_TASK)

    @property
    def robot(self) -> Robot:
        return self._robot

    @property
    def camera(self) -> Camera:
        return self._camera or self._hold_to(self.task_type.name)

    @property
    def control(self) -> str:
        return "velocity"

    @property
    def rate_hz(self) -> float:
        return self._rate_hz

    @property
    def action_scale(self) -> np.ndarray:
        return self._action_scale.copy()

    @property
    def layer(self) -> str:
        return "labels" if self._palette else "colour"

    @property
    def training_hint(self) -> str:
        return "See what a scene must expose in docs/unity.md"

    def adopt(self, needs: PolicyNeeds) -> None:
        """Hold the scene to the policy's task. Its camera stays its own."""
        self._hold_to(needs.task)

    def configure(
        self, control: str, rate_hz: float, action_scale: Sequence[float] | None = None
    ) -> None:
        """The scene sets its own pace, so only the scale can change."""
        if (control, rate_hz) != (self.control, self.rate_hz):
            raise UsageError(
                f"the scene takes velocities at rate_hz={self.rate_hz:g}, and not {control} "
                f"actions at {rate_hz:g}"
            )
        self._action_scale = self.robot.action_scale(control, 1, action_scale)
        self._gains = self._action_scale / self.robot.action_scale(control, 1)

    def observe(self, layer: str) -> None:
        """Make `labels` the observation: the segmentation camera's class ids."""
        if layer not in self.true_layers or self._labels is None:
            raise UsageError(
                f"the scene has no true {layer}. For labels, name its colour-coded camera with "
                "segmentation="
            )
        classes, colours = self.task_type.palette(), self._told.palette
        self._palette = Palette(classes if colours is None else colours, len(classes))
        self._observed = [self._labels]
        self._describe()

    @abstractmethod
    def _set_spaces(self, observed: spaces.Space, acted: spaces.Space) -> None:
        """Take those of one agent."""

    def _read_spec(self, behavior: str, spec: BehaviorSpec, has_graphics: bool) -> None:
        """Learn the agents' sensors and actions, once the scene has told them."""
        self._behavior, self._spec = behavior, spec
        sensors, self._labels = sensors_of(spec.observation_specs, self._told.segmentation)
        self._colour = next((sensor for sensor in sensors if sensor.is_rgb), None)
        if self._labels:
            self.true_layers, self.has_colour = ("labels",), self._colour is not None
        self._observed = sensors or ([self._labels] if self._labels else [])
        if not self._observed:
            raise UnityError(f"the agents of {behavior} observe nothing")
        if not has_graphics and (self._labels or any(sensor.is_picture for sensor in sensors)):
            raise UsageError("with no_graphics, the scene's cameras would show only grey")
        if self._told.task or self._told.image_size:
            self._hold_to(self.task_type.name)
        self._describe()

    def _observations(self, agents: Sequence[Sequence[np.ndarray]]) -> Any:
        """A batch in the observation space, from all that each agent's sensors sent."""
        batches = {}
        for sensor in self._observed:
            batch = list(map(sensor, agents))
            if self._palette:
                batch = list(map(self._palette, batch))
            if self._camera:
                batch = [resized(picture, self._camera.size) for picture in batch]
            batches[sensor.name] = np.array(batch)
        return batches if len(batches) > 1 else batches.popitem()[1]

    def _set_task(self, name: str) -> None:
        self.task_type = task = task_type(name)
        self._robot = self._own_robot or find_robot(task.default_robot)
        self._rate_hz = check_range("rate_hz", self._told.rate_hz or task.default_rate_hz, 1, 1000)
        self._action_scale = self._robot.action_scale(self.control, 1)

    def _hold_to(self, task: str) -> Camera:
        self._set_task(task)
        axes, branches = self._spec.action_spec
        if branches or axes != len(self._action_scale):
            raise UsageError(
                f"the {task} task has {len(self._action_scale)} continuous actions, and "
                f"{self._behavior} has {axes}, and {len(branches)} discrete ones"
            )
        if (seen := self._colour or self._labels) is None:
            raise UsageError(f"{self._behavior} has no RGB camera that is not stacked")
        own, size = self.robot.camera, self._told.image_size or seen.shape[:2]
        self._camera = Camera(size, self._told.fov_deg or own.fov_deg, own.mount)
        if not self._palette:
            self._observed = [seen]
        self._describe()
        return self._camera

    def _describe(self) -> None:
        boxes: dict[str, spaces.Space] = {sensor.name: sensor.space for sensor in self._observed}
        observed = spaces.Dict(boxes) if len(boxes) > 1 else boxes.popitem()[1]
        size = self._camera.size if self._camera else self._observed[0].shape[:2]
        if self._palette:
            observed = spaces.Box(0, len(self.task_type.classes) - 1, size, np.uint8)
        elif self._camera:
            observed = spaces.Box(0, 255, (*size, 3), np.uint8)
        self._set_spaces(observed, action_space(*self._spec.action_spec))
