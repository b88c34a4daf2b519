"""The `serve-ros` command."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import tyro

from sim2real_agents.evaluation.episodes import EVALUATION_SEED
from sim2real_bridges.profile import load_profile
from sim2real_bridges.ros.serve import serve

from ..options import Assignments, parse_assignments
from ..robot_options import RobotCommand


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
