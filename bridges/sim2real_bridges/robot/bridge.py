"""`RosBridge`: the simulator's env API on a robot."""

import contextlib
import math
import os
import subprocess
import sys
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from sim2real_envs import Camera
from sim2real_envs.detective.tracker import START
from sim2real_envs.engine.control import CONTROLS
from sim2real_envs.engine.env import checked_actions
from sim2real_envs.errors import UsageError, check_choice, check_range
from sim2real_envs.profiles import Profile
from sim2real_envs.registry import task_type

from ..detective.course import RosTracker
from ..ros.profile import check_name, load_profile
from .faults import RobotFault
from .settings import Observed, Settings

_CLOSING_TIMEOUT_S = 30
_LINK_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; import {__package__}.link as l; l.main()"


class RosBridge(gym.Env):
    """A robot on ROS 1 or ROS 2, with the simulator's spaces and units. Rewards are zero.

    `reset` connects, checks that all is well, and leaves the robot stopped. `step` sends an action
    and returns the freshest picture one period later. A fault stops the robot, and `step` then
    raises `RobotFault` until the next `reset`. `close`, or the end of the program, stops the robot
    and lands a drone.

    Args:
        robot: a profile's name, or a TOML file.
        takeoff: have a drone take off at the first `reset`.
        dry_run: check and observe, but publish no command.
        speed_limit: in m/s. Turning slows in proportion, which keeps the path.
        max_distance: in metres. The robot then stops for good, and the episode is truncated.
        hold_topic: a Bool that must keep arriving as true for the robot to move.
        record: a new bag for the frames used, the commands, the odometry and the CameraInfo.
        team, password: for the detective course's score tracker. `reset` starts its timer, and
            the episode ends when `score_tracker.stop()` or `close` stops it.
        timeout_s: how long to wait for each topic.
        ros_arguments: remappings, as a launch file passes them.
    """

    def __init__(
        self,
        robot: Profile,
        task: str = "line",
        *,
        control: str = "velocity",
        rate_hz: float | None = None,
        image_size: tuple[int, int] | None = None,
        takeoff: bool = False,
        dry_run: bool = False,
        speed_limit: float | None = None,
        max_distance: float | None = None,
        hold_topic: str | None = None,
        record: str | os.PathLike[str] | None = None,
        team: str = "sim2real",
        password: str = "password",
        timeout_s: float = 10.0,
        ros_arguments: Sequence[str] = (),
    ) -> None:
        if sys.platform == "win32":
            raise UsageError("the ROS bridge needs Linux or macOS: on Windows, run it in WSL")
        profile = load_profile(robot)
        self.robot, self.task = profile.robot, task_type(task)
        if takeoff and not self.robot.flies:
            raise UsageError(f"{self.robot.name} is not a drone, and cannot take off")
        if record is not None and Path(record).exists():
            raise UsageError(f"{record} already exists: choose another name, or remove it")
        self._settings = Settings(
            profile=profile,
            task=task,
            spread=self.task.spread,
            camera=self.robot.camera.resized(image_size or self.robot.camera.size),
            control=control,
            rate_hz=0,
            takeoff=takeoff,
            dry_run=dry_run,
            hold_topic=check_name("hold_topic", hold_topic)
            if hold_topic is not None
            else profile.hold_topic,
            record=None if record is None else Path(record).resolve(),
            timeout_s=check_range("timeout_s", timeout_s, 0.1, 3600),
            ros_arguments=tuple(ros_arguments),
            speed_limit_mps=math.inf
            if speed_limit is None
            else check_range("speed_limit", speed_limit, 0, 100),
            max_distance_m=math.inf
            if max_distance is None
            else check_range("max_distance", max_distance, 0, 1e6),
        )
        self._link: Connection | None = None
        self._latest: Observed | None = None
        if profile.course:
            self.score_tracker = RosTracker(profile.course, team, password, self._ask)
        self.after_action: Callable[[], None] = lambda: None
        """Runs within `step`, once the command is on its way, so that it delays nothing."""
        self.configure(control, self.task.default_rate_hz if rate_hz is None else rate_hz)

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
        return self._settings.training_hint

    def configure(
        self, control: str, rate_hz: float, action_scale: Sequence[float] | None = None
    ) -> None:
        """Change what actions mean, before the first `reset`."""
        if (
            check_choice("control", control, CONTROLS) == "waypoint"
            and not self._settings.profile.odometry_topic
        ):
            raise UsageError(
                "waypoints need odometry: add ros.odometry_topic to "
                f"{self._settings.profile.source}"
            )
        self.action_scale = self.robot.action_scale(
            control, self.task.waypoint_reach_m, action_scale
        )
        self._change(control=control, rate_hz=check_range("rate_hz", rate_hz, 1, 120))

    def adopt(self, task: str, camera: Camera) -> None:
        """Serve this task, and reproject the robot's pictures into this camera's."""
        self.task = task_type(task)
        self._change(task=task, spread=self.task.spread, camera=camera)

    def _change(self, **changes: Any) -> None:
        if self._link is not None:
            raise UsageError(
                "the bridge is already connected: wrap or configure it before its first reset"
            )
        self._settings = replace(self._settings, **changes)
        self.observation_space = gym.spaces.Box(0, 255, (*self.camera.size, 3), np.uint8)
        self.action_space = gym.spaces.Box(-1, 1, self.action_scale.shape, np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if options:
            raise UsageError(f"a real robot takes no reset options, got {', '.join(options)}")
        super().reset(seed=seed)
        if self._link is None:
            self._connect()
        first = self._take(self._ask("reset"), math.nan)
        if self._settings.course:
            self.score_tracker.submit(START, "NA")
        return first

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._latest is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        if self._timer_has_stopped:
            picture, info = self._take(self._latest, math.nan)
            return picture, 0.0, True, False, info
        thinking_s, target = time.monotonic() - self._returned_s, np.zeros(4)
        try:
            scaled = (
                checked_actions(action, self.action_scale.shape).clip(-1, 1) * self.action_scale
            )
        except UsageError as error:
            self._ask("trip", str(error))
            raise RobotFault(f"stopped the robot, because {error}") from error
        target[self.robot.action_axes(self.control)] = scaled
        self._ask("act", target, wants_answer=False)
        self.after_action()
        picture, info = self._take(self._ask("observe"), thinking_s)
        return picture, 0.0, False, info["reached_max_distance"], info

    @property
    def _timer_has_stopped(self) -> bool:
        return bool(self._settings.course) and not self.score_tracker.is_running

    def draw(self, layer: str = "colour") -> np.ndarray:
        """The last observation. A robot has no other layer."""
        check_choice("a robot's layer", layer, ["colour"])
        if self._latest is None:
            raise gym.error.ResetNeeded("call reset() before draw()")
        return self._latest.picture.copy()

    def show(self, topic: str, draw: Callable[[], np.ndarray]) -> None:
        """Publish a picture with the last frame's stamp, if anybody listens on that topic."""
        if self._latest is not None and topic in self._latest.watched_topics:
            self._ask("show", topic, draw(), wants_answer=False)

    def close(self) -> None:
        if self._link is not None:
            self._link = self._latest = None
            if self._hang_up():
                raise RobotFault("the bridge did not close cleanly: see the messages above")

    def _connect(self) -> None:
        self._link, theirs = Pipe()
        # In a session of its own, so that a terminal's Ctrl-C or Ctrl-Z does not reach it.
        process = subprocess.Popen(
            [sys.executable, "-c", _LINK_PROGRAM, str(theirs.fileno()), *sys.path],
            stdin=subprocess.DEVNULL,
            stdout=2,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
        theirs.close()
        self._hang_up = weakref.finalize(self, _hang_up, self._link, process, os.getpid())
        self._link.send(self._settings)
        try:
            self._ask("open")
        except BaseException:
            self.close()
            raise

    def _ask(self, method: str, *arguments: Any, wants_answer: bool = True) -> Any:
        if self._link is None:
            raise gym.error.ResetNeeded("the bridge is not connected: call reset() first")
        try:
            self._link.send((method, arguments, wants_answer))
            answer = self._link.recv() if wants_answer else None
        except (EOFError, ConnectionError) as error:
            self.close()
            raise RobotFault("the bridge's link process ended") from error
        except BaseException:  # such as Ctrl-C, after which no answer would match its question
            self.close()
            raise
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _take(self, observed: Observed, thinking_s: float) -> tuple[np.ndarray, dict[str, Any]]:
        self._latest, info = observed, dict(observed.info)
        info["overhead_s"] = info.pop("reaction_s") - thinking_s
        picture, self._returned_s = observed.picture.copy(), time.monotonic()
        return picture, info


def _hang_up(link: Connection, process: subprocess.Popen[bytes], owner: int) -> int:
    """Have the link stop the robot, wait for it, and return its exit status."""
    if os.getpid() != owner:  # a forked child is exiting
        return 0
    with contextlib.suppress(OSError):
        link.send(None)
    link.close()
    try:
        return process.wait(_CLOSING_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()
