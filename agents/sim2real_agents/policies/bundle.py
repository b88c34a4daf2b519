"""A trained policy: its networks, its stages, and the robot and camera that they are for."""

import math
import os
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from sim2real_envs import Camera, CameraEnv, Robot
from sim2real_envs.engine.backends import is_simulated
from sim2real_envs.engine.camera_env import PolicyNeeds, camera_env
from sim2real_envs.engine.contract import check_name
from sim2real_envs.engine.vehicles.control import CONTROLS
from sim2real_envs.errors import UsageError, check_choice, check_range
from sim2real_envs.registry import task_type
from sim2real_wrappers.boards.letters import BoardReader
from sim2real_wrappers.stages.camera_match import CameraMatch
from sim2real_wrappers.stages.stage import AnyEnv, attach, observe_truth, space_of, stages_of

from . import bundle_files
from .assets import Assets, open_assets
from .onnx_model import OnnxModel, Segmenter
from .policy import Policy
from .stored_stages import STAGES, build_stage

_MAX_STAGES = 16
_HELD_KEYWORDS = "robot", "cameras", "image_size", "control", "rate_hz"


@dataclass(frozen=True, eq=False)
class Bundle(Policy):
    """All that is needed to act, in any env.

    Attributes:
        stages: each is `{"stage": kind}` and that stage's arguments. A `model` names one of
            `networks`, or is None for the simulator's truth.
        networks: `actor` maps the last stage's output to an action.
        env_keywords: the task's settings in training, which `make_env` repeats.
        origin: the command, seed and versions that made it.
        assets: copies of the map or floors that it trained on, which `make_env` uses.
    """

    task: str
    robot: Robot
    camera: Camera
    control: str
    rate_hz: float
    action_scale: list[float]
    stages: list[dict[str, Any]]
    networks: dict[str, OnnxModel] = field(repr=False)
    env_keywords: dict[str, Any] = field(default_factory=dict)
    origin: dict[str, Any] = field(default_factory=dict)
    assets: Assets = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        check_name(self.task)
        check_choice("control", self.control, CONTROLS)
        check_range("rate_hz", self.rate_hz, 1, 1000)
        for scale in self.action_scale:
            check_range("action_scale", scale, 1e-6, 1000)
        check_choice("the actor", "actor", self.networks)
        check_range("the number of stages", len(self.stages), 0, _MAX_STAGES)
        for stage in self.stages:
            build_stage(stage, self.networks)

    @property
    def uses_truth(self) -> bool:  # type: ignore[override]
        return any(stage.get("model", "") is None for stage in self.stages) or bool(
            self._true_layer
        )

    @property
    def _true_layer(self) -> str | None:
        stages = (STAGES[each["stage"]].type for each in self.stages if each.get("model") is None)
        return next(filter(None, (stage.true_layer for stage in stages)), None)

    @property
    def trained_camera(self) -> Camera:
        return self.camera

    @property
    def segmenter(self) -> Segmenter | None:
        """Its model for `SegmentationObservation`, if it has one."""
        return Segmenter(self.networks["segmenter"]) if "segmenter" in self.networks else None

    @property
    def reader(self) -> BoardReader | None:
        """Its model for `ClueReader`."""
        return BoardReader(self.networks["letters"]) if "letters" in self.networks else None

    @property
    def trained_with(self) -> dict[str, Any]:
        """The env keywords that `train` was given. They are a record, and are never acted on."""
        keywords = self.origin.get("keywords")
        return keywords if isinstance(keywords, dict) else {}

    @property
    def training_conditions(self) -> dict[str, Any]:
        """What `make_env` would need to be given, for its episodes to be those of training."""
        held = {*_HELD_KEYWORDS, *self.env_keywords, *self.assets, "threads", "num_envs"}
        return {name: value for name, value in self.trained_with.items() if name not in held}

    @property
    def acts_on_masks(self) -> bool:
        """Whether one of its stages is a segmentation."""
        return any(stage["stage"] == "segmentation" for stage in self.stages)

    def with_segmenter(self, network: OnnxModel | None) -> "Bundle":
        """The same policy on masks from another network, or with None from the truth."""
        if not self.acts_on_masks:
            raise UsageError("this policy does not act on masks, so it has no use for a segmenter")
        networks = {name: n for name, n in self.networks.items() if name != "segmenter"}
        masks = next(stage for stage in self.stages if stage["stage"] == "segmentation")
        changed = masks | {
            "model": network and "segmenter",
            "size": masks.get("size") or self.camera.size,
        }
        stages = [changed if stage is masks else stage for stage in self.stages]
        # True masks are drawn twice as large as they are used, and a network gets its own size.
        camera, size = self.camera, network and Segmenter(network).size
        if size and math.prod(size) > math.prod(camera.size):
            camera = camera.resized(size)
        elif network is None and self.segmenter:
            camera = camera.resized(tuple(np.minimum(camera.size, 2 * np.array(changed["size"]))))
        networks |= {"segmenter": network} if network else {}
        return replace(self, camera=camera, stages=stages, networks=networks)

    def with_truth(self, layer: str, size: tuple[int, int]) -> "Bundle":
        """The same policy on that layer of truth, drawn at `size`, if networks estimate it."""
        for index, stage in enumerate(self.stages):
            if stage.get("model") and STAGES[stage["stage"]].type.true_layer == layer:
                stages = [stage | {"model": None}, *self.stages[index + 1 :]]
                camera = self.camera.resized(size) if stage.get("size") else self.camera
                return replace(self, stages=stages, camera=camera)
        return self

    def wrap(self, env: AnyEnv) -> Any:
        """Configure the env, and add the stages."""
        base = camera_env(env)
        if self.segmenter and not base.has_colour:
            return self.with_segmenter(None).wrap(env)
        command = str(self.origin.get("command", ""))
        base.adopt(PolicyNeeds(self.task, self.camera, self.env_keywords, command))
        self._require_fit(env, base)
        try:
            base.configure(self.control, self.rate_hz, self.action_scale)
        except UsageError as error:
            raise UsageError(f"{error}. {base.training_hint}") from error
        if self._true_layer:
            observe_truth(env, self._true_layer)
        stages = [build_stage(stage, self.networks) for stage in self.stages]
        # A reader takes any lens, and a later stage then matches the actor's.
        is_matched = base.camera == self.camera or any(isinstance(s, CameraMatch) for s in stages)
        if not is_matched and self._true_layer != "waypoint":
            stages.insert(0, CameraMatch(self.camera))
        wrapped = reduce(attach, stages, env)
        base.follow(wrapped)
        return wrapped

    def _require_fit(self, env: AnyEnv, base: CameraEnv) -> None:
        if base.robot.vehicle != self.robot.vehicle:
            raise UsageError(
                f"this policy is for a {self.robot.vehicle} vehicle, and {base.robot.name} is a "
                f"{base.robot.vehicle} vehicle. {base.training_hint}"
            )
        if base.task_type.name != self.task:
            raise UsageError(f"this policy is for the {self.task} task, not {base.task_type.name}")
        pictures = gym.spaces.Box(0, 255, (*base.camera.size, 3), np.uint8)
        if stages_of(env) or space_of(env) != pictures:
            raise UsageError(
                f"a policy wraps the camera's own RGB pictures, and this env's are changed: {env}"
            )

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        actor, given = self.networks["actor"], np.asarray(observation)
        shape = tuple(actor.input.shape[1:])
        if shape not in (given.shape, given.shape[1:]):
            raise UsageError(
                f"the policy takes observations of shape {shape}, got {given.shape}: "
                "use the env from make_env() or wrap(env)"
            )
        batch = given.reshape(-1, *shape)
        actions = actor(batch.astype(np.float32) if actor.input.type == "tensor(float)" else batch)
        return actions[0] if given.shape == shape else actions, None

    def _env_defaults(self, keywords: dict[str, Any]) -> dict[str, Any]:
        if keywords.get("control", self.control) != self.control:
            raise UsageError(
                f"this policy gives {self.control} actions, so control cannot be changed"
            )
        own_camera = {} if "robot" in keywords else {"robot": self.robot, "cameras": self.camera}
        task = task_type(self.task)
        own = task.portable(self.env_keywords) | own_camera
        if is_simulated(keywords):
            own |= open_assets(task, self.assets, self.trained_with, keywords)
        return own

    def manifest(self) -> dict[str, Any]:
        """What its `policy.json` holds."""
        return bundle_files.manifest(vars(self))

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write it to a new or empty folder, whole or not at all."""
        bundle_files.write(Path(folder), vars(self))
        return Path(folder)

    @classmethod
    def load(cls, folder: Path) -> "Bundle":
        """From the folder that holds its `policy.json`. `load_policy` also finds one by name."""
        with bundle_files.errors_named(folder):
            return cls(**bundle_files.read(folder))
