"""The commands for real robots."""

import gc
import math
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import tyro

from sim2real_agents import load_policy
from sim2real_agents.evaluation.episodes import EVALUATION_SEED
from sim2real_agents.jobs.progress import console
from sim2real_agents.policies.bundle import Bundle
from sim2real_bridges import RobotBridge, RosBridge, SimulatedDriver
from sim2real_bridges.deploy import deploy
from sim2real_bridges.drivers.users import driver_in_file
from sim2real_bridges.profile import load_profile
from sim2real_bridges.ros.serve import serve
from sim2real_bridges.view.server import View
from sim2real_envs.errors import UsageError, check_choice, check_range, import_extra
from sim2real_envs.registry import source_of, task_type

from .options import Assignments, Command, new_name, parse_assignments

_SIMULATED = "simulated"


@dataclass(kw_only=True)
class RobotCommand(Command):
    robot: str
    """bebop, husky, enph353, enph353_2026, turtlebot4, mavros, or your own TOML profile."""
    ros_arguments: tyro.conf.Suppress[tuple[str, ...]] = ()


@dataclass(kw_only=True)
class BridgeOptions:
    driver: Annotated[str | None, tyro.conf.arg(metavar="FILE.py:NAME")] = None
    """Your own RobotDriver, for a robot without ROS; or simulated, to rehearse."""
    takeoff: bool = False
    """Have a drone take off. Without this it must be in the air already."""
    speed_limit: float | None = None
    """In m/s."""
    max_distance: float | None = None
    """Stop after this many metres."""
    hold_topic: str | None = None
    """A Bool topic that must keep arriving as true for the robot to move."""
    team: str = "sim2real"
    """For the detective course's score tracker."""
    password: str = "password"
    timeout: float = 10.0
    """Seconds to wait for each sensor or topic."""
    ros_arguments: tyro.conf.Suppress[tuple[str, ...]] = ()

    def bridge(
        self, robot: str, task: str, world: dict[str, Any] | None = None, **keywords: Any
    ) -> RobotBridge:
        """`world` has the keywords of a simulated driver."""
        options = {each.name: getattr(self, each.name) for each in fields(BridgeOptions)}
        options["timeout_s"], name = options.pop("timeout"), options.pop("driver")
        if name is None:
            return RosBridge(robot, task, **options, **keywords)
        if any([options.pop("hold_topic"), options.pop("ros_arguments")]):
            raise UsageError("--hold-topic and remappings are for ROS, and do not go with --driver")
        if name == _SIMULATED:
            world = {"airborne": not self.takeoff} | (world or {})
            driver = partial(SimulatedDriver, robot, source_of(task), **world)
            return RobotBridge(robot, driver, task, **options, **keywords)
        return RobotBridge(robot, driver_in_file(name), task, **options, **keywords)


@dataclass(kw_only=True)
class Deploy(RobotCommand, BridgeOptions):
    """Run a policy on a robot, until Ctrl-C, a limit, a fault or the end of its way."""

    policy: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="POLICY")]
    """A shipped name, a bundle, or your own controller as file.py:name."""
    task: str = "line"
    """The task of a controller."""
    segmenter: str | None = None
    """An ONNX file, or a policy that has a segmenter, whose masks to act on."""
    dry_run: bool = False
    """Check the sensors and run the policy, but send no command."""
    max_seconds: float | None = None
    """Stop after this long."""
    record: Path | None = None
    """A new bag: FILE.bag for ROS 1's format, or a folder for ROS 2's."""
    view: bool = False
    """Serve a page on loopback with the camera, the mask and a stop button."""
    view_port: int = 8765
    no_teleport: bool = False
    """On the detective course, do not teleport to the next pink line when stuck."""
    set: Assignments = field(default_factory=list)
    """rate_hz; for a controller also control or image_size; for a simulated driver also seed, speed
    or an env keyword. Repeatable."""

    def run(self) -> dict[str, Any]:
        if not self.view:
            return self._deploy(None)
        view = View(self.view_port)
        console.print(f"watch at http://localhost:{view.port}")
        ending = "interrupted", False
        try:
            summary = self._deploy(view)
            ending = summary["stopped_by"], False
            return summary
        except Exception as error:
            ending = str(error).removeprefix("stopped the robot, because "), True
            raise
        finally:
            view.close(*ending)

    def _deploy(self, view: View | None) -> dict[str, Any]:
        policy = load_policy(self.policy, self.task, self.segmenter)
        bundle = policy if isinstance(policy, Bundle) else None
        given = parse_assignments(self.set)
        ours = ["rate_hz"] if bundle else ["rate_hz", "control", "image_size"]
        if self.driver != _SIMULATED:
            for key in given:
                check_choice("a key of --set", key, ours)
        keywords = {key: given.pop(key) for key in ours if key in given}
        seconds = (
            math.inf
            if self.max_seconds is None
            else check_range("--max-seconds", self.max_seconds, 0, 1e9)
        )
        trained_in = task_type(policy.task).portable(bundle.env_keywords) if bundle else {}
        bridge = self.bridge(
            self.robot,
            policy.task,
            trained_in | given,
            dry_run=self.dry_run,
            record=self.record,
            recover=bool(bundle and bundle.reader) and not self.no_teleport,
            **keywords,
        )
        gc.freeze()  # a full collection of all that is loaded would make a step late
        return deploy(policy, bridge, seconds, keywords.get("rate_hz"), view)


@dataclass(kw_only=True)
class ServeRos(RobotCommand):
    """Play a robot on its ROS topics, to rehearse a deployment."""

    task: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="TASK")]
    episodes: int | None = None
    """Exit after this many. The default is one for the detective, and otherwise no limit."""
    seed: int = EVALUATION_SEED
    delay: float = 0.0
    """Seconds to hold back each picture and odometry report, on top of the robot's own latency."""
    airborne: bool = False
    """Start a drone in the air."""
    speed: float | None = None
    """Publish /clock, at up to this many times real time."""
    set: Assignments = field(default_factory=list)
    """An env keyword, such as cue_color=yellow. Repeatable."""

    def run(self) -> dict[str, Any]:
        options = (
            self.episodes,
            self.seed,
            self.delay,
            self.airborne,
            self.speed,
            self.ros_arguments,
        )
        return serve(self.task, load_profile(self.robot), *options, **parse_assignments(self.set))


@dataclass(kw_only=True)
class Calibrate(RobotCommand):
    """Fit a robot's camera, gains, lag and latency from a bag, and write its profile."""

    bag: Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="BAG")]
    """A short drive, with commands and odometry, and CameraInfo to fit the camera."""
    out: Path | None = None
    """A new TOML file. A plot of the fit goes beside it. The default is under runs/."""

    def run(self) -> dict[str, Any]:
        calibrate = import_extra("sim2real_bridges.calibration.calibrate", "ros").calibrate
        return calibrate(
            self.bag, load_profile(self.robot), self.out or new_name("calibrated", ".toml")
        )
