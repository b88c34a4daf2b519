"""The `calibrate` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from sim2real_bridges.profile import load_profile
from sim2real_envs.errors import import_extra

from ..options import new_name
from ..robot_options import RobotCommand


@dataclass(kw_only=True)
class Calibrate(RobotCommand):
    """Fit a robot's camera, gains, lag and latency from a bag, and write its profile."""

    bag: Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="BAG")]
    """A short drive, with commands and odometry, and CameraInfo to fit the camera."""
    out: Path | None = None
    """A new TOML file. A plot of the fit goes beside it. The default is under runs/."""

    def run(self) -> dict[str, Any]:
        calibrate = import_extra("sim2real_bridges.calibration.calibrate", "ros").calibrate
        return calibrate(
            self.bag, load_profile(self.robot), self.out or new_name("calibrated", ".toml")
        )
