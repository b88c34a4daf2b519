"""The command that trains a policy like this one for this robot."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from sim2real_envs import Task
from sim2real_envs.command_line import command_line
from sim2real_envs.errors import UsageError
from sim2real_envs.profiles import SHIPPED
from sim2real_envs.registry import source_of

from ..profile import RobotProfile

_OWN_PROFILE = "my-robot.toml"


def training_advice(
    task: type[Task],
    profile: RobotProfile,
    keywords: Mapping[str, Any],
    command: str,
    widest_deg: list[int] | None = None,
) -> str:
    """`keywords` and `command` trained the policy. `widest_deg` is all that the camera sees."""
    robot, source, first = profile.robot, profile.source, ""
    keywords = {key: value for key, value in keywords.items() if key != "vehicle"}
    if widest_deg:
        name = next(iter(robot.cameras))
        narrower = replace(robot.camera, fov_deg=(widest_deg[0], widest_deg[1]))
        robot = replace(robot, cameras={name: narrower})
        if source.lower() in SHIPPED:
            first = f"Copy the profile with: sim2real inspect {source.lower()} > {_OWN_PROFILE} ; "
            source = _OWN_PROFILE
        first += f"In {source}, set cameras.{name}.fov_deg to at most {widest_deg}. "
    try:
        task(**task.own_keywords(keywords), robot=robot)
    except UsageError as error:
        return f"Nor can one be trained for this robot as it is: {error}"
    given = dict(pairwise(command.split()))
    line = command_line(
        "sim2real",
        "train",
        source_of(task.name),
        robot=source,
        algo=given.get("--algo"),
        observation=given.get("--observation"),
        set=keywords,
    )
    return f"{first}Train for this robot with: {line}"
