"""Options that the commands for real robots share."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Annotated, Any

import tyro

from sim2real_bridges import RobotBridge, RosBridge, SimulatedDriver
from sim2real_bridges.drivers.users import driver_in_file
from sim2real_envs.errors import UsageError
from sim2real_envs.registry import source_of

from .options import Command, RosOptions

SIMULATED = "simulated"


@dataclass(kw_only=True)
class RobotCommand(Command, RosOptions):
    robot: str
    """bebop, husky, enph353, enph353_2026, turtlebot4, mavros, or your own TOML profile."""


@dataclass(kw_only=True)
class BridgeOptions(RosOptions):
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

    def bridge(
        self, robot: str, task: str, simulated: dict[str, Any] | None = None, **keywords: Any
    ) -> RobotBridge:
        """The robot as an env. `simulated` has the keywords of a simulated driver."""
        options = {each.name: vars(self)[each.name] for each in fields(BridgeOptions)}
        options["timeout_s"], name = options.pop("timeout"), options.pop("driver")
        if name is None:
            return RosBridge(robot, task, **options, **keywords)
        if any([options.pop("hold_topic"), options.pop("ros_arguments")]):
            raise UsageError("--hold-topic and remappings are for ROS, and do not go with --driver")
        if name == SIMULATED:
            simulated = {"airborne": not self.takeoff} | (simulated or {})
            driver = partial(SimulatedDriver, robot, source_of(task), **simulated)
            return RobotBridge(robot, driver, task, **options, **keywords)
        return RobotBridge(robot, driver_in_file(name), task, **options, **keywords)
