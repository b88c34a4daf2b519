"""A robot's physical description: its cameras, and how it answers commands."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import UsageError, check_choice, check_range
from .camera import Camera, Mount

MAX_LATENCY_S = 0.5

Axes = tuple[float, float, float, float]
"""Forward, left, up and yaw."""


@dataclass(frozen=True)
class Robot:
    """The nominal robot, on which `randomize` centres. Change one with `dataclasses.replace`.

    Attributes:
        cameras: by name. The first is the default.
        speed_limits: the m/s and rad/s that a velocity action of 1 asks for.
        gains: what a driver's command of 1 settles at: m/s² forward and left, as the robot
            tilts, then m/s up and rad/s.
        lags_s: the time constant of each of those responses.
        drags_per_s: forward and left.
        latency_s: from taking a picture until the action that answers it reaches the robot.
        odometry_hz: how often the robot reports its pose and velocity.
        odometry_delay_s: how old each report is on arrival.
    """

    name: str
    cameras: Mapping[str, Camera]
    speed_limits: Axes
    gains: Axes
    lags_s: Axes
    drags_per_s: tuple[float, float]
    latency_s: float
    odometry_hz: float
    odometry_delay_s: float

    def __post_init__(self) -> None:
        for name, count, low in [
            ("speed_limits", 4, 1e-3),
            ("gains", 4, 1e-3),
            ("lags_s", 4, 0.01),
            ("drags_per_s", 2, 0),
        ]:
            values = getattr(self, name)
            if np.shape(values) != (count,):
                raise UsageError(f"{name} needs {count} numbers, got {values!r}")
            for value in values:
                check_range(name, value, low, 50)
        check_range("latency_s", self.latency_s, 0, MAX_LATENCY_S)
        check_range("odometry_hz", self.odometry_hz, 1, 1000)
        check_range("odometry_delay_s", self.odometry_delay_s, 0, MAX_LATENCY_S)


# Gains, lags and drags are the factored transfer functions that RARA's Kalman filter uses.
BEBOP = Robot(
    name="bebop",
    cameras={
        # The real camera sees 77° × 49°, and tilts down no further than 83°.
        "down": Camera((200, 200), (70, 44), Mount(x_m=0.09, pitch_deg=83)),
        "paper": Camera((200, 200), (80, 80), Mount(x_m=0.05, z_m=-0.1, pitch_deg=90)),
    },
    speed_limits=(1.0, 1.0, 0.5, 1.5),
    gains=(3.81, 4.04, 0.97, 1.74),
    lags_s=(0.169, 0.213, 0.160, 0.307),
    drags_per_s=(0.258, 0.451),
    latency_s=0.1,
    odometry_hz=5.0,
    odometry_delay_s=0.1,
)
ROBOTS = {robot.name: robot for robot in [BEBOP]}


def find_robot(robot: str | Robot | Mapping[str, Any]) -> Robot:
    """By name, or from what `dataclasses.asdict` gave."""
    if isinstance(robot, Mapping):
        fields: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in robot.items()}
        fields["cameras"] = {name: Camera(**camera) for name, camera in robot["cameras"].items()}
        return Robot(**fields)
    return robot if isinstance(robot, Robot) else ROBOTS[check_choice("robot", robot, ROBOTS)]
