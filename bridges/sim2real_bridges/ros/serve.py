"""`serve-ros`: plays a robot on its real topics, with our simulator behind them."""

import math
import os
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlparse

from sim2real_agents.evaluation.episodes import EVALUATION_SEED
from sim2real_agents.jobs.progress import console
from sim2real_envs.errors import UsageError, check_count, check_range
from sim2real_envs.registry import find_task, task_type

from ..drivers.body import SimulatedRobot, describe
from ..profile import RobotProfile
from ..waiting import terminate_as_interrupt
from .clients.transport import connect
from .commands import REHEARSAL_NODE
from .rehearsal.server import Server


def serve(
    task: str,
    profile: RobotProfile,
    episodes: int | None = None,
    seed: int = EVALUATION_SEED,
    delay_s: float = 0.0,
    airborne: bool = False,
    speed: float | None = None,
    ros_arguments: Sequence[str] = (),
    **keywords: Any,
) -> dict[str, Any]:
    """Play episodes until enough have ended, or until Ctrl-C or SIGTERM, and sum them up.

    Args:
        episodes: the default is one of a task that keeps a score, and no limit of any other.
        delay_s: how long each reading is held back.
        airborne: start a drone in the air.
        speed: publish `/clock`, at up to this many times real time. A course always has one.
        keywords: for the task's env.
    """
    course = profile.require_ros().course
    if speed is not None:
        check_range("speed", speed, 0.01, 100)
    if task_type(find_task(task)).keeps_score:
        if not course:
            raise UsageError(f"the profile {profile.source} has no [ros.course]: use enph353")
        episodes = 1 if episodes is None else episodes
    check_range("the delay in seconds", delay_s, 0, 5)
    seed = check_count("seed", seed, 0, 2**62)
    limit = math.inf if episodes is None else check_count("episodes", episodes)

    _stay_on_this_machine()
    results: list[dict[str, Any]] = []
    with (
        closing(SimulatedRobot(task, profile, airborne, keywords)) as robot,
        closing(connect(REHEARSAL_NODE, ros_arguments)) as transport,
        terminate_as_interrupt(),
        suppress(KeyboardInterrupt),
    ):
        server = Server(robot, profile, transport, delay_s, speed)
        console.print(f"playing {profile.robot.name} on ROS {transport.version}")
        while len(results) < limit:
            results.append(server.play_episode(seed + len(results)))
            console.print(describe(results[-1]))
    successes = sum(result["success"] for result in results)
    return {
        "episodes": len(results),
        "successes": successes,
        "success_rate": successes / len(results) if results else None,
        "results": results,
    }


def _stay_on_this_machine() -> None:
    """Unless the user's own settings say otherwise."""
    master = urlparse(os.environ.get("ROS_MASTER_URI", "http://localhost")).hostname
    if master in ("localhost", "127.0.0.1") and "ROS_HOSTNAME" not in os.environ:
        os.environ.setdefault("ROS_IP", "127.0.0.1")
    if "ROS_AUTOMATIC_DISCOVERY_RANGE" not in os.environ:
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        if os.environ.get("ROS_DISTRO") == "humble":
            os.environ.setdefault("ROS_LOCALHOST_ONLY", "1")
