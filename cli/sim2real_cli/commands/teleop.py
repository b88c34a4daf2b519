"""The `teleop` command."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import tyro

from sim2real_agents import load_policy, load_reader
from sim2real_envs import TASKS
from sim2real_envs.errors import UsageError, check_choice, import_extra
from sim2real_envs.registry import find_task, task_type
from sim2real_wrappers import ClueReader

from ..options import EnvCommand, new_name
from ..robot_options import BridgeOptions

_SIZES = {"detective": (800, 800)}  # for its reader
_USUAL_SIZE = (400, 400)


@dataclass(kw_only=True)
class Teleop(EnvCommand, BridgeOptions):
    """Drive by mouse, keys or gamepad, and record demonstrations for train --algo bc."""

    task: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="TASK")]
    out: Path | None = None
    """A recording to start or add to. The default is under runs/."""
    policy: str | None = None
    """Let this policy drive. Any control takes over, and only those corrections are recorded."""
    ros: bool = False
    """Drive --robot over ROS, and not in our simulator."""
    keep_still: bool = False
    """Also record the standstill before an episode's first control. Later waits always are."""
    expo: float = 0.6
    """From 0 for linear sticks, to 1 for cubic ones."""
    seed: int = 0

    def run(self) -> dict[str, Any]:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        session = import_extra("sim2real_bridges.teleop.session", "teleop")
        task, keywords = find_task(self.task), self.keywords
        policy = None if self.policy is None else load_policy(self.policy, task)
        if policy and policy.task != task:
            raise UsageError(f"{self.policy} is a policy for the {policy.task} task")
        is_robot = self.ros or self.driver is not None
        if policy is None or (task != "detective" and not is_robot):
            keywords.setdefault("image_size", _SIZES.get(task, _USUAL_SIZE))
        if is_robot:
            env = self._bridge(task, keywords)
            env = policy.wrap_at(env, keywords.get("rate_hz")) if policy else env
        else:
            if any(getattr(self, each.name) != each.default for each in fields(BridgeOptions)):
                raise UsageError(
                    "options for a robot, such as --speed-limit, need --ros or --driver"
                )
            # Corrections are for training, so they must not be made where policies are tested.
            keywords = dict.fromkeys(task_type(task).evaluation_keywords, False) | keywords
            env = policy.make_env(**keywords) if policy else gym.make(TASKS[task], **keywords)
        if task == "detective" and policy is None:
            env = ClueReader(env, load_reader())
        out = self.out or new_name(f"{task}-recording")
        return session.teleoperate(env, policy, out, self.seed, self.expo, self.keep_still)

    def _bridge(self, task: str, keywords: dict[str, Any]) -> Any:
        if self.robot is None:
            raise UsageError("--ros and --driver need --robot, the profile of the robot to drive")
        for key in keywords:
            check_choice(
                "a key of --set with --ros", key, ["robot", "rate_hz", "control", "image_size"]
            )
        return self.bridge(keywords.pop("robot"), task, **keywords)
