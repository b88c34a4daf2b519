"""What a bridge tells its link process, and what it hears back."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sim2real_envs import Camera
from sim2real_envs.engine.vehicle import Spread

from ..ros.profile import Course, RosProfile

MASK_TOPIC, DEBUG_TOPIC = "sim2real/mask", "sim2real/debug_image"


@dataclass(frozen=True)
class Settings:
    """`RosBridge` describes them."""

    profile: RosProfile
    task: str
    spread: Spread
    camera: Camera
    control: str
    rate_hz: float
    takeoff: bool
    dry_run: bool
    hold_topic: str | None
    record: Path | None
    timeout_s: float
    ros_arguments: tuple[str, ...]
    speed_limit_mps: float = math.inf
    max_distance_m: float = math.inf

    @property
    def needs_odometry(self) -> bool:
        profile = self.profile
        return (
            profile.robot.tilts or self.control == "waypoint" or profile.command_frame == "odometry"
        )

    @property
    def course(self) -> Course | None:
        """Whose timer this run starts."""
        return self.profile.course if self.task == "detective" else None

    @property
    def training_hint(self) -> str:
        return (
            f"Train for this robot with: sim2real train {self.task} --robot {self.profile.source}"
        )


class Observed(NamedTuple):
    picture: np.ndarray
    info: dict[str, Any]
    watched_topics: set[str]
