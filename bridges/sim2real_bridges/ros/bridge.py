"""`RosBridge`: a `RobotBridge` with the ROS driver."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sim2real_envs.profiles import Profile

from ..profile import check_name, load_profile
from ..robot.bridge import RobotBridge
from .driver import RosDriver


class RosBridge(RobotBridge):
    """A robot on ROS 1 or ROS 2. Other keywords are those of `RobotBridge`.

    Args:
        hold_topic: a Bool that must keep arriving as true for the robot to move.
        ros_arguments: remappings, as a launch file passes them.
    """

    def __init__(
        self,
        robot: Profile,
        task: str = "line",
        *,
        hold_topic: str | None = None,
        takeoff: bool = False,
        timeout_s: float = 10.0,
        ros_arguments: Sequence[str] = (),
        **keywords: Any,
    ) -> None:
        profile = load_profile(robot)
        usual = profile.require_ros().hold_topic
        hold_topic = usual if hold_topic is None else check_name("hold_topic", hold_topic)
        driver = partial(RosDriver, profile, hold_topic, takeoff, timeout_s, tuple(ros_arguments))
        super().__init__(robot, driver, task, takeoff=takeoff, timeout_s=timeout_s, **keywords)
