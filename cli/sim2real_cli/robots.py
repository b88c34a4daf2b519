"""The commands for robots on ROS."""

import math
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any

import tyro

from sim2real_agents import load_policy
from sim2real_agents.evaluation import EVALUATION_SEED
from sim2real_bridges import RosBridge
from sim2real_bridges.robot.deploy import deploy
from sim2real_bridges.ros.profile import load_profile
from sim2real_bridges.ros.serve import serve
from sim2real_envs.errors import check_choice, check_range, import_extra

from .options import Assignments, Command, new_name, parse_assignments


@dataclass(kw_only=True)
class RobotCommand(Command):
    robot: str
    """bebop, husky, enph353, enph353_2026, turtlebot4, mavros, or your own TOML profile."""
    ros_arguments: tyro.conf.Suppress[tuple[str, ...]] = ()


@dataclass(kw_only=True)
class BridgeOptions:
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
    """Seconds to wait for each topic."""
    ros_arguments: tyro.conf.Suppress[tuple[str, ...]] = ()

    def bridge(self, robot: str, task: str, **keywords: Any) -> RosBridge:
        options = {each.name: getattr(self, each.name) for each in fields(BridgeOptions)}
        return RosBridge(robot, task, timeout_s=options.pop("timeout"), **options, **keywords)


@dataclass(kw_only=True)
class Deploy(RobotCommand, BridgeOptions):
    """Run a policy on a robot, until Ctrl-C, a limit, a fault or the last board."""

    policy: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="POLICY")]
    """A shipped name, a bundle, or your own controller as file.py:name."""
    task: str = "line"
    """The task of a controller."""
    segmenter: str | None = None
    """An ONNX file, or a policy that has a segmenter, whose masks to act on."""
    dry_run: bool = False
    """Check the sensors and run the policy, but publish no command."""
    max_seconds: float | None = None
    """Stop after this long."""
    record: Path | None = None
    """A new bag: FILE.bag on ROS 1, or a folder on ROS 2."""
    no_teleport: bool = False
    """On the detective course, do not teleport to the next pink line when stuck."""
    set: Assignments = field(default_factory=list)
    """rate_hz, or for a controller also control or image_size. Repeatable."""

    def run(self) -> dict[str, Any]:
        policy, keywords = (
            load_policy(self.policy, self.task, self.segmenter),
            parse_assignments(self.set),
        )
        for key in keywords:
            check_choice(
                "a key of --set",
                key,
                ["rate_hz"] if hasattr(policy, "control") else ["rate_hz", "control", "image_size"],
            )
        seconds = (
            math.inf
            if self.max_seconds is None
            else check_range("--max-seconds", self.max_seconds, 0, 1e9)
        )
        bridge = self.bridge(
            self.robot, policy.task, dry_run=self.dry_run, record=self.record, **keywords
        )
        return deploy(
            policy, bridge, seconds, keywords.get("rate_hz"), not (self.no_teleport or self.dry_run)
        )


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
