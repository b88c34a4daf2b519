"""`RobotBridge`: the simulator's env API on a robot."""

import math
import os
import pkgutil
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from sim2real_agents.jobs.progress import console
from sim2real_envs import Camera, CameraEnv, Robot
from sim2real_envs.engine.camera_env import PolicyNeeds
from sim2real_envs.engine.env import checked_actions
from sim2real_envs.engine.vehicles.control import CONTROLS
from sim2real_envs.errors import UsageError, check_choice, check_range
from sim2real_envs.profiles import Profile
from sim2real_envs.registry import find_task, task_type
from sim2real_wrappers.stages.camera_match import camera_of
from sim2real_wrappers.stages.segmentation import Segmentation
from sim2real_wrappers.stages.stage import AnyEnv, find_stage

from ..driver import RobotDriver
from ..faults import RobotFault, ViewFault
from ..profile import load_profile
from ..supervision.settings import Settings
from ..supervision.way import WayWatch
from .advice import training_advice
from .link import Observed
from .process import LinkProcess


class RobotBridge(CameraEnv, gym.Env):
    """A robot, with the simulator's spaces and units. Rewards are zero.

    `reset` connects, checks that all is well, and leaves the robot stopped. `step` sends an action
    and returns the freshest picture one period later. A fault stops the robot, and `step` then
    raises `RobotFault` until the next `reset`. A finished drive, as at a line's end, is both
    terminated and truncated. `close`, or the end of the program, stops the robot and lands a drone.

    Args:
        robot: a profile's name, or a TOML file.
        driver: a `RobotDriver` class, or a function that makes one. It is called with no arguments,
            in the process that commands.
        takeoff: have a drone take off at the first `reset`.
        dry_run: check and observe, but send no command.
        speed_limit: in m/s. Turning slows in proportion, which keeps the path.
        max_distance: in metres. The robot then stops for good, and the episode is truncated.
        record: a new bag for the frames used, the commands, the odometry and the lens.
        team, password: for the detective course's score tracker. `reset` starts its timer, and
            the episode ends when `score_tracker.stop()` or `close` stops it.
        recover: let the task's referee free a stuck robot, as the detective's does by teleport.
        timeout_s: how long to wait for each sensor.
    """

    def __init__(
        self,
        robot: Profile,
        driver: Callable[[], RobotDriver],
        task: str = "line",
        *,
        control: str = "velocity",
        rate_hz: float | None = None,
        image_size: tuple[int, int] | None = None,
        takeoff: bool = False,
        dry_run: bool = False,
        speed_limit: float | None = None,
        max_distance: float | None = None,
        record: str | os.PathLike[str] | None = None,
        team: str = "sim2real",
        password: str = "password",
        recover: bool = False,
        timeout_s: float = 10.0,
    ) -> None:
        if sys.platform == "win32":
            raise UsageError("a robot's bridge needs Linux or macOS: on Windows, run it in WSL")
        if not callable(driver):
            raise UsageError(
                "give the driver's class, or a function that makes it, and not a driver: pins and "
                "devices must be opened in the process that commands"
            )
        profile = load_profile(robot)
        self._make_driver, self._profile = driver, profile
        if takeoff and not self.robot.flies:
            raise UsageError(f"{self.robot.name} is not a drone, and cannot take off")
        if record is not None and Path(record).exists():
            raise UsageError(f"{record} already exists: choose another name, or remove it")
        self._settings = Settings(
            profile=profile,
            camera=self.robot.camera.resized(image_size or self.robot.camera.size),
            takeoff=takeoff,
            dry_run=dry_run,
            record=None if record is None else Path(record).resolve(),
            timeout_s=check_range("timeout_s", timeout_s, 0.1, 3600),
            speed_limit_mps=_limit("speed_limit", speed_limit, 100),
            max_distance_m=_limit("max_distance", max_distance, 1e6),
            referee_options={"team": team, "password": password, "recover": recover},
        )
        self._link: LinkProcess | None = None
        self._latest: Observed | None = None
        self._policy_env: AnyEnv | None = None
        self.after_action: Callable[[], None] = lambda: None
        """Runs within `step`, once the command is on its way, so that it delays nothing."""
        self._serve(find_task(task))
        self.configure(control, self.task_type.default_rate_hz if rate_hz is None else rate_hz)
        self._keywords: Mapping[str, Any] = {}
        self._command = ""

    @property
    def robot(self) -> Robot:
        return self._profile.robot

    @property
    def action_scale(self) -> np.ndarray:
        return self._action_scale.copy()

    @property
    def camera(self) -> Camera:
        return self._settings.camera

    @property
    def cameras(self) -> Mapping[str, Camera]:
        return {next(iter(self.robot.cameras)): self.camera}

    @property
    def control(self) -> str:
        return self._settings.control

    @property
    def rate_hz(self) -> float:
        return self._settings.rate_hz

    @property
    def training_hint(self) -> str:
        return self._advice()

    def configure(
        self, control: str, rate_hz: float, action_scale: Sequence[float] | None = None
    ) -> None:
        """Change what actions mean, before the first `reset`."""
        check_choice("control", control, CONTROLS)
        self._action_scale = self.robot.action_scale(
            control, self.task_type.waypoint_reach_m, action_scale
        )
        self.action_space = gym.spaces.Box(-1, 1, self.action_scale.shape, np.float32)
        self._change(control=control, rate_hz=check_range("rate_hz", rate_hz, 1, 120))

    def adopt(self, needs: PolicyNeeds) -> None:
        """Serve the policy's task, and reproject the robot's pictures into its camera's."""
        self._serve(needs.task)
        self._change(camera=needs.camera, needs_colour=self.task_type.needs_colour(needs.keywords))
        self._keywords, self._command = needs.keywords, needs.command

    def follow(self, wrapped: AnyEnv | None) -> None:
        """Stop when this wrapped env's masks show no way to follow. With None, a person drives."""
        self._policy_env = wrapped

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if options:
            raise UsageError(f"a real robot takes no reset options, got {', '.join(options)}")
        super().reset(seed=seed)
        if self._link is None:
            self._connect()
        self._way = WayWatch(self.task_type, self.robot.flies, self._settings.speed_limit_mps)
        self._latest = None
        return self._take(self._ask("reset"), math.nan)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._latest is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        thinking_s, target = time.monotonic() - self._returned_s, np.zeros(4)
        try:
            scaled = checked_actions(action, self.action_scale.shape).clip(-1, 1)
            finished = self._latest.info["finished"] or self._watch_way(self._latest)
        except (UsageError, RobotFault) as error:
            self._ask("trip", RobotFault(str(error)))
            raise RobotFault(f"stopped the robot, because {error}") from error
        if finished:
            self._ask("pause")
            observed = self._latest
            observed.info.update(finished=finished, command=np.zeros(4))
        else:
            target[self.robot.action_axes(self.control)] = scaled * self.action_scale
            self._ask("act", target, wants_answer=False)
            self.after_action()
            observed = self._ask("observe")
        picture, info = self._take(observed, thinking_s)
        is_finished = bool(info["finished"])
        return picture, 0.0, is_finished, is_finished or info["reached_max_distance"], info

    def draw(self, layer: str = "colour") -> np.ndarray:
        """The last observation. A robot has no other layer."""
        check_choice("a robot's layer", layer, ["colour"])
        if self._latest is None:
            raise gym.error.ResetNeeded("call reset() before draw()")
        return self._latest.picture.copy()

    def mask(self) -> np.ndarray | None:
        """The class ids that the policy last saw, if it acts on masks."""
        stage = None if self._policy_env is None else find_stage(self._policy_env, Segmentation)
        return None if stage is None else stage.latest_ids[0]

    def show(self, view: str, draw: Callable[[], np.ndarray | None]) -> None:
        """Hand the driver a picture with the last frame's stamp, if anybody watches that view."""
        is_wanted = self._latest is not None and view in self._latest.wanted_views
        if is_wanted and (picture := draw()) is not None:
            self._ask("show", view, picture, wants_answer=False)

    def close(self) -> None:
        if link := self._link:
            self._link = self._latest = None
            link.close()

    def _serve(self, name: str) -> None:
        self.task_type = task = task_type(name)
        self._change(
            spread=task.spread, flying_heights_m=task.flying_heights_m, referee=task.referee
        )
        settings, ask = self._settings, partial(self._ask, "ask_referee")
        referee_type = pkgutil.resolve_name(task.referee)
        self.score_tracker = referee_type.score_tracker(
            self._profile, settings.referee_options, ask
        )

    def _change(self, **changes: Any) -> None:
        if self._link is not None:
            raise UsageError(
                "the bridge is already connected: wrap or configure it before its first reset"
            )
        self._settings = replace(self._settings, **changes)
        self.observation_space = gym.spaces.Box(0, 255, (*self.camera.size, 3), np.uint8)

    def _advice(self, widest_deg: list[int] | None = None) -> str:
        trained = self._keywords, self._command
        return training_advice(self.task_type, self._profile, *trained, widest_deg)

    def _watch_way(self, latest: Observed) -> str | None:
        info = latest.info
        if self._policy_env is None or self._settings.dry_run:
            return None
        mask = self.mask()
        way = None if mask is None else self.task_type.way_in(mask, camera_of(self._policy_env))
        is_waiting = info["held_back"] or info["reached_max_distance"]
        return self._way.watch(way, latest.position, info["time_s"], is_waiting)

    def _connect(self) -> None:
        if self._settings.profile.mount_is_example:
            console.print(
                f"warning: the camera's mount in {self._settings.profile.source} is an example. "
                "Measure yours, and train for it"
            )
        self._link = LinkProcess(self._settings, self._make_driver)
        try:
            self._ask("open")
        except BaseException:
            self.close()
            raise

    def _ask(self, method: str, *arguments: Any, wants_answer: bool = True) -> Any:
        if self._link is None:
            raise gym.error.ResetNeeded("the bridge is not connected: call reset() first")
        try:
            answer = self._link.ask(method, *arguments, wants_answer=wants_answer)
        except (EOFError, ConnectionError) as error:
            self.close()
            raise RobotFault("the process that commands the robot has ended") from error
        except BaseException:  # such as Ctrl-C, after which no answer would match its question
            self.close()
            raise
        if isinstance(answer, ViewFault):
            raise RobotFault(f"{answer}. {self._advice(answer.widest_deg)}") from answer.__cause__
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _take(self, observed: Observed, thinking_s: float) -> tuple[np.ndarray, dict[str, Any]]:
        self._latest, info = observed, dict(observed.info)
        info["overhead_s"] = info.pop("reaction_s") - thinking_s
        info["sees_way"] = self._way.sees_way
        picture, self._returned_s = observed.picture.copy(), time.monotonic()
        return picture, info


def _limit(name: str, value: float | None, most: float) -> float:
    return math.inf if value is None else check_range(name, value, 0, most)
