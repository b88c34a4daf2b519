"""What a deployment is to be."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sim2real_envs import Camera, Task
from sim2real_envs.engine.vehicles.vehicle import Spread

from ..profile import RobotProfile


@dataclass(frozen=True)
class Settings:
    """What the process that commands is told. `RobotBridge` and `Task` describe each field."""

    profile: RobotProfile
    camera: Camera
    control: str = "velocity"
    rate_hz: float = 10.0
    takeoff: bool = False
    dry_run: bool = False
    record: Path | None = None
    timeout_s: float = 10.0
    speed_limit_mps: float = math.inf
    max_distance_m: float = math.inf
    spread: Spread = field(default_factory=Spread)
    flying_heights_m: tuple[float, float] = (0.0, math.inf)
    needs_colour: bool = False
    referee: str = Task.referee
    referee_options: dict[str, Any] = field(default_factory=dict)

    @property
    def needs_odometry(self) -> bool:
        return self.profile.robot.tilts or self.profile.command_frame == "odometry"
