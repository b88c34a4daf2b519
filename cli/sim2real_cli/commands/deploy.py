"""The `deploy` command."""

import gc
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import tyro

from sim2real_agents import load_policy
from sim2real_agents.jobs.progress import console
from sim2real_agents.policies.bundle import Bundle
from sim2real_bridges.deploy import deploy
from sim2real_bridges.view.server import View
from sim2real_envs.errors import UsageError, check_range, closed_on_failure
from sim2real_envs.registry import task_type
from sim2real_envs.settings import Table

from ..options import Assignments, check_task, parse_assignments
from ..robot_options import SIMULATED, BridgeOptions, RobotCommand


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
            if self.view_port != Deploy.view_port:
                raise UsageError("--view-port would do nothing without --view")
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
        check_task(self.task, policy.task)
        bundle = policy if isinstance(policy, Bundle) else None
        given = parse_assignments(self.set)
        ours = ["rate_hz"] if bundle else ["rate_hz", "control", "image_size"]
        if self.driver != SIMULATED:
            Table(given, noun="key of --set").allow(*ours)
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
        with closed_on_failure(bridge):
            return deploy(policy, bridge, seconds, keywords.get("rate_hz"), view)
