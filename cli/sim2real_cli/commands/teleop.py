"""The `teleop` command."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import tyro

from sim2real_agents import Policy, load_policy, load_reader
from sim2real_envs import TASKS
from sim2real_envs.errors import UsageError, closed_on_failure, import_extra
from sim2real_envs.registry import find_task, task_type
from sim2real_envs.settings import Table
from sim2real_wrappers import ClueReader

from ..options import EnvCommand, new_name
from ..robot_options import BridgeOptions

_USUAL_SIZE, _READERS_SIZE = (400, 400), (800, 800)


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
        is_robot, has_reader = self.ros or self.driver is not None, task_type(task).keeps_score
        if policy is None or not (has_reader or is_robot):
            keywords.setdefault("image_size", _READERS_SIZE if has_reader else _USUAL_SIZE)
        env = self._bridge(task, keywords) if is_robot else self._simulated(task, policy, keywords)
        with closed_on_failure(env):
            if policy and is_robot:
                env = policy.wrap_at(env, keywords.get("rate_hz"))
            elif policy is None and has_reader:
                env = ClueReader(env, load_reader())
            out = self.out or new_name(f"{task}-recording")
            return session.teleoperate(env, policy, out, self.seed, self.expo, self.keep_still)

    def _simulated(self, task: str, policy: Policy | None, keywords: dict[str, Any]) -> gym.Env:
        if any(vars(self)[each.name] != each.default for each in fields(BridgeOptions)):
            raise UsageError("options for a robot, such as --speed-limit, need --ros or --driver")
        # Corrections are for training, so they must not be made where policies are tested.
        keywords = dict.fromkeys(task_type(task).evaluation_keywords, False) | keywords
        return policy.make_env(**keywords) if policy else gym.make(TASKS[task], **keywords)

    def _bridge(self, task: str, keywords: dict[str, Any]) -> Any:
        if self.robot is None:
            raise UsageError("--ros and --driver need --robot, the profile of the robot to drive")
        allowed = "robot", "rate_hz", "control", "image_size"
        Table(keywords, noun="key of --set for a robot").allow(*allowed)
        return self.bridge(keywords.pop("robot"), task, **keywords)
